"""The part of a problem that is the same from run to run: which checks failed, with what value."""

import fnmatch
import re
from collections.abc import Iterable

from verbs_conform_reports.model import PROBLEMS, Case, Outcome
from verbs_conform_reports.text import storable

Symptom = tuple[str, str]

WILDCARD = "*"

# The checks that the runner adds to a case's own.
KERNEL_LOG_CHECK, TAINT_CHECK = "kernel log", "kernel taint"
KERNEL_CHECKS = frozenset({KERNEL_LOG_CHECK, TAINT_CHECK})
# What stands in place of a check's name, in the symptoms that are no failed check.
SIGNAL, SET_UP, HARM = "signal", "set-up", "harm"

# A message, unlike a check's value, may hold addresses, handles and times.
_NUMBER = re.compile(r"\b(?:0x[0-9a-fA-F]+|[0-9][0-9.]*)\b")


def symptoms(case: Case) -> frozenset[Symptom]:
    found: set[Symptom] = set()
    if case.outcome in PROBLEMS:
        found.update((check.check, check.seen) for check in case.failed_checks)
    if case.outcome is Outcome.CRASH and case.signal:
        found.add((SIGNAL, case.signal))
    if case.outcome is Outcome.ERROR and case.message and not found:
        found.add((SET_UP, _NUMBER.sub("N", case.message.partition("\n")[0])))
    # Otherwise a known timeout would excuse a host that froze.
    if case.harm and KERNEL_CHECKS.isdisjoint(check for check, _ in found):
        found.add((HARM, case.harm.value))
    return frozenset((storable(check), storable(seen)) for check, seen in found)


def without_the_kernels(listed: frozenset[Symptom]) -> frozenset[Symptom]:
    return frozenset(each for each in listed if each[0] not in KERNEL_CHECKS)


def fits(value: str, wanted: str) -> bool:
    """In `wanted`, * stands for any text, and nothing else is special."""
    if WILDCARD not in wanted:
        return storable(value) == wanted
    return fnmatch.fnmatchcase(storable(value), wanted.replace("[", "[[]").replace("?", "[?]"))


def as_listed(seen: Iterable[Symptom], listed: frozenset[Symptom]) -> frozenset[Symptom]:
    """Replaces each symptom by the listed ones that it fits, if there are any."""
    found: set[Symptom] = set()
    for check, value in seen:
        fitting = {each for each in listed if each[0] == check and fits(value, each[1])}
        found |= fitting or {(check, value)}
    return frozenset(found)
