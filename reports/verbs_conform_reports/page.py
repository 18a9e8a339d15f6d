"""report.html: one file that needs no network. Only its searchable tables need its script."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Optional

from . import account, application_views
from .capability_table import capability_table
from .conclusion import conclude
from .digest import Digest, KnownProblem, Located, alike, digest, peer_lines
from .ends import end_lines, with_named_ends
from .fixes import fix_lines, update_command
from .fleet import groups_of
from .matrix import Column, cases_by_id, columns_of, outcomes_by_area
from .model import JUDGED, PROBLEMS, WORST_FIRST, Case, Outcome, Results, Run
from .owners import owner_lines
from .page_data import page_data
from .templating import TEMPLATES, fill

_MOST_BARS = 3


@dataclass
class _Problem:
    """One problem, shown once for all the parameters and runs that have it."""

    run: Optional[Run]
    case: Case
    ids: list[str]
    places: list[str] = field(default_factory=list)


def render(*all_results: Results) -> bytes:
    all_results = tuple(map(with_named_ends, all_results))
    columns = columns_of(all_results)
    rows = cases_by_id(columns)
    seen = {case.outcome for column in columns for case in column.run.cases}
    groups = _joined([digest(results) for results in all_results])
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    return fill(
        "report.html",
        all_results=all_results,
        conclusion=conclude(all_results[0]) if len(all_results) == 1 else None,
        columns=columns,
        case_count=len(rows),
        differing=sum(len({case.outcome for case in row.values()}) > 1 for row in rows.values()),
        outcomes=[outcome for outcome in Outcome if outcome in seen],
        worst_first=WORST_FIRST,
        capabilities=capability_table((each.label, each.run.capabilities) for each in columns),
        areas=_bars(columns),
        groups=groups,
        fleet=groups_of(all_results[0]) if len(all_results) == 1 else [],
        ends=[line for results in all_results for line in end_lines(results)],
        owners=owner_lines(*all_results),
        fixes=[line for results in all_results for line in fix_lines(results)],
        update_command=update_command(all_results[0]) if len(all_results) == 1 else "",
        peers=[line for results in all_results for line in peer_lines(results)],
        problems=lambda cases: _problems(cases, columns),
        judged=sorted(outcome.value for outcome in JUDGED),
        problem_outcomes=sorted(outcome.value for outcome in PROBLEMS),
        data=page_data(columns, rows),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        account=account,
        applications=application_views.worth_reporting(*all_results),
        application_views=application_views,
    )


def _joined(digests: list[Digest]) -> Digest:
    whole = Digest()
    known: dict[tuple[str, str], KnownProblem] = {}
    for each in digests:
        whole.red += each.red
        whole.tolerated += each.tolerated
        whole.skips += each.skips
        whole.notices += each.notices
        for problem in each.known:
            key = (problem.finding.id, problem.finding.title)
            known.setdefault(key, KnownProblem(problem.finding)).cases += problem.cases
    whole.known, whole.notices = list(known.values()), list(dict.fromkeys(whole.notices))
    return whole


def _problems(cases: list[Located], columns: Iterable[Column]) -> list[_Problem]:
    labels = {id(column.run): column.label for column in columns}
    problems: dict[object, _Problem] = {}
    for group in alike(cases):
        (run, case), ids = group[0], [each.id for _, each in group]
        checks = tuple((each.check, each.seen) for each in case.failed_checks)
        key = (*ids, account.heading(None, case), checks, account.gist_and_owner(case))
        problem = problems.setdefault(key, _Problem(run, case, ids))
        problem.places.append(labels.get(id(run), "the lab"))
    return sorted(
        problems.values(),
        key=lambda each: (_is_not_the_devices(each.case), WORST_FIRST.index(each.case.outcome)),
    )


def _is_not_the_devices(case: Case) -> bool:
    return case.is_not_the_devices if case.owner else "library" in case.tags


def _bars(columns: list[Column]) -> "dict[str, dict[str, Counter[Outcome]]]":
    """For each area, a bar for each run, or one for all where they are too many to read."""
    return {
        area: {column.label: count for column, count in zip(columns, counts)}
        if len(columns) <= _MOST_BARS
        else {"all runs": sum(counts, Counter())}
        for area, counts in outcomes_by_area(columns).items()
    }
