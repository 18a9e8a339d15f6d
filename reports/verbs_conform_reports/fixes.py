"""Which of a baseline's findings a run no longer shows, and how to update the baseline."""

import shlex
from collections import Counter
from collections.abc import Iterator

from .account import rerun_words
from .conclusion import every_case, is_red
from .model import Outcome, Results, Run, Verdict
from .text import counted


def fix_lines(results: Results) -> list[str]:
    return [
        line + (f" on {run.name}" if len(results.runs) > 1 else "")
        for run in results.runs
        for line in _fixes_on(run)
    ]


def update_command(results: Results, folder: str = "RESULTS") -> str:
    """The command that updates the baseline, or "" if no case differs from it."""
    differs = any(
        case.gate and (case.gate.verdict is Verdict.FIXED or is_red(case, results.policy))
        for _, case in every_case(results)
    )
    if not (results.baseline and differs) or any(run.interposed for run in results.runs):
        return ""
    program = rerun_words(results.runs[0])[0] if results.runs else "verbs-conform"
    return shlex.join([program, "baseline", folder, "--out", results.baseline.file])


def _fixes_on(run: Run) -> Iterator[str]:
    verdicts: dict[str, Counter[Verdict]] = {}
    sizes: dict[str, int] = {}
    for case in run.cases:
        # A flaky case that passes shows no fix.
        if case.gate and len(case.gate.expected) == 1 and case.outcome is not Outcome.NOTRUN:
            sizes.update(case.gate.finding_sizes)
            for name in case.gate.findings:
                verdicts.setdefault(name, Counter())[case.gate.verdict] += 1
    for name, counts in sorted(verdicts.items()):
        fixed, ran = counts[Verdict.FIXED], sum(counts.values())
        size = max(ran, sizes.get(name, 0))
        rest = {
            "as before": counts[Verdict.KNOWN] + counts[Verdict.EXPECTED],
            "changed": counts[Verdict.CHANGED],
            "not run": size - ran,
        }
        extent = f"{fixed} of {counted(size, 'case')}"
        extent += "".join(f", {number} {how}" for how, number in rest.items() if number)
        if fixed:
            yield f"{'FIXED' if fixed == ran else 'PARTLY FIXED'} {name} ({extent})"
