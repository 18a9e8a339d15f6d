"""Groups the ports of many hosts by their outcomes, and says how the outliers differ."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Optional

from .model import Case, Results, Run
from .text import counted, some

_MOST_NAMED = 8
_MOST_DIFFERENCES = 5
_FACTS = {
    "firmware": "firmware",
    "driver": "driver",
    "part_id": "part",
    "kernel": "kernel",
    "rdma_core": "rdma-core",
    "mtu": "MTU",
    "gid_type": "GID type",
    "memlock": "memlock",
    "variables": "variables",
}


@dataclass
class Group:
    """Ports on which every case had the same outcome."""

    runs: list[Run]
    usual: Optional["Group"] = None
    """The largest group of the same transport and role, unless that is this one."""

    set_apart_by: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return some([run.name for run in self.runs], 1)

    def lines(self) -> Iterator[str]:
        first = self.runs[0]
        kind = " ".join(filter(None, (first.transport, first.role)))
        names = [f"{run.host}/{run.port_name}" for run in self.runs]
        odd = "ODD: " if self.usual else ""
        yield f"{odd}{counted(len(names), 'port')} ({kind}): {some(names, _MOST_NAMED)}"
        if self.usual:
            causes = "; ".join(self.set_apart_by) or "no version or setting that was recorded"
            yield f"  set apart by {causes}"
            yield from (f"  {line}" for line in self.differences[:_MOST_DIFFERENCES])
            if (hidden := len(self.differences) - _MOST_DIFFERENCES) > 0:
                yield f"  ... and {counted(hidden, 'more difference')}"


def groups_of(results: Results) -> list[Group]:
    """The groups, with each kind's largest first. Empty unless several hosts were tested."""
    if len({run.host for run in results.runs if run.environment.get("remote")}) < 2:
        return []
    kinds: dict[object, dict[object, Group]] = {}
    for run in results.runs:
        alike = kinds.setdefault((run.transport, run.role), {})
        alike.setdefault(tuple(map(_standing, run.cases)), Group([])).runs.append(run)
    groups = []
    for alike in kinds.values():
        usual, *odd = sorted(alike.values(), key=lambda group: -len(group.runs))
        usual_facts = _facts(usual)
        for group in odd:
            group.usual = usual
            group.set_apart_by = list(_distinctions(_facts(group), usual_facts))
            group.differences = list(_differences(group.runs[0], usual.runs[0]))
        groups += [usual, *odd]
    return groups


def in_brief(results: Results) -> tuple[Results, list[str]]:
    """The results with one run for each group of a fleet, and a label for each run."""
    groups = groups_of(results)
    if not groups:
        return results, [run.name for run in results.runs]
    return replace(results, runs=[each.runs[0] for each in groups]), [each.label for each in groups]


def _standing(case: Case) -> object:
    return case.id, case.outcome, case.gate and case.gate.verdict, bool(case.finding), case.harm


def _facts(group: Group) -> dict[str, set[str]]:
    facts: dict[str, set[str]] = {}
    for run in group.runs:
        environment = run.environment
        found = {title: environment.get(key) for key, title in _FACTS.items()}
        builds = environment.get("build_ids")
        if isinstance(builds, dict) and (build := builds.get(environment.get("driver"))):
            found["driver build"] = str(build)[:12]
        for title, value in found.items():
            facts.setdefault(title, set()).add("none" if value in (None, {}) else str(value))
    return facts


def _distinctions(odd: dict[str, set[str]], usual: dict[str, set[str]]) -> Iterator[str]:
    """The settings in which the outliers share no value with the majority: the likely causes."""
    for title, values in odd.items():
        if title in usual and values.isdisjoint(usual[title]):
            own, others = (some(sorted(each), 3, " or ") for each in (values, usual[title]))
            yield f"{title} {own} (the others: {others})"


def _differences(odd: Run, usual: Run) -> Iterator[str]:
    others = {case.id: case for case in usual.cases}
    for case in odd.cases:
        other = others.get(case.id)
        if other is None or _standing(other) != _standing(case):
            elsewhere = other.outcome.value if other else "left out"
            yield f"{case.id}: {case.outcome.value} (the others: {elsewhere})"
