"""What goes wrong in a problem: lost protection, wrong data, a crash, or only a wrong status.

A check is identified by its C++ expression, so the functions that it calls give its kind. Where a
matcher judges both the data and the status, a mismatch counts as wrong data.
"""

import re
from collections.abc import Collection, Iterable
from typing import Optional

from verbs_conform_reports.model import Effect, Outcome

from .symptoms import HARM, KERNEL_CHECKS, SET_UP, SIGNAL, Symptom

GUARD_CHECK = "guard bytes"
NO_COMPLETION = "no completion"  # The symbol of a completion that never came.
# The matchers and accessors that look at a message's bytes, length, order or immediate data.
OF_DATA = frozenset(
    {"Holds", "HoldsWord", "Unchanged", "Untouched", "Transferred", "MovesTheData", "Moved"}
    | {"MovedExactlyItsBytes", "Delivered", "Received", "ReceivedDatagram", "Arrived", "Yields"}
    | {"Carries", "CarriesTheImmediate", "RanAsPosted", "RanInOrder"}
    | {"bytes", "peek", "word", "data", "byte_len", "payload"}
)
OF_PROTECTION = frozenset({"Denied"})
# In the cases about keys, rights and bounds, these expect that nothing is let through.
OF_REFUSAL = frozenset({"Unchanged", "Untouched", "Rejected", "EndsInError", "NotDelivered"})
PROTECTION_CASES = (
    "semantics/protection/",
    "verbs/mw/",
    "verbs/mr/deregister/",
    "verbs/mr/rights/",
    "verbs/mr/keys/",
    "verbs/mr/rereg",
    "verbs/srq/other_pd/",
    "wire/iwarp/tagged_errors/",
)
_OF_A_CRASH = KERNEL_CHECKS | {HARM, SIGNAL}
_CALL = re.compile(r"(\w+)\(")


def effects_of(
    case_id: str,
    outcome: Optional[Outcome],
    shown: Collection[Symptom],
    known: Iterable[Effect] = (),
) -> list[Effect]:
    """The gravest comes first. `known` replaces what the checks suggest, but never a crash."""
    checks = {check for check, _ in shown}
    judged = [each for each in shown if each[0] not in _OF_A_CRASH | {SET_UP}]
    found = set(known) or {_of_check(case_id, *each) for each in judged}
    if outcome in (Outcome.CRASH, Outcome.TIMEOUT) or checks & _OF_A_CRASH:
        found.add(Effect.CRASH)
    return gravest_first(found)


def gravest_first(effects: Iterable[Effect]) -> list[Effect]:
    """A wrong status comes with most graver faults, so it is named only where it is alone."""
    ordered = sorted(set(effects), key=list(Effect).index)
    return [each for each in ordered if each.is_grave] or ordered


def _of_check(case_id: str, check: str, seen: str) -> Effect:
    calls = set(_CALL.findall(check))
    if calls & OF_PROTECTION or (calls & OF_REFUSAL and case_id.startswith(PROTECTION_CASES)):
        return Effect.LOST_PROTECTION
    if check == GUARD_CHECK or calls & OF_DATA:
        return Effect.WRONG_DATA
    return Effect.CRASH if seen == NO_COMPLETION else Effect.WRONG_STATUS
