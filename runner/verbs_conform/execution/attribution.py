"""Finds the case that caused a kernel report on a host, where cases may share the kernel."""

from typing import Optional

from verbs_conform_reports.model import STRAY_REPORT_ID, Case, FailedCheck, Harm, Outcome

from ..catalogue.suite import Entry
from .judge import Result, bare_result, kernel_checks

_MOST_NAMED = 10
_WENT_DOWN = FailedCheck("host", "stays up", "went down")
_NOT_JUDGED = "Not judged, because the kernel failed while this case and others were running"


class Attribution:
    """Every agent on a host reads the same log, so a report shows in all the cases in flight."""

    def __init__(self, host: Optional[str]) -> None:
        self._host = host
        self._sightings: dict[str, list[tuple[FailedCheck, Case]]] = {}
        self._explained: set[str] = set()
        self._fatal: set[str] = set()

    def suspect(self, case: Case) -> bool:
        """Notes a result from a case that did not run alone. True if it has a kernel report."""
        self._sight(kernel_checks(case), case)
        return bool(kernel_checks(case))

    def suspect_of_damage(self, entry: Entry, case: Case) -> Result:
        """The result of a case that had company when the kernel was damaged or the host was lost.

        Running it alone could do that harm again, so it is named as a suspect and not blamed.
        """
        checks = kernel_checks(case) or [_WENT_DOWN]
        self._sight(checks, case)
        self._fatal.update(check.seen for check in checks)
        return bare_result(entry, Outcome.SKIP, _NOT_JUDGED)

    def explain(self, case: Case) -> None:
        """Marks the kernel reports in this result as caused by its case."""
        self._explained.update(check.seen for check in kernel_checks(case))

    def unexplained(self) -> list[Case]:
        return [self._stray(v) for k, v in self._sightings.items() if k not in self._explained]

    def _sight(self, checks: list[FailedCheck], case: Case) -> None:
        for check in checks:
            self._sightings.setdefault(check.seen, []).append((check, case))

    def _stray(self, sightings: list[tuple[FailedCheck, Case]]) -> Case:
        check, first = sightings[0]
        ids = list(dict.fromkeys(case.id for _, case in sightings if case.id != STRAY_REPORT_ID))
        when = "between cases, or after the last one"
        if ids:
            outlook = "None caused it again when it ran alone"
            if check.seen in self._fatal:
                outlook = "To find the cause, run them with --jobs 1"
            named = ", ".join(ids[:_MOST_NAMED])
            when = f"while cases ran side by side. {outlook}. In flight were: {named}"
        what = "went down" if first.harm is Harm.HOST_LOST else "made this report"
        return Case(
            STRAY_REPORT_ID,
            "The kernel reports no fault during the run",
            "must",
            Outcome.FAIL,
            f"The kernel{f' of {self._host}' if self._host else ''} {what} {when}",
            failed_checks=[check],
            kernel_log=first.kernel_log,
            harm=first.harm,
        )
