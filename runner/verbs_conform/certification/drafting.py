"""Drafts waivers for the failures of a run: one for each erratum, as far as the run can tell."""

import textwrap
from collections import Counter
from dataclasses import replace

import tomlkit

from verbs_conform_reports.case_ids import requirement_of, scenario_of
from verbs_conform_reports.certificate import Role, Waiver
from verbs_conform_reports.model import Case, Outcome, Results
from verbs_conform_reports.text import one_line, some, storable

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
    drafts = []
    for failed in errata.values():
        words = dict.fromkeys(e.words for case in failed for e in effects.get(case.id, []))
        comments = [f"What goes wrong: {some(list(words), 4) or 'the run does not show'}."]
        comments += dict.fromkeys(f"Requirement: {case.requirement}" for case in failed)
        table = tomlkit.table()
        table["title"] = storable(
            "; ".join(e.title for e in failed[0].finding) or _title(failed[0])
        )
        table["reason"], table["link"] = "", ""
        table["vendor_id"] = tomlkit.value(f"{run.environment.get('vendor_id') or 0:#06x}")
        table["part_id"] = run.environment.get("part_id") or 0
        table.update(
            {k: storable(v) for k, v in versions_of(run).items() if v and k != "rdma_core"}
        )
        table["cases"] = names = tomlkit.array().multiline(True)
        names.extend(map(storable, _names(failed, sizes)))
        lines = (f"# {line}\n" for each in comments for line in textwrap.wrap(one_line(each), 98))
        drafts.append(f"{''.join(lines)}[[waiver]]\n{tomlkit.dumps(table)}")
    return drafts


def _is_the_devices_error(case: Case) -> bool:
    return case.outcome is Outcome.ERROR and not (case.is_the_peers or case.is_not_the_devices)


def _erratum_of(case: Case) -> object:
    """Without a known bug to go by, cases of one scenario that fail alike are taken for one."""
    if case.finding:
        return tuple(finding.id for finding in case.finding)
    seen = case.failed_checks[0].seen if case.failed_checks else case.signal
    return scenario_of(case.id), case.outcome, seen


def _title(case: Case) -> str:
    return f"Does not hold: {case.requirement}"


def _names(failed: list[Case], sizes: "Counter[str]") -> list[str]:
    """An id without its parameters stands only for a requirement that fails with all of them."""
    counts = Counter(requirement_of(case.id) for case in failed)
    whole = {name for name, count in counts.items() if count == sizes[name]}
    names = (requirement_of(c.id) if requirement_of(c.id) in whole else c.id for c in failed)
    return list(dict.fromkeys(names))
