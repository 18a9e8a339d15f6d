#!/usr/bin/env python3
"""One step of `git bisect run`: builds, runs verbs-conform, and says good, bad or untestable."""

import argparse
import subprocess
import sys
import tempfile
import traceback
from enum import IntEnum
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "reports"))

from verbs_conform_reports.conclusion import ExitCode, every_case, is_red
from verbs_conform_reports.files import RESULTS_FILE, read_results
from verbs_conform_reports.model import Case, Outcome, Results, Status
from verbs_conform_reports.text import one_line

PROGRAM = Path(__file__).resolve().parent.parent / "build/bin/verbs-conform"
_ENDED_WITH_RESULTS = (ExitCode.GREEN, ExitCode.RED, ExitCode.INCOMPLETE, ExitCode.NOTHING_JUDGED)


class Step(IntEnum):
    GOOD = 0
    BAD = 1
    UNTESTABLE = 125
    STOP = 255


def judge(exit_code: int, folder: Path) -> Step:
    if exit_code == ExitCode.UNAVAILABLE:
        return Step.UNTESTABLE
    if exit_code in _ENDED_WITH_RESULTS and (folder / RESULTS_FILE).exists():
        return _judge_results(read_results(folder / RESULTS_FILE))
    return Step.STOP


def _judge_results(results: Results) -> Step:
    if results.status is Status.INTERRUPTED:
        return Step.STOP
    red = {case.outcome for _, case in every_case(results) if is_red(case, results.policy)}
    if red - {Outcome.PASS, Outcome.SKIP, Outcome.ERROR, Outcome.NOTRUN}:
        return Step.BAD
    cases = [case for run in results.runs for case in run.cases]
    if red & {Outcome.ERROR, Outcome.NOTRUN} or results.status is not Status.COMPLETE or not cases:
        return Step.UNTESTABLE
    if results.missed_ports:
        return Step.UNTESTABLE  # The port that is down may be the one with the regression.
    if Outcome.SKIP in red:
        return Step.BAD
    return Step.GOOD if results.baseline else _judge_without_baseline(cases, results)


def _judge_without_baseline(cases: list[Case], results: Results) -> Step:
    """A `warn`, `unsupported` or `skip` is not red, but it may be the regression."""
    others = [case for case in cases if case.outcome is not Outcome.PASS]
    if not others:
        return Step.GOOD
    named = len(results.runs) == 1 and any(c.id in results.selection.patterns for c in others)
    if named or len(others) == len(cases):
        return Step.BAD
    print(
        f"bisect_step: {one_line(others[0].id)} is {others[0].outcome.value}, and may have been so "
        "at the good commit too. Name the cases that regressed by their full ids, with --device, "
        "or give a --baseline made from the good commit's results.",
        file=sys.stderr,
    )
    return Step.STOP


def step() -> Step:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other arguments go to verbs-conform.", allow_abbrev=False
    )
    parser.add_argument("--build", metavar="COMMAND", help="a shell command that builds the commit")
    parser.add_argument("--program", default=PROGRAM, help="default: %(default)s")
    try:
        flags, arguments = parser.parse_known_args()
    except SystemExit as leaving:
        if leaving.code:
            return Step.STOP
        raise
    if flags.build and subprocess.call(flags.build, shell=True):
        return Step.UNTESTABLE
    folder = Path(tempfile.mkdtemp(prefix="verbs-conform-bisect-"))
    return judge(subprocess.call([flags.program, *arguments, "--out", folder]), folder)


def main() -> int:
    # Python's own exit codes, 1 and 2, would mean "bad" to git.
    try:
        result = step()
    except (Exception, KeyboardInterrupt):
        traceback.print_exc(limit=0)
        result = Step.STOP
    print(f"bisect_step: {result.name.lower()}", file=sys.stderr)
    return result


if __name__ == "__main__":
    sys.exit(main())
