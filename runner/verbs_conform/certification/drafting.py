"""Drafts waivers for the failures of a run: one for each erratum, as far as the run can tell."""

import textwrap
from collections import Counter
from dataclasses import replace

from verbs_conform_reports.case_ids import requirement_of, scenario_of
from verbs_conform_reports.certificate import Role, Waiver
from verbs_conform_reports.model import Case, Effect, Outcome, Results, Run
from verbs_conform_reports.text import one_line, some

from ..support.toml_strings import quoted
from .appraisal import appraise
from .assessment import assess, cases_by_any_id, in_both_roles
from .profiles import Profile
from .waivers import versions_of


def draft(results: Results, profile: Profile, existing: list[Waiver]) -> list[str]:
    """The text of each waiver that `existing` lacks. `results` is any run of one port."""
    run = in_both_roles(*results.runs)
    cases, effects = cases_by_any_id(run), appraise(results).effects
    sets = [replace(e, cases=[n for n in e.cases if n in cases]) for e in profile.sets]
    certificate = assess(results, Profile(profile.name, sets), existing, "", "")
    errata: dict[object, list[Case]] = {}
    for each in (each for each in certificate.sets if each.role is not Role.LIBRARY):
        errors = [name for name in each.unjudged if _is_the_devices_error(cases[name])]
        for name in each.failed + errors:
            errata.setdefault(_erratum_of(cases[name]), []).append(cases[name])

    sizes = Counter(map(requirement_of, profile.cases_for(run.transport)))
    return [
        _comments(failed, effects) + _waiver(run, failed, _names(failed, sizes))
        for failed in errata.values()
    ]


def _comments(failed: list[Case], effects: dict[str, list[Effect]]) -> str:
    words = dict.fromkeys(each.words for case in failed for each in effects.get(case.id, []))
    comments = [f"What goes wrong: {some(list(words), 4) or 'the run does not show'}."]
    comments += dict.fromkeys(f"Requirement: {case.requirement}" for case in failed)
    return "".join(f"# {line}\n" for each in comments for line in textwrap.wrap(one_line(each), 98))


def _waiver(run: Run, failed: list[Case], names: list[str]) -> str:
    first, fact = failed[0], run.environment.get
    title = "; ".join(each.title for each in first.finding) or f"Does not hold: {first.requirement}"
    versions = {key: value for key, value in versions_of(run).items() if key != "rdma_core"}
    lines = [
        *("[[waiver]]", f"title = {quoted(title)}", 'reason = ""', 'link = ""'),
        f"vendor_id = {fact('vendor_id') or 0:#06x}",
        f"part_id = {fact('part_id') or 0:d}",
        *(f"{key} = {quoted(value)}" for key, value in versions.items() if value),
        *("cases = [", *(f"    {quoted(name)}," for name in names), "]"),
    ]
    return "".join(f"{line}\n" for line in lines)


def _is_the_devices_error(case: Case) -> bool:
    return case.outcome is Outcome.ERROR and not (case.is_the_peers or case.is_not_the_devices)


def _erratum_of(case: Case) -> object:
    """Without a known bug to go by, cases of one scenario that fail alike are taken for one."""
    if case.finding:
        return tuple(finding.id for finding in case.finding)
    seen = case.failed_checks[0].seen if case.failed_checks else case.signal
    return scenario_of(case.id), case.outcome, seen


def _names(failed: list[Case], sizes: "Counter[str]") -> list[str]:
    """An id without its parameters stands only for a requirement that fails with all of them."""
    counts = Counter(requirement_of(case.id) for case in failed)
    whole = {name for name, count in counts.items() if count == sizes[name]}
    names = (requirement_of(c.id) if requirement_of(c.id) in whole else c.id for c in failed)
    return list(dict.fromkeys(names))
