"""Writes docs/findings.md from the shipped findings, and from the baselines that show them."""

import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import tomlkit
from generated_page import ROOT, write_or_check

sys.path.insert(0, str(ROOT / "runner"))
sys.path.insert(0, str(ROOT / "reports"))

from verbs_conform.baseline.gate import Expectation
from verbs_conform.baseline.model import Baseline
from verbs_conform.baseline.reading import read_baseline
from verbs_conform.catalogue.suite import Entry, Suite, current_ids
from verbs_conform.config.settings import DEBUG_KERNEL
from verbs_conform.execution.judge import TEARDOWN
from verbs_conform.findings import Finding, Findings, shipped
from verbs_conform.lab import DEFAULT_KERNEL
from verbs_conform.support.errors import CommandError
from verbs_conform_reports.account import request_flags
from verbs_conform_reports.model import PROBLEMS, REQUESTER, WORST_FIRST, Outcome, Owner, Run
from verbs_conform_reports.text import counted

DEFAULT_RDMA_CORE = "44"
PINNED_KERNELS = ("6.1", "6.12", DEBUG_KERNEL)
TEMPLATE = Path(__file__).with_name("findings_page.md")
NOT_RUN = Path(__file__).with_name("not_run.toml")


class Setup(NamedTuple):
    provider: str
    transport: str
    kernel: str
    rdma_core: str


class Gap(NamedTuple):
    """Cases that have never run on some set-ups, which only inherit a wider section's entries."""

    limits: dict[str, str]
    prefixes: tuple[str, ...]
    tags: frozenset[str]

    def covers(self, setup: Setup, case: Entry) -> bool:
        return self.limits.items() <= setup._asdict().items() and (
            case["id"].startswith(self.prefixes) or not self.tags.isdisjoint(case["tags"])
        )


class Sighting(NamedTuple):
    setup: Setup
    case: Entry
    expected: Expectation
    across_two_guests: bool = False

    @property
    def outcome(self) -> Outcome:
        return min(self.expected.outcomes, key=WORST_FIRST.index)


def read_gaps(path: Path) -> list[Gap]:
    return [
        Gap(limits, tuple(table.get("cases", ())), frozenset(table.get("tags", ())))
        for table in tomlkit.parse(path.read_text("utf-8")).unwrap().get("gap", [])
        for limits in table["on"]
    ]


def was_run(setup: Setup, case: Entry, gaps: list[Gap]) -> bool:
    return not any(gap.covers(setup, case) for gap in gaps)


def setups_of(baseline: Baseline) -> list[Setup]:
    """The set-ups that the baseline's sections name. A section with no limits is the default."""
    setups = (
        Setup(section.provider, section.transport, *versions)
        for section in baseline.sections
        if "role" not in section.limits
        for versions in itertools.product(
            section.limits.get("kernel", [DEFAULT_KERNEL]),
            section.limits.get("rdma_core", [DEFAULT_RDMA_CORE]),
        )
    )
    return list(dict.fromkeys(setups))


def sightings_in(baseline: Baseline, cases: dict[str, Entry]) -> Iterator[tuple[str, Sighting]]:
    for setup in setups_of(baseline):
        run = Run("", 1, setup.transport, environment=setup._asdict())
        for case, expected in baseline.expectations(run).items():
            if not PROBLEMS.isdisjoint(expected.outcomes):
                for name in expected.findings:
                    yield name, Sighting(setup, cases[case], expected)
    for section in baseline.sections:
        if REQUESTER in section.limits.get("role", []) and len(section.limits) == 1:
            setup = Setup(section.provider, section.transport, DEFAULT_KERNEL, DEFAULT_RDMA_CORE)
            for case, expected in section.entries.items():
                sighting = Sighting(setup, cases[case], expected, across_two_guests=True)
                yield from ((name, sighting) for name in expected.findings)


def clearest(sightings: list[Sighting]) -> Sighting:
    """The gravest case that shows only this finding, every time, on the default lab."""
    return min(
        sightings,
        key=lambda each: (
            each.case is TEARDOWN,
            each.across_two_guests,
            each.setup.rdma_core != DEFAULT_RDMA_CORE,
            each.setup.kernel != DEFAULT_KERNEL,
            len(each.expected.outcomes),
            len(each.expected.findings),
            each.outcome is Outcome.ERROR,
            each.outcome is Outcome.WARN,
            each.case["id"],
        ),
    )


def flags(sighting: Sighting) -> list[str]:
    """What the finding needs beyond `--lab --finding ID`."""
    setup, words = sighting.setup, []
    if sighting.across_two_guests:
        words += ["--peer", "lab"]
    if setup.kernel != DEFAULT_KERNEL:
        words += ["--kernel", setup.kernel if setup.kernel in PINNED_KERNELS else "latest"]
    if setup.rdma_core != DEFAULT_RDMA_CORE:
        words += ["--rdma-core", f"RDMA-CORE-{setup.rdma_core}"]
    words += request_flags(sighting.case["tags"])
    if len(sighting.expected.outcomes) > 1:
        words += ["--repeat", "20"]
    return words


def described(setups: Iterable[Setup]) -> str:
    kernels: dict[str, set[str]] = defaultdict(set)
    for setup in setups:
        kernels[setup.rdma_core].add(setup.kernel)
    return "; ".join(
        f"Linux {', '.join(sorted(listed, key=version_order))} with rdma-core {rdma_core}"
        for rdma_core, listed in sorted(kernels.items())
    )


def version_order(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def releases(setups: Iterable[Setup]) -> set[tuple[str, str]]:
    return {(setup.kernel, setup.rdma_core) for setup in setups}


def versions(
    finding: Finding, sightings: list[Sighting], tried: list[Setup], gaps: list[Gap]
) -> str:
    """Says `all` only if the finding was seen with every kernel and rdma-core of the lab."""
    if not (sightings := [each for each in sightings if each.setup.kernel != DEBUG_KERNEL]):
        return ", ".join(filter(None, [finding.versions, "seen only with the debug kernel"]))
    seen = {each.setup for each in sightings}
    expected = [
        setup
        for setup in tried
        if not (finding.fixed_in and finding.fixed_in.reached_by(setup._asdict()))
        and (not finding.since or finding.since.reached_by(setup._asdict()))
    ]
    # The runs across two guests that the page counts use only the default versions.
    asked = {
        setup
        for setup in expected
        for each in sightings
        if (setup.provider, setup.transport) == (each.setup.provider, each.setup.transport)
        and not each.across_two_guests
        and was_run(setup, each.case, gaps)
    }
    untried = releases(expected) - releases(seen | asked)
    words = [finding.versions]
    if asked - seen or untried:
        words.append(f"seen with {described(seen)}")
    if untried and not asked - seen:
        words.append("others not tried")
    elif untried:
        others = (e for e in expected if (e.kernel, e.rdma_core) in untried)
        words.append(f"not tried with {described(others)}")
    return ", ".join(filter(None, words)) or "all"


def prose(text: str) -> str:
    return re.sub(r"[\\*<\[`]|(?<!\w)_", r"\\\g<0>", " ".join(text.split()))


def entry(
    finding: Finding, count: int, sightings: list[Sighting], tried: list[Setup], gaps: list[Gap]
) -> str:
    shown = clearest(sightings)
    case, needs = shown.case, " ".join(flags(shown))
    # A `must` whose source binds only another transport is judged as a `should`.
    level = "should" if shown.outcome is Outcome.WARN else case["level"]
    sources = "; ".join(dict.fromkeys(one["source"] for one in case["basis"] if one["source"]))
    providers = sorted({each.setup.provider for each in sightings})
    everywhere = finding.provider or set(providers) == {setup.provider for setup in tried}
    return (
        f"- **{prose(finding.title)}** (`{finding.id}`)\\\n"
        f"  `{shown.outcome.value}`{' at times' if len(shown.expected.outcomes) > 1 else ''}, "
        f"in {counted(count, 'case')}{'' if everywhere else ' on ' + ', '.join(providers)}"
        f"{f', with `{needs}`' if needs else ''}. "
        f"Versions: {versions(finding, sightings, tried, gaps)}. "
        f"Rule (`{level}`): {prose(case['requirement'])}"
        f"{f' ({prose(sources)})' if sources else ''}.\\\n"
        f"  Cause: {'withheld.' if finding.cause_withheld else prose(finding.reason)}\n"
    )


def mistakes(
    findings: Findings, sightings: dict[str, list[Sighting]], cases: dict[str, Entry]
) -> Iterator[str]:
    """Where the findings, the baselines and the catalogue disagree."""
    for name in sorted(sightings.keys() - findings.by_id.keys()):
        yield f"{name} is in a baseline, but is not shipped"
    for name, finding in findings.by_id.items():
        if name not in sightings:
            yield f"no baseline shows {name}"
        for case in findings.cases_of(name):
            if case not in cases:
                yield f"{name} lists {case}, which is no case's current id"
        for each in sightings.get(name, []):
            if not each.expected.variants:
                yield f"{name} lacks the checks of {each.case['id']}: run ci/record_finding.py"
            if not finding.may_be_in(each.setup._asdict()):
                yield f"{name} is not in {described([each.setup])}, but {each.case['id']} shows it"


def page_of(
    findings: Findings, paths: Iterable[Path], catalogue: list[Entry], gaps: list[Gap]
) -> str:
    cases = {case["id"]: case for case in (*catalogue, TEARDOWN)}
    sightings: dict[str, list[Sighting]] = defaultdict(list)
    tried: list[Setup] = []
    for path in paths:
        baseline = read_baseline(path, current_ids(catalogue))
        tried += [each for each in setups_of(baseline) if each.kernel != DEBUG_KERNEL]
        for name, sighting in sightings_in(baseline, cases):
            if was_run(sighting.setup, sighting.case, gaps):
                sightings[name].append(sighting)
    if found := list(dict.fromkeys(mistakes(findings, sightings, cases))):
        sys.exit("\n".join(found))

    by_component: dict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(findings.by_id.values(), key=lambda e: (e.owner is Owner.DEVICE, e.id)):
        by_component[finding.component].append(finding)
    grave = {Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT}
    rows, sections = [], []
    for component, listed in by_component.items():
        failing = sum(any(each.outcome in grave for each in sightings[one.id]) for one in listed)
        fixed = sum(one.fixed_in is not None for one in listed)
        owner = listed[0].owner.value
        rows.append(
            f"| [{component}](#{component}) | `{owner}` | {len(listed)} | {failing} | {fixed} |"
        )
        entries = (
            entry(one, len(findings.cases_of(one.id)), sightings[one.id], tried, gaps)
            for one in listed
        )
        sections.append(f"## {component}\n\n{''.join(entries)}")
    return TEMPLATE.read_text().format(
        tried=described(tried), rows="\n".join(rows), sections="\n".join(sections)
    )


def page_of_build(build: Path) -> str:
    try:
        catalogue = Suite(build / "lib/verbs-conform").catalogue()
        baselines = sorted((ROOT / "ci/baselines").glob("*.toml"))
        return page_of(shipped(), baselines, catalogue, read_gaps(NOT_RUN))
    except CommandError as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    write_or_check("docs/findings.md", page_of_build)
