"""The verdict: a pure function of the results, the profile and the waivers.

`verify` repeats it on stored bundles, so for a given journal its result must never change.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Optional

from verbs_conform_reports.bundle_pages import wording
from verbs_conform_reports.bundle_pages.blockers import blockers_in
from verbs_conform_reports.certificate import (
    Certificate,
    Role,
    SetResult,
    Standing,
    Waiver,
    WaiverUse,
)
from verbs_conform_reports.model import (
    FAILURES,
    WORST_FIRST,
    Case,
    Outcome,
    Owner,
    Results,
    Run,
    Status,
)

from .profiles import CaseSet, Profile
from .waivers import names_for, use_on

_BROKEN = (Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT)


def cases_by_any_id(run: Run) -> dict[str, Case]:
    formerly = {former: case for case in run.cases for former in case.former_ids}
    return {**formerly, **{case.id: case for case in run.cases}}


def assess(
    results: Results, profile: Profile, waivers: list[Waiver], vendor: str, product: str
) -> Certificate:
    """`results` is of one port, and has every case that the profile lists for its transport."""
    run = in_both_roles(*results.runs)
    uses = [use_on(run, each) for each in waivers]
    cases = cases_by_any_id(run)
    sets = [_judge_set(each, cases, uses) for each in profile.sets_for(run.transport)]
    of_device = [each for each in sets if each.role is not Role.LIBRARY]
    verdict, why = _worst(each.standing for each in of_device), wording.totals(of_device)
    if results.status is not Status.COMPLETE:
        verdict, why = _worst([verdict, Standing.INCOMPLETE]), f"{why}; the run did not finish"
    if results.stray_reports:
        verdict = _worst([verdict, Standing.INCOMPLETE])
        why += "; the kernel reported a fault that no case explains: certify with --jobs 1"
    others = [cases[name] for each in sets for name in each.not_the_devices]
    libraries = [each.standing for each in sets if each.role is Role.LIBRARY]
    libraries += [Standing.NOT_CONFORMANT for case in others if case.owner is not Owner.KERNEL]
    return Certificate(
        vendor,
        product,
        profile.name,
        profile.sha256,
        profile.released,
        verdict,
        why,
        _worst(libraries),
        [*wording.conditions(results, run, sets), *wording.bugs_of_others(others)],
        sets,
        uses,
    )


def with_blockers(certificate: Certificate, results: Results) -> Certificate:
    """Rules out conformance after an oops or a lost host, whatever the waivers, tags or owners."""
    listed = {name for each in certificate.sets for name in each.unjudged + each.inapplicable}
    runs = [  # A case that is not the profile's counts if it does harm, not if it skips.
        replace(
            run, cases=[c for c in run.cases if c.outcome is not Outcome.SKIP or c.id in listed]
        )
        if results.applications
        else run
        for run in results.runs
    ]
    if not (blockers := list(blockers_in(replace(results, runs=runs)))):
        return certificate
    verdict = _worst([certificate.verdict, Standing.INCOMPLETE])
    why = f"{certificate.why}; a fault of the kernel or the host rules out conformance"
    return replace(certificate, verdict=verdict, why=why, blockers=blockers)


def in_both_roles(run: Run, responder: Optional[Run] = None) -> Run:
    """Merges the requester's and the responder's runs, keeping each case's worse result."""
    others = {case.id: case for case in responder.cases} if responder else {}

    def worse(case: Case) -> Case:
        other = others.get(case.id, case)
        if other.outcome is Outcome.NOTRUN and case.outcome not in FAILURES:
            return other
        if other.outcome in FAILURES and _is_anothers(case) != _is_anothers(other):
            # A library's or the peer's bug in one role must not hide the device's in the other.
            return other if _is_anothers(case) or case.outcome not in FAILURES else case
        graver = WORST_FIRST.index(other.outcome) < WORST_FIRST.index(case.outcome)
        return other if graver and other.outcome in FAILURES else case

    return replace(run, cases=[worse(case) for case in run.cases])


def _is_anothers(case: Case) -> bool:
    return case.is_not_the_devices or case.is_the_peers


def _judge_set(case_set: CaseSet, cases: dict[str, Case], uses: list[WaiverUse]) -> SetResult:
    result = SetResult(case_set.name, case_set.title, case_set.role)
    of_the_device = case_set.role is not Role.LIBRARY
    for name in case_set.cases:
        case = cases[name]
        lacking = case.outcome is Outcome.UNSUPPORTED
        if lacking and case.peer_lacks and not case.provisional:
            result.unjudged.append(case.id)  # The device has the feature, so it must be judged.
        elif case.provisional or (lacking and name not in case_set.essential):
            result.inapplicable.append(case.id)
        elif case.outcome in (Outcome.PASS, Outcome.WARN):
            result.met.append(case.id)
        elif case.outcome in FAILURES and case.is_not_the_devices and of_the_device:
            # A required feature must be shown to work, whoever's bug is in the way.
            essential = name in case_set.essential
            (result.unjudged if essential else result.not_the_devices).append(case.id)
        elif case.is_the_peers:
            result.unjudged.append(case.id)
        elif case.outcome not in (Outcome.SKIP, Outcome.NOTRUN) and _waive(case, uses):
            result.waived.append(case.id)
        elif lacking or case.outcome in _BROKEN:
            result.failed.append(case.id)
        else:
            result.unjudged.append(case.id)
    unjudged = [cases[name] for name in result.unjudged]
    only_skips = all(case.outcome is Outcome.SKIP and not case.finding for case in unjudged)
    result.standing = _standing(result, may_go_untested=case_set.needs_address and only_skips)
    return result


def _waive(case: Case, uses: list[WaiverUse]) -> bool:
    names = names_for([case.id, *case.former_ids])
    covering = [use for use in uses if use.for_this_device and names.intersection(use.waiver.names)]
    for use in covering:
        use.cases.append(case.id)
    return bool(covering)


def _standing(result: SetResult, may_go_untested: bool) -> Standing:
    if result.failed:
        return Standing.NOT_CONFORMANT
    if not (result.met or result.waived):
        if result.role is Role.CORE or (result.unjudged and not may_go_untested):
            return Standing.INCOMPLETE
        offered = result.unjudged or result.not_the_devices
        return Standing.NOT_TESTED if offered else Standing.NOT_OFFERED
    if result.unjudged:
        return Standing.INCOMPLETE
    return Standing.WITH_WAIVERS if result.waived else Standing.CONFORMANT


def _worst(standings: Iterable[Standing]) -> Standing:
    return min(standings, key=list(Standing).index, default=Standing.NOT_TESTED)
