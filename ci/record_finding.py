"""Records in the shipped findings how the cases of a run show them.

    record_finding.py RESULTS
        For a run with --baseline: each case that the baseline puts down to a finding, but whose
        failed checks the finding does not list.
    record_finding.py RESULTS FINDING PATTERN... [--title TEXT --reason TEXT]
        Those cases' problems. With a title and a reason, FINDING may be new.

Afterwards, `verbs-conform baseline RESULTS --out ci/baselines/lab.toml` updates the baseline.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Optional, cast

import tomlkit
from generated_page import ROOT
from tomlkit.items import Table

sys.path.insert(0, str(ROOT / "runner"))
sys.path.insert(0, str(ROOT / "reports"))

from verbs_conform.baseline.writing import checks_array
from verbs_conform.catalogue.selection import matching
from verbs_conform.findings import DATA
from verbs_conform.findings.model import Finding, Findings, Signature
from verbs_conform.findings.reading import read_findings
from verbs_conform.store.folders import load_results
from verbs_conform.support.errors import CommandError, UsageError
from verbs_conform.support.toml_strings import quoted
from verbs_conform_reports.conclusion import every_case
from verbs_conform_reports.model import PROBLEMS, Case, Results, Run

_HEADER = "# The known bugs of {}. docs/findings.md describes the format.\n"


def cases_array(signatures: list[Signature]) -> str:
    lines = []
    for each in sorted(signatures, key=lambda signature: signature.case):
        members = [f"id = {quoted(each.case)}"]
        members += [f"outcome = {quoted(each.outcome.value)}"] if each.outcome else []
        members += [f"also = [{', '.join(map(quoted, each.also))}]"] if each.also else []
        members += [f"checks = {checks_array(each.symptoms, '  ')}"] if each.symptoms else []
        lines.append(f"  {{ {', '.join(members)} }},\n")
    return f"[\n{''.join(lines)}]"


def store(folder: Path, name: str, members: dict[str, object]) -> None:
    """Sets those members of the finding, and keeps the rest of its file as it is."""
    component = name.partition("-")[0]
    path = folder / f"{component}.toml"
    text = path.read_text("utf-8") if path.exists() else _HEADER.format(component)
    if name not in tomlkit.parse(text):
        # In its alphabetical place, so that two branches seldom add at the same line.
        head, *tables = text.split("\n[")
        text = "\n[".join([head, *sorted([*tables, f"{name}]\n"])])
    document = tomlkit.parse(text)
    cast(Table, document[name]).update(members)
    path.write_text(document.as_string(), "utf-8")


def with_signature(old: list[Signature], new: Signature, replacing: bool) -> list[Signature]:
    """Keeps the case's other signatures, which other kernels and providers may still show,
    unless the new one has the same values: then the checks were only reworded."""

    def values(signature: Signature) -> object:
        return signature.outcome, signature.also, sorted(seen for _, seen in signature.symptoms)

    kept = [e for e in old if e.case != new.case or not (replacing or values(e) == values(new))]
    return [*kept, new]


def problems_in(results: Results) -> Iterator[tuple[Case, Optional[Run]]]:
    return ((case, run) for run, case in every_case(results) if case.outcome in PROBLEMS)


def named_by_the_baseline(results: Results) -> Iterator[tuple[Case, list[str]]]:
    if not results.baseline:
        raise UsageError("the run had no --baseline, so name a finding and its cases")
    for case, _ in problems_in(results):
        if case.gate and case.gate.findings:
            yield case, case.gate.findings


def named_by_patterns(
    results: Results, finding: Finding, patterns: list[str]
) -> Iterator[tuple[Case, list[str]]]:
    cases = [
        case for case, run in problems_in(results) if not run or finding.may_be_at_an_end_of(run)
    ]
    ids = {case.id: case.id for case in cases}
    try:
        wanted = {name for pattern in patterns for name in matching(pattern, ids)}
    except UsageError as error:
        raise UsageError(f"of the problems that {finding.id} could explain, {error}") from None
    return ((case, [finding.id]) for case in cases if case.id in wanted)


def record(
    folder: Path, findings: Findings, shown: list[tuple[Case, list[str]]], replacing: bool
) -> None:
    changed: dict[str, list[Signature]] = {}
    replaced = set()
    for case, names in shown:
        if replacing or not any(e.matches(case) for e in findings.signatures(case.id, names)):
            name, *also = names
            old = changed.get(name, list(findings.named(name).signatures))
            new = replace(Signature.of(case), also=tuple(also))
            changed[name] = with_signature(old, new, replacing and (name, case.id) not in replaced)
            replaced.add((name, case.id))
            print(f"{name}: {case.id}: {'; '.join(': '.join(e) for e in sorted(new.symptoms))}")
    for name, signatures in changed.items():
        store(folder, name, {"cases": tomlkit.value(cases_array(signatures))})


def main(arguments: list[str], folder: Path = DATA) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, metavar="RESULTS")
    parser.add_argument("finding", nargs="?", metavar="FINDING", help="OWNER-WHAT-IS-WRONG")
    parser.add_argument("patterns", nargs="*", metavar="PATTERN")
    parser.add_argument("--title")
    parser.add_argument("--reason", help="the cause, with its function and file")
    parser.add_argument("--replace", action="store_true", help="drop the cases' earlier checks")
    flags = parser.parse_args(arguments)
    try:
        results = load_results(flags.results)
        if flags.finding:
            texts = {key: vars(flags)[key] for key in ("title", "reason") if vars(flags)[key]}
            if len(texts) < 2:
                read_findings(folder).named(flags.finding)
            store(folder, flags.finding, texts)
        findings = read_findings(folder)
        if flags.finding:
            shown = named_by_patterns(results, findings.named(flags.finding), flags.patterns)
        else:
            shown = named_by_the_baseline(results)
        record(folder, findings, list(shown), flags.replace)
    except CommandError as error:
        return error.report()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
