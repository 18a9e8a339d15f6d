"""Predicts from a run whether an application will work on the device, and says why."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum
from typing import Optional

from .capabilities import ROWS
from .case_ids import requirement_of
from .model import JUDGED, TRANSPORT_NAMES, Application, Case, Dependency, Outcome, Run, Support
from .text import counted

_BROKEN = JUDGED - {Outcome.PASS}


class Prognosis(str, Enum):
    """From the gravest to the best. The gravest of an assessment's reasons decides."""

    WILL_NOT_WORK = "will not work"
    UNKNOWN = "cannot tell"
    CAVEAT = "works with a caveat"
    WORKS = "should work"


@dataclass
class Reason:
    """A dependency that is not met, or of which the run shows too little."""

    prognosis: Prognosis
    text: str
    seen: str = ""
    case_ids: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    setting: str = ""
    """The setting without which the application does not work here."""


@dataclass
class Assessment:
    name: str
    title: str
    version: str
    prognosis: Prognosis
    checked_with: str = ""
    """Empty if the application's source was only read."""

    note: str = ""
    cases_passed: int = 0
    reasons: list[Reason] = field(default_factory=list)


def assess(application: Application, run: Run) -> Assessment:
    """Judges by outcomes alone: neither a baseline nor a waiver makes an application work.

    A run may hold a case once for each role.
    """
    wanted = [
        each
        for each in application.dependencies
        if not each.only_on or run.transport in each.only_on
    ]
    ids = {name for each in wanted for name in each.cases}
    results: dict[str, list[Case]] = defaultdict(list)
    for case in run.cases:
        if case.id in ids:
            results[case.id].append(case)
    reasons = _reasons(wanted, run, results)
    return Assessment(
        application.name,
        application.title,
        application.version,
        reasons[0].prognosis if reasons else Prognosis.WORKS,
        application.checked_with,
        application.note,
        sum(all(case.outcome is Outcome.PASS for case in each) for each in results.values()),
        reasons,
    )


def _reasons(wanted: list[Dependency], run: Run, results: dict[str, list[Case]]) -> list[Reason]:
    """Once a need rules the device out, what the cases show is only its consequence."""
    reasons = [_of_transport(each, run) for each in wanted if each.transports]
    if not _rules_out(reasons):
        reasons += _of_capabilities([each for each in wanted if each.capability], run)
    if not _rules_out(reasons):
        behaviours = [each for each in wanted if not each.transports and not each.capability]
        reasons += [_of_behaviour(each, results) for each in behaviours]
        reasons.append(_missing_cases(behaviours, results))
    kept = [Prognosis.WILL_NOT_WORK] if _rules_out(reasons) else list(Prognosis)
    distinct = {reason.text: reason for reason in reversed(reasons) if reason}
    return [each for kind in kept for each in reversed(distinct.values()) if each.prognosis is kind]


def _rules_out(reasons: list[Optional[Reason]]) -> bool:
    return any(each and each.prognosis is Prognosis.WILL_NOT_WORK for each in reasons)


def _unmet(dependency: Dependency, text: str) -> Reason:
    setting = dependency.setting
    remedies = [
        each for each in (setting and f"run it with {setting}", dependency.otherwise) if each
    ]
    if not remedies:
        return Reason(Prognosis.WILL_NOT_WORK, text, dependency.seen)
    text = f"{text}: {'; '.join(remedies)}"
    return Reason(Prognosis.CAVEAT, text, dependency.seen, setting=setting)


def _of_transport(need: Dependency, run: Run) -> Optional[Reason]:
    if run.transport in need.transports:
        return None
    *firsts, last = (TRANSPORT_NAMES.get(each, "another transport") for each in need.transports)
    names = f"{', '.join(firsts)} or {last}" if firsts else last
    own = TRANSPORT_NAMES.get(run.transport, "of another kind")
    return _unmet(need, f"needs {names} {need.text}, and this port is {own}")


def _of_capabilities(needs: list[Dependency], run: Run) -> list[Optional[Reason]]:
    if needs and not run.capabilities:
        return [Reason(Prognosis.UNKNOWN, "these results have no sheet of features and limits")]
    return [_of_capability(each, run) for each in needs]


def _of_capability(need: Dependency, run: Run) -> Optional[Reason]:
    row, found = ROWS.get(need.capability), run.capabilities.get(need.capability)
    if need.at_least:
        asked = f"needs {need.capability} of {need.at_least} or more {need.text}"
        if found and found.limit is not None:
            enough = found.limit >= need.at_least
            return None if enough else _unmet(need, f"{asked}, and this device has {found.limit}")
    else:
        feature = _in_a_sentence(row.title) if row else need.capability
        asked = f"needs {feature} {need.text}"
        if found and found.standing is Support.ABSENT:
            return _unmet(need, f"needs {feature}, which this device lacks, {need.text}")
        if found and (found.advertised or found.judged):
            return None
    return Reason(Prognosis.UNKNOWN, f"{asked}, and this run does not show it", need.seen)


def _in_a_sentence(title: str) -> str:
    return title if title[1].isupper() else title[0].lower() + title[1:]


def _of_behaviour(behaviour: Dependency, results: dict[str, list[Case]]) -> Optional[Reason]:
    relies = f"relies on {behaviour.text}"
    if not behaviour.cases:
        return Reason(Prognosis.UNKNOWN, f"{relies}, for which the suite has no case")
    cases = [case for name in behaviour.cases for case in results.get(name, [])]
    own = [case for case in cases if not (case.provisional or case.is_the_peers)]
    if shown := [case for case in own if case.outcome in _BROKEN]:
        reason = _unmet(behaviour, f"{relies}, which fails here")
    elif shown := _lacking(behaviour, cases):
        reason = _unmet(behaviour, f"{relies}, which this device lacks")
    elif shown := [case for case in cases if _gave_no_answer(case)]:
        first = shown[0]
        why = f"{first.outcome.value}: {first.message}" if first.message else first.outcome.value
        text = f"{relies}, which this run could not check ({why})"
        reason = Reason(Prognosis.UNKNOWN, text, behaviour.seen)
    else:
        return None
    reason.case_ids = list(dict.fromkeys(case.id for case in shown))
    reason.findings = list(dict.fromkeys(name for case in shown for name in _findings(case)))
    return reason


def _lacking(behaviour: Dependency, cases: list[Case]) -> list[Case]:
    """The cases of each requirement that the device supports with none of its parameters."""
    lacking = {c.id: c for c in cases if c.outcome is Outcome.UNSUPPORTED and not c.peer_lacks}
    others = {requirement_of(name) for name in behaviour.cases if name not in lacking}
    return [case for name, case in lacking.items() if requirement_of(name) not in others]


def _gave_no_answer(case: Case) -> bool:
    if case.outcome is Outcome.UNSUPPORTED:
        return case.peer_lacks
    return case.outcome not in (Outcome.PASS, Outcome.NOTRUN)


def _findings(case: Case) -> list[str]:
    return [each.id for each in case.finding] + (case.gate.findings if case.gate else [])


def _missing_cases(
    behaviours: list[Dependency], results: dict[str, list[Case]]
) -> Optional[Reason]:
    ids = list(dict.fromkeys(name for each in behaviours for name in each.cases))
    missing = [
        name
        for name in ids
        if name not in results or any(case.outcome is Outcome.NOTRUN for case in results[name])
    ]
    text = f"this run lacks {len(missing)} of the {counted(len(ids), 'case')} that it relies on"
    return Reason(Prognosis.UNKNOWN, text) if missing else None
