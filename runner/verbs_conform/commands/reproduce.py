"""`verbs-conform reproduce`"""

import contextlib
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Callable, Optional

from verbs_conform_reports.conclusion import ExitCode

from ..catalogue.suite import Suite
from ..config.flags import borrow_flags
from ..config.settings import CaseSettings, Placement, from_flags
from ..findings import Finding, shipped
from ..reproduction.mail import reason_for_privacy
from ..reproduction.session import Bug, Reproduction, reproduced
from ..store.folders import make_folder, write_files, writing_in
from ..support.errors import UsageError
from ..support.messages import say
from ..support.signals import signals_as_interrupts

_BORROWED = (
    "--lab --kernel --module --module-source --lab-cpus --rdma-core --device --gid-index --address "
    "--seed --timeout-scale --scripted-peer --multicast-group --unreachable-address --interpose "
    "--allow-oops --tag"
)
_OWN_HELP = {
    "--device": "the port that has the bug (default: the only one, or the lab's that has it)",
    "--tag": "`disruptive` lets a case with that tag run outside the lab too",
}


def add_bug_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bug", metavar="CASE|FINDING", help="the id of a case or of a finding")
    borrow_flags(parser.add_argument_group("the device").add_argument, _BORROWED, _OWN_HELP)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "exit codes:\n  0   the program was written, and it shows the bug\n"
        "  1   the case fails, but no program could be made\n  4   wrong usage\n"
        "  5   the bug does not show on this device\n  69  no such device"
    )
    add_bug_arguments(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: a new dated folder under results/"
    )


def named_bug(flags: Namespace) -> Bug:
    """As in a run, a case that exhausts or changes this host needs to be asked for."""
    bug = Bug.named(flags.bug, Suite.locate().catalogue())
    if not (flags.lab or "disruptive" in (flags.tags or ())):
        bug.entries = [each for each in bug.entries if "disruptive" not in each["tags"]]
    if not bug.entries:
        raise UsageError(
            f"{flags.bug} may exhaust or change this host. Use --lab, or add --tag disruptive"
        )
    return bug


@contextlib.contextmanager
def reproduction_of(
    flags: Namespace, bug: Bug, say: Callable[[str], None]
) -> Iterator[Reproduction]:
    placement, settings = from_flags(Placement, flags), from_flags(CaseSettings, flags)
    making = reproduced(bug, Suite.locate(), placement, settings, bool(flags.allow_oops), say)
    with signals_as_interrupts(), making as result:
        yield result


def finding_of(bug: Bug, result: Reproduction) -> Optional[Finding]:
    shown = result.case.finding if result.case else []
    return bug.finding or (shipped().named(shown[0].id) if shown else None)


def main(flags: Namespace) -> int:
    bug = named_bug(flags)
    for name in (bug.name, f"{bug.name}.c") if flags.out else ():
        if (flags.out / name).exists():
            raise UsageError(f"{flags.out} holds {name} already; give --out another folder")
    with reproduction_of(flags, bug, say) as result:
        if not (result.case and result.run):
            say(f"There is nothing to reproduce: {'; '.join(result.reasons)}.")
            return ExitCode.NOTHING_JUDGED
        say(f"{result.case.id} on {result.run.name}: {result.case.message}")
        if not (reproducer := result.reproducer):
            say(f"No reproducer could be made, because {result.reasons[0]}.")
            say("--trace shows the case's calls.")
            return ExitCode.RED
        program = make_folder(flags.out) / bug.name
        write_files(program.parent, {f"{bug.name}.c": reproducer.source.encode()})
        with writing_in(program.parent):
            shutil.copy(reproducer.program, program)
    say(
        f"Wrote {program}.c, of {reproducer.lines} lines. Compiled and run, it {reproducer.ending}."
    )
    words = [
        str(program) if program.is_absolute() or len(program.parts) > 1 else f"./{program}",
        result.run.device,
    ]
    words += [str(result.run.port)] * (result.run.port != 1)
    say(f"To run it again{', in `verbs-conform lab`' * bool(flags.lab)}: {shlex.join(words)}")
    if reason := reason_for_privacy(result.case, finding_of(bug, result)):
        say(f"Do not publish it: {reason}. `verbs-conform bug-report` says where to send it.")
    return ExitCode.GREEN
