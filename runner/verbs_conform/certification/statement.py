"""What a certificate of format 3 tells a customer, beyond its verdict. It holds facts; the
templates that travel in the bundle put them into words.

`verify` repeats this on stored bundles, so for a given journal its result must never change.
"""

from collections.abc import Iterable
from dataclasses import replace

from verbs_conform_reports.capabilities import tallied
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.certificate import (
    Certificate,
    Fault,
    FaultKind,
    Role,
    WaiverUse,
    driver_version,
)
from verbs_conform_reports.model import Case, Outcome, Results

from .appraisal import Appraisal
from .assessment import in_both_roles


def with_statement(
    certificate: Certificate, results: Results, appraisal: Appraisal, resumed: bool
) -> Certificate:
    run = in_both_roles(*results.runs)
    cases = {case.id: case for case in run.cases}
    own = [each for each in certificate.sets if each.role is not Role.LIBRARY]
    libraries = [each for each in certificate.sets if each.role is Role.LIBRARY]
    waived = {name for each in own for name in each.waived}

    def faults(ids: Iterable[str]) -> list[Fault]:
        return _faults([cases[name] for name in ids], appraisal)

    uses = [
        _with_faults(use, faults(n for n in use.cases if n in waived))
        for use in certificate.waivers
    ]
    kinds = _kinds_in(fault for use in uses for fault in use.faults)
    grave = ", ".join(_IN_THE_VERDICT[kind] for kind in kinds if kind in _IN_THE_VERDICT)
    of_the_host = [name for each in own for name in each.not_the_devices]
    of_the_host += [name for each in libraries for name in each.failed + each.waived]
    return replace(
        certificate,
        why=certificate.why + (f"; the waived faults include {grave}" if grave else ""),
        waivers=sorted(uses, key=lambda use: _gravity(use.kinds)),
        waived_kinds=kinds,
        failures=faults(name for each in own for name in each.failed),
        unjudged=faults(name for each in own for name in each.unjudged),
        host_faults=faults(of_the_host),
        applications=appraisal.applications,
        capabilities=tallied(run).capabilities,
        driver_version=driver_version(run.environment),
        resumed=resumed,
    )


_IN_THE_VERDICT = {
    FaultKind.LOST_PROTECTION: "lost protection",
    FaultKind.WRONG_DATA: "wrong data",
    FaultKind.CRASH: "a crash or a hang",
    FaultKind.MISSING_FEATURE: "a missing required feature",
}


def _with_faults(use: WaiverUse, faults: list[Fault]) -> WaiverUse:
    return replace(use, faults=faults, kinds=_kinds_in(faults))


def _faults(cases: list[Case], appraisal: Appraisal) -> list[Fault]:
    """One for each requirement and set of kinds, the gravest first."""
    faults: dict[object, Fault] = {}
    for case in cases:
        kinds, end = _kinds_of(case, appraisal), case.at_fault.end if case.at_fault else None
        first = case.failed_checks[0] if case.failed_checks else None
        fault = Fault(
            case.requirement,
            kinds,
            case.outcome,
            first.expected if first else "",
            first.seen if first else case.message,
            case.owner,
            [finding.title or finding.id for finding in case.finding],
            end,
        )
        key = (requirement_of(case.id), case.outcome, case.owner, end, *kinds)
        faults.setdefault(key, fault).cases.append(case.id)
    return sorted(faults.values(), key=lambda fault: _gravity(fault.kinds))


def _kinds_of(case: Case, appraisal: Appraisal) -> list[FaultKind]:
    if case.outcome is Outcome.UNSUPPORTED and not case.peer_lacks:
        return [FaultKind.MISSING_FEATURE]
    kinds = {FaultKind(each.value) for each in appraisal.effects.get(case.id, []) + case.effects}
    if case.outcome in (Outcome.CRASH, Outcome.TIMEOUT):
        kinds.add(FaultKind.CRASH)
    fallback = FaultKind.WRONG_STATUS if case.outcome is Outcome.FAIL else FaultKind.NOT_JUDGED
    return _ordered(kinds) or [fallback]


def _kinds_in(faults: Iterable[Fault]) -> list[FaultKind]:
    return _ordered({kind for fault in faults for kind in fault.kinds})


def _ordered(kinds: set[FaultKind]) -> list[FaultKind]:
    return [kind for kind in FaultKind if kind in kinds]


def _gravity(kinds: list[FaultKind]) -> int:
    return list(FaultKind).index(kinds[0]) if kinds else len(FaultKind)
