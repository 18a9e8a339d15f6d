"""Sorts results into the groups that the summary and the HTML page both show."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Optional

from . import account
from .case_ids import requirement_of
from .conclusion import every_case, is_red
from .model import PROBLEMS, WORST_FIRST, Case, Finding, Outcome, Results, Run, Verdict
from .text import counted, some

Located = tuple[Optional[Run], Case]
NO_REASON = "(the baseline gives no reason)"


@dataclass
class KnownProblem:
    """A finding, or a reason that entries give themselves, with the cases that show it."""

    name: str
    finding: Finding
    cases: list[Located] = field(default_factory=list)

    def extent(self) -> str:
        places = Counter(run.name if run else "the lab" for run, _ in self.cases)
        return ", ".join(f"{counted(n, 'case')} on {place}" for place, n in places.items())


@dataclass
class Digest:
    red: list[Located] = field(default_factory=list)
    tolerated: list[Located] = field(default_factory=list)
    known: list[KnownProblem] = field(default_factory=list)
    skips: "Counter[str]" = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)


def digest(results: Results) -> Digest:
    groups = Digest(notices=_run_notices(results))
    known: dict[tuple[str, str], KnownProblem] = {}
    for run, case in every_case(results):
        if case.outcome is Outcome.NOTRUN:
            pass  # Counted in the table; thousands of them would bury what did happen.
        elif is_red(case, results.policy):
            groups.red.append((run, case))
        elif case.gate and case.gate.verdict is Verdict.KNOWN:
            for name, finding in _explanations(results, case):
                problem = known.setdefault((name, finding.title), KnownProblem(name, finding))
                problem.cases.append((run, case))
        elif case.outcome in PROBLEMS:
            groups.tolerated.append((run, case))
        if case.outcome is Outcome.SKIP:
            groups.skips[case.message] += 1
        place = f"{run.name} {case.id}" if run else case.id
        groups.notices += [f"{place}: {notice}" for notice in _case_notices(results, case)]
    groups.known = sorted(known.values(), key=lambda problem: problem.name)
    for cases in (groups.red, groups.tolerated):
        cases.sort(key=lambda located: WORST_FIRST.index(located[1].outcome))
    return groups


def alike(cases: list[Located]) -> list[list[Located]]:
    """Gathers the parameters of one case that went wrong in the same way on one port."""
    groups: dict[object, list[Located]] = {}
    for run, case in cases:
        checks = tuple((each.check, each.seen) for each in case.failed_checks)
        differences = tuple(case.gate.differences) if case.gate else ()
        what = (case.outcome, checks or case.message, case.signal, differences)
        key = (id(run), requirement_of(case.id), *account.labels(case), what)
        groups.setdefault(key, []).append((run, case))
    return list(groups.values())


def peer_lines(results: Results) -> list[str]:
    """Names the other end of each port that has one."""
    lines = []
    for run in (each for each in results.runs if each.peer):
        fact = run.peer_environment.get
        lines.append(
            f"{run.host}/{run.port_name} with {run.peer}: {fact('provider')}, "
            f"Linux {fact('kernel')}, rdma-core {fact('rdma_core')}"
        )
    return list(dict.fromkeys(lines))


def _explanations(results: Results, case: Case) -> list[tuple[str, Finding]]:
    assert case.gate
    findings = results.baseline.findings if results.baseline else {}
    named = [(name, findings.get(name, Finding(name))) for name in case.gate.findings]
    return named or [("", Finding(case.gate.reason or NO_REASON))]


def _case_notices(results: Results, case: Case) -> list[str]:
    notices = list(case.notices)
    if case.gate:
        notices += case.gate.changed_observations
        if case.gate.verdict is Verdict.FIXED and not is_red(case, results.policy):
            notices.append("fixed: it passes now, so update the baseline")
    return notices


def _run_notices(results: Results) -> list[str]:
    notices = list(results.notices)
    if shard := results.selection.shard:
        notices.append(f"This is only shard {shard.index}/{shard.count}; `merge` joins them.")
    if blind := [run.name for run in results.runs if run.environment.get("kernel_log") is False]:
        notices.append(
            f"The kernel log was unreadable, so kernel warnings went unseen on {some(blind, 8)}. "
            "Run as root, or set the sysctl kernel.dmesg_restrict to 0."
        )
    cases = [case for _, case in every_case(results)]
    gates = [case.gate for case in cases if case.gate]
    if new := sum(gate.verdict in (Verdict.NEW, Verdict.NEW_FAILURE) for gate in gates):
        notices.append(f"New, not in the baseline: {counted(new, 'case')}.")
    known = [gate for gate in gates if gate.verdict is Verdict.KNOWN]
    if unexplained := sum(not (gate.findings or gate.reason) for gate in known):
        notices.append(f"The baseline gives no reason for {counted(unexplained, 'known problem')}.")
    if provisional := sum(case.provisional for case in cases):
        notices.append(
            f"Provisional, so left out of the exit code: {counted(provisional, 'case')}."
        )
    return notices
