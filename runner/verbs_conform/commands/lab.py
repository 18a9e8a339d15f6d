"""`verbs-conform lab`"""

import contextlib
import os
import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from ..agent.attachment import Attachment
from ..agent.terminal import own_streams
from ..catalogue.suite import Suite
from ..config.flags import borrow_flags
from ..config.settings import Placement, from_flags
from ..execution.kernel_log import find_reports
from ..execution.pool import open_workers
from ..support.errors import UsageError
from ..support.messages import say_on_stderr
from ..support.signals import signals_as_interrupts

_SHELL = ["/bin/bash", "--noprofile", "--norc"]
_PROMPT = r"lab:\w\$ "
_SYSTEM_PATH = ["/usr/sbin", "/usr/bin", "/sbin", "/bin"]
_PASSED_ON = ("TERM", "COLORTERM", "LANG")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [-- COMMAND [ARGUMENT ...]]"
    parser.epilog = (
        "The guest sees this host's files read-only, and can write to $TMPDIR.\n"
        "To leave a guest that has frozen, press Ctrl-] three times.\n\n"
        "exit codes: the command's, or 69 if the guest did not boot or died"
    )
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="default: a shell")
    own_help = {
        "--device": "put this device in the guest; repeat for several (default: rxe0 and siw0)",
        "--lab-cpus": "the guest's CPUs (default: 1)",
    }
    names = "--device --kernel --module --module-source --lab-cpus --rdma-core"
    borrow_flags(parser.add_argument, names, own_help)
    parser.set_defaults(lab=True, takes_a_command=True)


def main(flags: Namespace) -> int:
    placement = from_flags(Placement, flags)
    try:
        folder = Path.cwd()
    except FileNotFoundError:
        raise UsageError("the current folder has been deleted") from None
    variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    variables["PATH"] = os.pathsep.join(dict.fromkeys([*os.get_exec_path(), *_SYSTEM_PATH]))
    if not flags.command:
        variables["PS1"] = _PROMPT
    with (
        signals_as_interrupts(),
        open_workers(Suite.locate(), placement, say=say_on_stderr) as workers,
    ):
        worker = workers.only_worker()
        worker.start()
        with own_streams() as attachment, _passing_ctrl_c_on(attachment):
            finished = worker.shell(folder).attach(flags.command or _SHELL, attachment, variables)
    for report in find_reports(finished.kernel_log)[:1]:
        say_on_stderr(f"The guest's kernel reported a fault: {report.lines[0]}")
        for frame in finished.kernel_backtrace:
            say_on_stderr(f"  {frame}")
    assert finished.status is not None
    return finished.status


@contextlib.contextmanager
def _passing_ctrl_c_on(attachment: Attachment) -> Iterator[None]:
    """The first SIGINT is for the command, and a second one ends the guest."""

    def pass_on(*_: object) -> None:
        attachment.signals.append(signal.SIGINT)
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, pass_on)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
