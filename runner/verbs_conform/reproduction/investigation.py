"""Runs a case with a trace, and finds the value in it that shows the failure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Optional

from verbs_conform_reports.model import PROBLEMS, Case, Outcome, Run

from ..catalogue.suite import Entry
from ..execution.jobs import Job
from ..execution.judge import kernel_checks
from ..execution.worker import Worker
from ..findings import Finding, shipped
from ..inventory.ports import PortUnderTest
from ..tracing.events import Call, Event, Wait, read_trace
from .guesses import guesses
from .program import CannotReproduce
from .scope import Site
from .witness import Subject, Witness, of_a_check, of_a_crash, of_a_failed_set_up

_MOST_TRIALS = 16
_CHECKS_TRIED = 2
_RUNS_TO_SHOW = 2


class NotShown(CannotReproduce):
    """The case does not fail here, or not in the way of the finding."""


@dataclass
class Evidence:
    case: Case
    events: list[Event]
    """Up to the failure."""

    witness: Witness
    site: Site


class Investigator:
    def __init__(
        self, worker: Worker, port: PortUnderTest, run: Run, variables: Mapping[str, str]
    ) -> None:
        self._worker = worker
        self._variables = variables
        self._port = port
        self._run = run
        self._given = replace(worker.settings, trace=True, plain_data=True)
        self.failed_case: Optional[Case] = None
        """The latest case that showed its failure, whether or not that could be explained."""

    def investigate(self, entry: Entry, finding: Optional[Finding] = None) -> Evidence:
        case, events = self._failing_run(entry, finding)
        self.failed_case = case
        if case.harm and not self._worker.is_disposable and self._worker.host_is_unfit:
            raise CannotReproduce(
                f"{self._worker.host_is_unfit}, so nothing more may run on this host"
            )
        if not events:
            raise CannotReproduce("the case left no trace")
        for each in events:
            if each.type == "lab":
                raise CannotReproduce(
                    f"the case has the lab change a device or link ({each.of['command']})"
                )
        port = self._port
        gid = port.gid.gid if port.gid and port.port.transport != "iwarp" else ""
        site = Site(
            port.port.port,
            port.port.lid or 0,
            gid,
            frozenset(port.port.addresses),
            frozenset(each.gid for each in port.port.gids),
            port.port.transport == "roce",
        )
        for its_events, witness in self._witnesses(entry, case, events):
            return Evidence(case, its_events, witness, site)
        if checks := [each.of["check"] for each in events if each.type == "check"]:
            raise CannotReproduce(f"no single value in the trace decides the check `{checks[0]}`")
        raise CannotReproduce("the failure lies in no traced call")

    def _failing_run(self, entry: Entry, finding: Optional[Finding]) -> tuple[Case, list[Event]]:
        """Garbage and a history only make a program longer, unless the bug needs them."""
        plain = replace(self._given, no_garbage=True, history="fresh")
        for settings in [plain, self._given] * _RUNS_TO_SHOW:
            self._worker.settings = settings
            case, events = self._traced(entry)
            shipped().attribute(case, self._run)
            shown = [each.id for each in case.finding]
            if (finding.id in shown) if finding else case.outcome in PROBLEMS:
                return case, events
            if case.outcome in (Outcome.UNSUPPORTED, Outcome.SKIP):
                break
        other = ", but not in the way of this finding" * (case.outcome in PROBLEMS)
        why = f" ({case.message})" if case.message else ""
        raise NotShown(
            f"{entry['id']} gives `{case.outcome.value}` on {self._port.name}{other}{why}"
        )

    def _traced(self, entry: Entry, replacement: str = "") -> tuple[Case, list[Event]]:
        variables = {**self._variables, "VERBS_CONFORM_REPLACE": replacement}
        result = self._worker.run(Job(0, self._port, entry, variables))
        return result.case, read_trace(result.trace)

    def _witnesses(
        self, entry: Entry, case: Case, events: list[Event]
    ) -> Iterator[tuple[list[Event], Witness]]:
        if case.signal or (case.outcome is Outcome.TIMEOUT and not case.harm):
            yield from ((events, each) for each in of_a_crash(events, hangs=not case.signal))
        checks = [i for i, each in enumerate(events) if each.type == "check"]
        for index in checks[:_CHECKS_TRIED]:
            before, check = events[:index], events[index]
            check.of["calls"] = _calls_in(before)
            candidates = list(of_a_check(before, check)) or guesses(before, check)[:_MOST_TRIALS]
            for witness in candidates:
                if not witness.replacement or self._decides(entry, check, witness.replacement):
                    yield before, witness
        end = next((i for i, each in enumerate(events) if each.type == "teardown"), len(events))
        steps = [
            each for each in events[:end] if isinstance(each, (Call, Wait)) or each.type == "script"
        ]
        if kernel_checks(case) and steps:
            yield (
                events[:end],
                Witness(Subject.KERNEL_LOG, events[end - 1], "no report in the kernel's log"),
            )
        if case.outcome is Outcome.ERROR and steps:
            yield from ((events[:end], each) for each in of_a_failed_set_up(steps))

    def _decides(self, entry: Entry, check: Event, replacement: str) -> bool:
        """A check that fails only now and then may hold by chance, so the trial is repeated."""
        return all(
            self._is_cured(entry, check, each) == bool(each) for each in (replacement, "") * 2
        )

    def _is_cured(self, entry: Entry, check: Event, replacement: str) -> bool:
        """Whether the case gets past the check if the tracer makes this replacement."""
        case, events = self._traced(entry, replacement)
        number = check.of["number"]
        again = [each.of for each in events if each.type == "check" and each.of["number"] == number]
        if not again:
            # A replaced result can mislead the case into a later crash, which loses the count.
            went_on = case.signal and _calls_in(events) > check.of["calls"]
            failed = any(each.type == "check" and each.of["number"] < number for each in events)
            return bool(case.checks_evaluated >= number or (went_on and not failed))
        # A check that lists all offenders is cured of one if its list gets shorter.
        was, now = (set(each["seen"].strip("{ }").split(", ")) for each in (check.of, again[0]))
        return now < was


def _calls_in(events: list[Event]) -> int:
    return sum(isinstance(each, (Call, Wait)) for each in events)
