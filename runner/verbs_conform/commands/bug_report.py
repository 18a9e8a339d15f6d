"""`verbs-conform bug-report`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from verbs_conform_reports.conclusion import ExitCode

from ..reproduction.mail import advice, mail
from ..store.folders import write_files
from ..support.errors import UsageError
from ..support.messages import say_on_stderr
from .reproduce import add_bug_arguments, finding_of, named_bug, reproduction_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "It sends nothing.\n\nexit codes:\n  0   the mail was written\n  4   wrong usage\n"
        "  5   the bug does not show on this device\n  69  no such device"
    )
    add_bug_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: the standard output")


def main(flags: Namespace) -> int:
    bug = named_bug(flags)
    if flags.out and flags.out.exists():
        raise UsageError(f"{flags.out} exists; give --out another file")
    if flags.out and not flags.out.parent.is_dir():
        raise UsageError(f"there is no folder {flags.out.parent}")
    with reproduction_of(flags, bug, say_on_stderr) as result:
        case, run, finding = result.case, result.run, finding_of(bug, result)
    if not (case and run):
        say_on_stderr(f"There is nothing to report: {'; '.join(result.reasons)}.")
        return ExitCode.NOTHING_JUDGED
    text = mail(case, run, finding, result.reproducer, next(iter(result.reasons), ""))
    if flags.out:
        write_files(flags.out.parent, {flags.out.name: text.encode(errors="replace")})
    else:
        print(text, flush=True)
    print(advice(case, run, finding), file=sys.stderr)
    return ExitCode.GREEN
