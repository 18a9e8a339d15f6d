"""What a set of results amounts to: which cases are red, and the exit code."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Optional

from .model import (
    EVERY_DEVICE,
    FAILURES,
    JUDGED,
    RESPONDER,
    Case,
    Harm,
    Outcome,
    Policy,
    Results,
    Run,
    Status,
    Verdict,
)
from .text import clipped, counted, some

_MOST_NAMED = 8


class ExitCode(IntEnum):
    GREEN = 0
    RED = 1
    INCOMPLETE = 2
    INTERNAL_ERROR = 3
    USAGE = 4
    NOTHING_JUDGED = 5
    UNAVAILABLE = 69


@dataclass(frozen=True)
class Conclusion:
    exit_code: ExitCode
    word: str
    why: str


def is_known_elsewhere(case: Case) -> bool:
    """Whether the case shows a known bug of a library or of the kernel's core."""
    return bool(case.finding) and case.is_not_the_devices


def is_red(case: Case, policy: Policy) -> bool:
    if case.harm:
        return case.gate is None or case.gate.verdict is not Verdict.KNOWN
    if case.provisional or case.not_requested:
        return False
    if case.gate is None and is_known_elsewhere(case):
        return case.outcome in FAILURES and (policy.strict or policy.library_under_test)
    if case.gate is None or case.gate.verdict is Verdict.NEW:
        return case.outcome in FAILURES or (policy.strict and case.outcome is Outcome.SKIP)
    if case.gate.verdict is Verdict.FIXED:
        return not policy.allow_fixed
    return case.gate.verdict in (Verdict.NEW_FAILURE, Verdict.CHANGED, Verdict.MISSING)


def fails_in_ci(case: Case, policy: Policy) -> bool:
    """Whether junit.xml and results.ktap show the case as a failed test."""
    return case.outcome is Outcome.NOTRUN or is_red(case, policy)


def every_case(results: Results) -> Iterator[tuple[Optional[Run], Case]]:
    """Yields each case with its run, and then the cases that belong to no run."""
    for run in results.runs:
        for case in run.cases:
            yield run, case
    for cases in results.cases_of_no_run().values():
        yield from ((None, case) for case in cases)


def conclude(results: Results) -> Conclusion:
    cases = [case for _, case in every_case(results)]
    found = _ended_early(results, cases) or _failed(results, cases)
    found = found or _fell_short(results) or _passed(results, cases)
    parts = [found.why, _fixed(cases), _known_elsewhere(results, cases), _not_tested(results)]
    if names := ", ".join(dict.fromkeys(run.interposed for run in results.runs if run.interposed)):
        parts.append(f"with the interposer ({names}), so not the device's own results")
    if models := dict.fromkeys(run.device for run in results.runs if run.is_model):
        are = "is a device model" if len(models) == 1 else "are device models"
        parts.append(f"{', '.join(models)} {are}, not hardware")
    return replace(found, why="; ".join(filter(None, parts)))


def _ended_early(results: Results, cases: list[Case]) -> Optional[Conclusion]:
    left = sum(case.outcome is Outcome.NOTRUN for case in cases)
    if results.status is Status.COMPLETE and not left:
        return None
    causes = [f"{counted(left, 'case')} did not run"] if left else []
    if results.status is Status.FAIL_FAST:
        return Conclusion(ExitCode.RED, "FAILED", "; ".join(["stopped by --fail-fast", *causes]))
    if lost := sum(port.device == EVERY_DEVICE for port in results.untested_ports):
        causes.append(f"{counted(lost, 'host')} could not be tested")
    if not causes:
        # If every case has a result but the run is incomplete, the last notice says why.
        last = results.notices[-1:] if results.status is Status.INCOMPLETE else []
        causes = [clipped(each).rstrip(".") for each in last] or ["stopped after its last case"]

    faults = (case for case in cases if case.harm in (Harm.KERNEL_REPORT, Harm.TAINT))
    harmed = sum(is_red(case, results.policy) for case in faults)
    if harmed and results.status is Status.INCOMPLETE:
        fault = f"the kernel had a fault in {counted(harmed, 'case')}"
        return Conclusion(ExitCode.RED, "FAILED", "; ".join([fault, *causes]))
    word = "INTERRUPTED" if results.status is Status.INTERRUPTED else "INCOMPLETE"
    return Conclusion(ExitCode.INCOMPLETE, word, "; ".join(causes))


def _failed(results: Results, cases: list[Case]) -> Optional[Conclusion]:
    causes, strict = [], results.policy.strict
    if red := [case for case in cases if is_red(case, results.policy)]:
        how = "failed or skipped (--strict)" if strict else "failed"
        differences = f"{counted(len(red), 'difference')} from the baseline"
        causes.append(differences if results.baseline else f"{counted(len(red), 'case')} {how}")
        if peers := sum(case.is_the_peers for case in red):
            causes[-1] += f" ({peers} through the peer's fault alone)"
    missed = results.missed_ports
    if crashed := [port.name for port in missed if port.crashed]:
        causes.append(f"the provider crashed on opening {some(crashed, _MOST_NAMED)}")
    if strict and missed and not causes:
        causes.append("--strict needs every port to be tested")
    return Conclusion(ExitCode.RED, "FAILED", "; ".join(causes)) if causes else None


def _fell_short(results: Results) -> Optional[Conclusion]:
    """The conclusion if nothing failed but too little was tested to call it a pass."""
    # A port that is down may just have no cable. A device that cannot be opened has no such excuse.
    if closed := [port.name for port in results.missed_ports if port.port is None]:
        why = f"{some(closed, _MOST_NAMED)} could not be opened"
        return Conclusion(ExitCode.INCOMPLETE, "INCOMPLETE", why)
    idle = [
        run.name
        for run in results.runs
        if (run.cases or run.role != RESPONDER or len(results.runs) == 1)
        and not any(case.outcome in JUDGED and not case.provisional for case in run.cases)
    ]
    if idle or not results.runs:
        why = f"no case ran to a verdict on {some(idle, _MOST_NAMED) or 'any device'}"
    elif thin := [run.name for run in results.runs if _was_mostly_skipped(run)]:
        why = f"most of the selected cases were skipped on {some(thin, _MOST_NAMED)}"
    else:
        return None
    return Conclusion(ExitCode.NOTHING_JUDGED, "NOT JUDGED", why)


def _was_mostly_skipped(run: Run) -> bool:
    cases = [case for case in run.cases if not (case.provisional or case.not_requested)]
    skipped = [case for case in cases if case.outcome is Outcome.SKIP]
    expected = sum(bool(case.gate and case.gate.verdict is Verdict.EXPECTED) for case in skipped)
    return 2 * (len(skipped) - expected) > len(cases)


def _passed(results: Results, cases: list[Case]) -> Conclusion:
    failed = [case for case in cases if case.outcome in FAILURES]
    if results.baseline:
        known = sum(case.gate.verdict is Verdict.KNOWN for case in cases if case.gate)
        why = f"no regression from the baseline; {counted(known, 'case')} with known problems"
    elif not failed:
        why = "no case failed"
    elif all(case.provisional for case in failed):
        why = "only provisional cases failed"
    else:
        why = "no failure is the device's"
    return Conclusion(ExitCode.GREEN, "PASSED", why)


def _fixed(cases: list[Case]) -> str:
    fixed = sum(case.gate.verdict is Verdict.FIXED for case in cases if case.gate)
    return f"{counted(fixed, 'case')} fixed" if fixed else ""


def _known_elsewhere(results: Results, cases: list[Case]) -> str:
    excused = [
        case.owner.value
        for case in cases
        if case.owner and case.outcome in FAILURES and not (case.gate or case.provisional)
        if not is_red(case, results.policy)
    ]
    owners = " and ".join(sorted(set(excused)))
    return f"not counted: {counted(len(excused), 'known failure')} of {owners}" if excused else ""


def _not_tested(results: Results) -> str:
    requested = (case for run in results.runs for case in run.cases if not case.not_requested)
    skipped = [case.id for case in requested if case.outcome is Outcome.SKIP]
    areas = [area for area, _ in Counter(name.partition("/")[0] for name in skipped).most_common()]
    parts = [
        some([port.name for port in results.missed_ports], _MOST_NAMED),
        f"{counted(len(skipped), 'skipped case')} (in {some(areas, 3)})" if skipped else "",
    ]
    return f"not tested: {', '.join(filter(None, parts))}" if any(parts) else ""
