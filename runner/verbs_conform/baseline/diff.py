"""Finds what changed from one set of results to another."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Callable, Optional

from verbs_conform_reports import account
from verbs_conform_reports.changes import Change, Changes
from verbs_conform_reports.conclusion import every_case
from verbs_conform_reports.model import (
    EVERY_DEVICE,
    FAILURES,
    JUDGED,
    PROBLEMS,
    WORST_FIRST,
    Case,
    Outcome,
    Results,
    Run,
    Selection,
    Status,
    Verdict,
)
from verbs_conform_reports.text import counted

from ..findings.symptoms import symptoms, without_the_kernels
from ..store.compatibility import Mismatch, environment_mismatches, suite_mismatches

_MOST_SYMPTOMS = 3
_PAIRED_BY: tuple[Callable[[Run], object], ...] = (
    lambda run: (run.host, run.name, run.role),
    lambda run: (run.port_name, run.role),
    lambda run: (run.environment.get("provider"), run.transport, run.role),
)


def find_changes(old: Results, new: Results) -> Changes:
    changes = Changes(both_are_whole=old.status is new.status is Status.COMPLETE)
    changes.environment += _environment_changes("", suite_mismatches(old, new))
    pairs = _pairs(old.runs, new.runs)
    for before, after in pairs:
        name = after.name if after.name == before.name else f"{before.name}/{after.name}"
        mismatches = environment_mismatches(before, after)
        changes.environment += _environment_changes(f"{name} ", mismatches)
        _compare_runs(changes, name, before, after, _selected(old) == _selected(new))
    if old.teardown and new.teardown:
        _compare_cases(changes, new.teardown.id, old.teardown, new.teardown, None)
    changes.regressions += _new_stray_reports(old, new)

    for run in old.runs:
        if not any(run is before for before, _ in pairs):
            listed = changes.not_compared if _was_left_out(run, new) else changes.regressions
            listed.append(Change(run.name, "the new run did not test it"))
    for run in new.runs:
        if not any(run is after for _, after in pairs):
            changes.not_compared.append(Change(run.name, "the old run did not test it"))
    return changes


def _new_stray_reports(old: Results, new: Results) -> Iterator[Change]:
    """A report that came during a case in one run may come between cases in the next."""
    earlier = {symptom for _, case in every_case(old) if case.harm for symptom in symptoms(case)}
    for case in new.stray_reports:
        if not symptoms(case) <= earlier:
            yield Change(case.id, "a report that the old run lacks", _evidence(case, None))


def _was_left_out(run: Run, new: Results) -> bool:
    """Whether the new run's user chose not to test the port."""
    for port in new.untested_ports:
        lost_host = port.device == EVERY_DEVICE and port.host == run.host
        if lost_host or port.name == run.name:
            return port.by_choice
    return new.selection.devices_named


def _selected(results: Results) -> Selection:
    return replace(results.selection, repeat=1, devices_named=False)


def _pairs(old: list[Run], new: list[Run]) -> list[tuple[Run, Run]]:
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs, old, new = [], list(old), list(new)
    for key in _PAIRED_BY:
        old_keys, new_keys = Counter(map(key, old)), Counter(map(key, new))
        unique = [each for each in new_keys if old_keys[each] == new_keys[each] == 1]
        olds, news = {key(run): run for run in old}, {key(run): run for run in new}
        pairs += [(olds[each], news[each]) for each in unique]
        old, new = ([run for run in runs if key(run) not in unique] for runs in (old, new))
    return pairs


def _environment_changes(prefix: str, mismatches: list[Mismatch]) -> list[Change]:
    return [Change(prefix + name, f"{before} -> {after}") for name, before, after in mismatches]


def _compare_runs(changes: Changes, name: str, old: Run, new: Run, same_selection: bool) -> None:
    unmatched = {case.id: case for case in old.cases}
    added = []
    for case in (each for each in new.cases if each.outcome is not Outcome.NOTRUN):
        subject = f"{name} {case.id}"
        known_as = next((each for each in (case.id, *case.former_ids) if each in unmatched), "")
        before = unmatched.pop(known_as, None)
        if before and before.outcome is not Outcome.NOTRUN:
            changes.compared += 1
            _compare_cases(changes, subject, before, case, new)
        elif before is None and same_selection and _fails_unexpectedly(case):
            what = f"new case -> {case.outcome.value}"
            changes.regressions.append(Change(subject, what, _evidence(case, new)))
        else:
            added.append(case)
    dropped = [case for case in unmatched.values() if case.outcome is not Outcome.NOTRUN]
    for cases, side in ((dropped, "old"), (added, "new")):
        failed = sum(case.outcome in FAILURES for case in cases)
        what = f"{counted(len(cases), 'case')} only in the {side} run, of which {failed} failed"
        changes.not_compared += [Change(name, what)] if cases else []


def _compare_cases(
    changes: Changes, subject: str, old: Case, new: Case, run: Optional[Run]
) -> None:
    if old.outcome == new.outcome:
        changes.observations += _observation_changes(subject, old, new)
        if symptoms(old) == symptoms(new):
            return
    change = Change(subject, f"{old.outcome.value} -> {new.outcome.value}")
    if excuse := _excuse(old, new, run):
        change.what += f" ({excuse})"
        changes.others.append(change)
    elif _is_worse(old, new):
        change.details = _evidence(new, run, old)
        changes.regressions.append(change)
    elif old.outcome in PROBLEMS and new.outcome is Outcome.PASS:
        change.details = [f"was {account.known_as(finding)}" for finding in old.finding]
        changes.fixes.append(change)
    else:
        change.details = _symptom_changes(old, new)
        changes.others.append(change)


def _is_worse(old: Case, new: Case) -> bool:
    if new.harm and not symptoms(new) <= symptoms(old):
        return True
    if old.outcome == new.outcome:
        return not symptoms(new) <= symptoms(old)
    if old.outcome in JUDGED and new.outcome not in JUDGED:
        return True
    graver = WORST_FIRST.index(new.outcome) < WORST_FIRST.index(old.outcome)
    return graver and new.outcome in PROBLEMS


def _fails_unexpectedly(case: Case) -> bool:
    known = case.gate is not None and case.gate.verdict is Verdict.KNOWN
    return not known and bool(case.harm or (case.outcome in FAILURES and not case.provisional))


def _excuse(old: Case, new: Case, run: Optional[Run]) -> str:
    """The reason, if any, why this change should not be blamed on the provider."""
    if new.provisional and not new.harm:
        return "provisional"
    before, unseen = symptoms(old), run is not None and run.may_miss_warnings
    if (
        unseen
        and before != without_the_kernels(before) == symptoms(new)
        and not _is_worse(old, new)
    ):
        return "the new run could have missed the kernel's report"
    if new.gate and not new.gate.differences:
        allowed = new.gate.expected
        if len(allowed) > 1 and old.outcome in allowed:
            return "the baseline calls it flaky"
        if old.outcome == new.outcome and old.gate == new.gate:
            return "the baseline gives both the same cause"
    earlier = {each.outcome for each in old.attempts}
    if old.outcome != new.outcome and new.outcome in earlier and (old.harm or not new.harm):
        return f"it varied before: {account.rates(old)}"
    return ""


def _observation_changes(subject: str, old: Case, new: Case) -> Iterator[Change]:
    for name in {**old.observations, **new.observations}:
        before, after = (case.observations.get(name, "nothing") for case in (old, new))
        if before != after:
            yield Change(subject, f"{name}: {before} -> {after}")


def _symptom_changes(old: Case, new: Case) -> list[str]:
    before, after = symptoms(old), symptoms(new)
    return [
        f"{label}: {check}, seen {value}"
        for label, found in (("now", after - before), ("no longer", before - after))
        for check, value in sorted(found)[:_MOST_SYMPTOMS]
    ]


def _evidence(case: Case, run: Optional[Run], old: Optional[Case] = None) -> list[str]:
    if old and old.outcome == case.outcome:
        seen = _symptom_changes(old, case)
    else:
        seen = [account.gist(case)]
    rerun = f"rerun: {account.rerun_command(run, case)}" if run else ""
    lines = [f"{case.level}: {case.requirement}", *seen, account.attribution(case)]
    lines += [account.rates(case), rerun]
    return [line for line in lines if line]
