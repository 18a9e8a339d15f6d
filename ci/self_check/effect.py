"""What a fault did to a case."""

from enum import IntEnum

from verbs_conform_reports.model import Case, Outcome

from .bench import Guest, struck_in
from .spots import Spot

# An `error` blames nobody, so it catches nothing.
_BLAME = (Outcome.FAIL, Outcome.WARN, Outcome.CRASH, Outcome.TIMEOUT)
# A case with threads meets some faults only if they interleave in one way.
_ATTEMPTS_AT_A_RACE = 3


class Effect(IntEnum):
    NONE = 0
    CAUGHT = 1
    """The case crashed or hung, or the harness's own guards fired."""

    OWN_CHECK_FAILED = 2


def effect_in(case: Case, fault: str) -> Effect:
    if case.outcome not in _BLAME or fault not in struck_in(case):
        return Effect.NONE
    if any(check.file.startswith("cases/") for check in case.failed_checks):
        return Effect.OWN_CHECK_FAILED
    return Effect.CAUGHT


def effect_of(guest: Guest, spot: Spot, fault: str) -> Effect:
    """Runs the case with the fault. Only a case that passes without the fault can catch it."""
    if guest.control(spot).outcome is not Outcome.PASS:
        return Effect.NONE
    attempts = _ATTEMPTS_AT_A_RACE if guest.is_parallel(spot) else 1
    effects = (effect_in(guest.run(spot, fault), fault) for _ in range(attempts))
    return next(filter(None, effects), Effect.NONE)
