"""Ways to make a program smaller that leave what it expects true of a correct device.

Deleting statements at will would not do: without its receive, a Send fails on any device. So an
action goes only together with all that it has to do with.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from .program import Program, Role, Statement

Statements = Sequence[Statement]
# So many objects of one kind may be there to reach a limit.
_MANY = 8
_JOINS = ("ibv_attach_mcast", "rdma_join_multicast", "rdma_join_multicast_ex")


def reductions(program: Program, needs_data: bool, expects_refusal: bool) -> Iterator[Statements]:
    """The boldest first. The bug may need what one leaves out, so each has to be tried."""
    whole: Statements = program.statements
    plain = whole if needs_data else [each for each in whole if each.role is not Role.FILLS]
    judged = [each for each in whole if each.role is Role.JUDGES]
    common = {each.number for each in program.variables if each.is_common}
    subjects = {number for each in judged for number in each.touches}
    made = Counter(each.call for each in whole if each.role is Role.CREATES and each.declares)
    is_about_all = subjects <= common or any(made[each.call] >= _MANY for each in judged)
    # Any other object may be the reason for such a refusal, or a member of the same group.
    is_all_tied = (expects_refusal and is_about_all) or any(it.call in _JOINS for it in whole)
    related = plain if is_all_tied or not subjects else _related(plain, subjects - common, common)
    # An object that is never used may still be what keeps another one busy.
    yield without_unused(related, objects_too=bool(subjects) and not expects_refusal)
    yield without_unused(related)
    yield without_unused(whole)


def _related(statements: Statements, subjects: set[int], common: set[int]) -> Statements:
    """Leaves out the objects that no chain of statements ties to the subjects."""
    reached, size = set(subjects), -1
    while size != len(reached):
        size = len(reached)
        for each in [*reversed(statements), *statements]:
            if not reached.isdisjoint(each.touches):
                reached |= each.touches - common
    return [
        each
        for each in statements
        if each.role is Role.JUDGES or each.touches <= common or each.touches & reached
    ]


def without_unused(statements: Statements, objects_too: bool = False) -> Statements:
    """Leaves out unused values and, if asked, objects that are only made and destroyed."""
    used: set[int] = set()
    kept = []
    for each in reversed(statements):
        is_optional = each.role is Role.PURE or (objects_too and each.role is Role.CREATES)
        if objects_too and each.role is Role.DESTROYS:
            kept.append(each)
        elif not is_optional or each.gives & used:
            kept.append(each)
            used |= each.uses
    declared = {number for each in kept for number in each.declares}
    return [each for each in reversed(kept) if each.uses <= declared | {each.thread}]


def still_defined(statements: Statements) -> Statements:
    """After a deletion, leaves out what has lost the variables that it uses."""
    given: set[int] = set()
    kept = []
    for each in statements:
        if each.uses <= given | each.declares:
            kept.append(each)
            given |= each.declares
    return without_unused(kept)
