"""What --gdb, --wrap, --dyndbg and --pcap add to the running of a case."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Optional

from verbs_conform_reports.model import Case, Outcome
from verbs_conform_reports.text import counted

from ..agent.attachment import Attachment
from ..agent.client import NO_DEADLINE, Agent, Reply
from ..agent.terminal import output_only, own_streams
from ..backends.base import Backend
from ..config.settings import Debugging
from ..inventory.ports import PortUnderTest
from ..support.errors import Unavailable, UsageError
from .debugger import gdb_command
from .jobs import Job
from .judge import Result
from .kernel_log import find_reports

_JOBS_NAMED = 5
# As in the harness's server_wire.h.
_TRIALS = "trials"
_NO_PACKET = (
    "--pcap saw no packet. The case sent none, or the device does not show its packets to the "
    "kernel: hardware does not, nor does rxe between two QPs of one device"
)


def check_instruments(debugging: Debugging, jobs: Sequence[Job]) -> None:
    """Refuses, before any case runs, what the flags cannot do."""
    if debugging.gdb and len(jobs) > 1:
        names = [f"{job.entry['id']} on {job.port.name} {job.port.role or ''}" for job in jobs]
        raise UsageError(
            f"--gdb takes one case on one port, but this is {counted(len(jobs), 'case')}. Give a "
            "whole id, --device and, with a peer, --role. The first are:\n  "
            + "\n  ".join(name.strip() for name in names[:_JOBS_NAMED])
        )
    for port in {job.port.name: job.port for job in jobs}.values():
        if debugging.dyndbg is not None and (port.host.uid != 0 or not port.host.kernel_log):
            raise Unavailable(f"--dyndbg needs root on {port.host.name}, and its kernel's log")
        if debugging.pcap and port.host.uid != 0:
            raise Unavailable(f"--pcap needs root on {port.host.name}")
        program = "gdb" if debugging.gdb else "".join(debugging.wrap[:1])
        if program and not port.remote and not shutil.which(program):
            raise Unavailable(f"there is no program {program!r} on this host")


def account_of(debugging: Debugging, case: Case, folder: Path) -> Iterator[str]:
    """What the flags were asked to show, for a case that passed too."""
    lines = list(case.kernel_log or []) if debugging.dyndbg is not None else []
    lines += [f"packets: {folder / case.capture}"] if debugging.pcap and case.capture else []
    yield from (f"  {line}" for line in lines + case.notices)


class Instruments:
    """With none of the flags, each method adds nothing."""

    def __init__(self, debugging: Debugging, backend: Backend, suite_folder: Path) -> None:
        self._debugging = debugging
        self._backend = backend
        self._suite_folder = suite_folder
        self._reported_in_trials: list[str] = []

    def prepare(self, agent: Agent, job: Job, arguments: list[str]) -> dict[str, object]:
        """The further members of the request to the tested end's agent."""
        if not self._applies_to(job):
            return {}
        self._make_trials(agent, job, arguments)
        members: dict[str, object] = {}
        if (query := self._debugging.dyndbg) is not None:
            members["dynamic_debug"] = [query] if query else _all_messages_of(job.port)
        if self._debugging.pcap:
            ports = [job.port, *filter(None, [job.port.peer])]
            addresses = [each for port in ports for each in port.port.addresses]
            members["capture"] = {
                "interface": job.port.port.netdev or "lo",
                "tcp_addresses": addresses if job.port.port.transport == "iwarp" else [],
            }
        return members

    def run(self, agent: Agent, job: Job, arguments: list[str]) -> Reply:
        """Runs a case that has both its ends on one host."""
        if not self._applies_to(job):
            return agent.run(job.entry, arguments, job.variables)
        if other := self._far_device(job):
            arguments = [*arguments, "--peer-device", other]
        members = self.prepare(agent, job, arguments)
        entry = job.entry.copy()
        if self._debugging.gdb:
            entry["deadline"] = NO_DEADLINE
        if self._debugging.is_attached:
            with self._streams() as attachment:
                members.update(attachment.members(), wrapper=self._wrapper(job))
                request = agent.request_to_run(entry, arguments, job.variables, **members)
                reply = attachment.converse(agent, request)
        else:
            reply = agent.ask(agent.request_to_run(entry, arguments, job.variables, **members))
        if earlier := self._reported_in_trials:
            reply["kernel_log"], self._reported_in_trials = earlier + reply["kernel_log"], []
        return reply

    def complete(self, job: Job, reply: Reply, result: Result) -> None:
        """`reply` is that of the tested end."""
        case = result.case
        if not self._applies_to(job) or case.outcome in (Outcome.UNSUPPORTED, Outcome.SKIP):
            return
        if self._debugging.dyndbg is not None:
            case.kernel_log = reply["kernel_log"]  # On a host, the judge keeps only a few lines.
            if not case.kernel_log:
                case.notices.append("--dyndbg: the case reached none of the chosen messages")
        if self._debugging.pcap:
            result.keep_pcap = True
            if other := self._far_device(job):
                case.notices.append(f"--pcap put the far end on {other}, to send over the link")
            if not result.pcap:
                case.notices.append(_NO_PACKET)
            if reply.get("pcap_truncated"):
                case.notices.append("--pcap: there were more packets than the capture can hold")

    def _applies_to(self, job: Job) -> bool:
        """Not to the runs that only tell which end is at fault."""
        return self._debugging.is_on and not job.alone_at

    def _make_trials(self, agent: Agent, job: Job, arguments: list[str]) -> None:
        """The harness's trials would drown out the case's own calls, messages and packets, so they
        are made beforehand. If the agent has their results already, this does nothing."""
        trials = job.entry.copy()
        trials["id"] = _TRIALS
        reply = agent.run(trials, arguments, job.variables)
        if find_reports(reply["kernel_log"] or []):
            self._reported_in_trials = reply["kernel_log"]

    def _far_device(self, job: Job) -> Optional[str]:
        """Where the far end must go, if its packets would otherwise not leave the driver."""
        if not self._debugging.pcap or job.port.peer or not job.entry["far_end"]:
            return None
        return self._backend.device_across_the_link(job.port.device.name)

    def _streams(self) -> contextlib.AbstractContextManager[Attachment]:
        return own_streams() if self._debugging.gdb else contextlib.nullcontext(output_only())

    def _wrapper(self, job: Job) -> list[str]:
        debugging = self._debugging
        program, *rest = gdb_command(job, self._suite_folder) if debugging.gdb else debugging.wrap
        terminal = [f"TERM={os.environ['TERM']}"] if "TERM" in os.environ else []
        if self._backend.host:
            return ["env", *terminal, program, *rest]
        # A guest starts in a folder and with a PATH of its own.
        return ["env", f"--chdir={Path.cwd()}", *terminal, shutil.which(program) or program, *rest]


def _all_messages_of(port: PortUnderTest) -> list[str]:
    """A driver that was built outside the kernel's tree is known only by its module's name."""
    name = port.device.provider
    modules = [f"module {each}" for each in (name, f"rdma_{name}", f"{name}_ib")] if name else []
    return ["file *drivers/infiniband/*", *modules]
