"""Combines the attempts at a case into one result."""

from dataclasses import replace
from typing import Optional

from verbs_conform_reports.model import WORST_FIRST, Attempt, Case, Effect, Gate, Verdict


def combined(attempts: list[Case]) -> Case:
    """The worst attempt, with every check that failed in any of them."""
    worst = min(attempts, key=lambda case: WORST_FIRST.index(case.outcome))
    checks = list(worst.failed_checks)
    for case in attempts:
        listed = {(each.check, each.seen) for each in checks}
        checks += [each for each in case.failed_checks if (each.check, each.seen) not in listed]
    # An attempt that shows a known bug must not hide one that shows a new bug.
    blamed = next((case for case in attempts if case.owner and not case.finding), worst)
    return replace(
        worst,
        attempts=[Attempt(each.outcome, each.seconds, each.message) for each in attempts],
        failed_checks=checks,
        gate=_gate(worst.gate, [case.gate for case in attempts if case.gate]),
        owner=blamed.owner,
        finding=blamed.finding,
        effects=[each for each in Effect if any(each in case.effects for case in attempts)],
        harm=next((case.harm for case in (worst, *attempts) if case.harm), None),
        peer_harm=next((case.peer_harm for case in attempts if case.peer_harm), None),
    )


def combined_teardown(one: Case, other: Case) -> Case:
    return replace(
        combined([one, other]),
        attempts=one.attempts + other.attempts,
        kernel_log=(one.kernel_log or []) + (other.kernel_log or []),
        console_log=one.console_log + other.console_log,
        output=one.output + other.output,
    )


def _gate(worst: Optional[Gate], gates: list[Gate]) -> Optional[Gate]:
    """An attempt that the baseline expects does not excuse one that it does not expect."""
    differences = list(dict.fromkeys(line for gate in gates for line in gate.differences))
    if worst is None or differences == worst.differences:
        return worst
    return replace(worst, verdict=Verdict.CHANGED, differences=differences)
