"""A worker runs one case at a time, so that a kernel report has only one possible cause."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Callable, Optional

from verbs_conform_reports.codec import FormatError
from verbs_conform_reports.model import RESPONDER, STRAY_REPORT_ID, Case, End, Harm, Outcome

from ..agent.backtrace import with_readable_backtrace
from ..agent.client import AgentLost, Reply, RequestRefused
from ..agent.relay import run_linked
from ..agent.survey import Survey
from ..backends.base import Backend
from ..catalogue.suite import Entry
from ..config.settings import CaseSettings, Debugging
from ..inventory.ports import PortUnderTest
from ..store.attempts import combined_teardown
from ..support.errors import Unavailable
from ..support.taints import new_taints
from .connection import Connection
from .instruments import Instruments
from .jobs import Job
from .judge import TEARDOWN, Result, bare_result, judge_loss, judge_reply, judge_teardown
from .judge_pair import Answer, judge_pair, judge_two_ports
from .kernel_frames import kernel_backtrace
from .shell import Shell

# The near end judges the case, so it must be the first to give up.
_EXTRA_SECONDS_FOR_THE_FAR_END = 3.0


class Worker:
    """Has one agent, and a second one if the peer is on a host of its own.

    One thread at a time uses a worker, but any thread may call abort().
    """

    def __init__(
        self,
        number: int,
        backend: Backend,
        peer: Optional[Backend],
        settings: CaseSettings,
        suite_folder: Path,
        logs: Path,
        say: Callable[[str], None],
        debugging: Debugging,
    ) -> None:
        kind = "guest" if backend.disposable else "agent"
        name = "-".join(filter(None, (kind, backend.host, str(number))))
        scale = settings.timeout_scale
        self.settings = settings
        self.suite_folder = suite_folder
        self._instruments = Instruments(debugging, backend, suite_folder)
        self._tested = Connection(backend, logs / name, scale, say)
        self._peer = Connection(peer, logs / f"peer-{number}", scale, say) if peer else None
        self._connections = [self._tested, *filter(None, [self._peer])]
        self.is_disposable = backend.disposable
        self._parallel = False
        self._used = False
        self._kernel_is_damaged = False

    @property
    def host_is_unfit(self) -> Optional[str]:
        """Says what happened, if no more cases may run on this worker's hosts."""
        if any(each.is_stuck for each in self._connections):
            return "a process could not be killed"
        return "the kernel was damaged" if self._kernel_is_damaged else None

    def start(self, port: Optional[PortUnderTest] = None) -> None:
        """Starts the machines that are not up. `port` is the one that is about to be used."""
        self._tested.check_not_aborted()
        if all(each.is_up for each in self._connections):
            return
        no_cable = contextlib.nullcontext((None,))
        with self._tested.backend.cable() if self._peer else no_cable as plugs:
            for each, its_port, plug in zip(self._connections, (port, port and port.peer), plugs):
                if not each.is_up:
                    each.start(its_port, self._parallel, plug)

    def stop(self) -> None:
        self._used = False
        for each in self._connections:
            each.stop()

    def abort(self) -> None:
        for each in self._connections:
            each.abort()

    def survey(self, probed: Sequence[str] = ()) -> tuple[Survey, Optional[Survey]]:
        """Surveys the tested host, and the peer's own host if it has one."""
        self.start()
        return self._tested.survey(probed), self._peer.survey() if self._peer else None

    def shell(self, folder: Optional[Path] = None) -> Shell:
        """Runs other programs than cases at the tested end, in `folder` if one is given."""
        return Shell(self._tested, self.start, folder)

    def skip_ordinary_log(self) -> None:
        self._tested.skip_ordinary_log()

    def is_ready_for(self, job: Job) -> bool:
        return all(each.is_up for each in self._connections) and self._has_cpus_for(job)

    def match_cpu_count(self, job: Job) -> Optional[Case]:
        """Stops a guest with the wrong number of CPUs for this job, and returns its teardown."""
        if self._has_cpus_for(job):
            return None
        teardown = self.tear_down()
        self.stop()
        self._parallel = job.is_parallel
        return teardown

    def run(self, job: Job) -> Result:
        result = self._attempt(job)
        if not job.alone_at and self._only_the_connection_was_lost(job, result):
            result = self._attempt(job)
            if self._only_the_connection_was_lost(job, result):
                why = "The connection to the agent was lost twice, while its host stayed up"
                return bare_result(job.entry, Outcome.ERROR, why)
            result.case.notices.append("it ran twice, because the connection to the agent was lost")
        if self.settings.trace and self.is_disposable and result.case.console_log:
            # The trace died with the guest. The console is slow, but it is kept.
            variables = {**job.variables, "VERBS_CONFORM_TRACE_CONSOLE": "/dev/console"}
            result.trace = self._attempt(job._replace(variables=variables)).trace
        return result

    def check_kernel(self, port: PortUnderTest) -> Case:
        """Judges what the kernel has reported since this worker's last case."""
        reply: Reply = {}
        if self._tested.is_up:
            with contextlib.suppress(AgentLost, RequestRefused):  # The next case will notice.
                reply = self._tested.with_last_taint(self._tested.agent.health())
        entry = TEARDOWN.copy()
        entry["id"] = STRAY_REPORT_ID
        return judge_reply(entry, {**reply, "outcome": "pass"}, port).case

    def tear_down(self) -> Optional[Case]:
        """Tears down a guest that has run a case, and judges the result. Otherwise returns None."""
        if not (self.is_disposable and self._used):
            return None
        teardown = self._tear_down(self._tested)
        if self._peer and self._peer.is_up:
            return combined_teardown(teardown, self._tear_down(self._peer))
        return teardown

    def _attempt(self, job: Job) -> Result:
        self.match_cpu_count(job)
        self.start(job.port)
        self._used = True
        run = self._run_on_two_hosts if self._peer and job.crosses else self._run_on_one_host
        result = self._guarded(self._connection_for(job), job.entry, lambda: run(job))
        if result.spoiled and self.is_disposable:
            self.stop()
        self._kernel_is_damaged |= result.spoiled and not self.is_disposable
        return result

    def _only_the_connection_was_lost(self, job: Job, result: Result) -> bool:
        """Reconnects after a loss. A host that did not reboot, and has no new taint, is sound."""
        case, tested = result.case, self._tested
        if self.is_disposable or (case.harm, case.outcome) != (Harm.HOST_LOST, Outcome.CRASH):
            return False
        boot_id, taint = tested.boot_id or job.port.host.boot_id, tested.taint
        try:
            self.start(job.port)
            tested.survey()
        except Unavailable:
            return False
        if boot_id is None or boot_id != tested.boot_id:
            return False
        if taints := new_taints(taint, tested.taint):
            case.message = f"The agent was lost, and the kernel gained the taint {taints[0]}"
            case.harm, result.spoiled, self._kernel_is_damaged = Harm.TAINT, True, True
        return not taints

    def _has_cpus_for(self, job: Job) -> bool:
        return not self.is_disposable or job.is_parallel == self._parallel

    def _tear_down(self, connection: Connection) -> Case:
        def request() -> Result:
            return judge_teardown(connection.agent.teardown(TEARDOWN["deadline"]))

        return self._guarded(connection, TEARDOWN, request).case

    def _connection_for(self, job: Job) -> Connection:
        return self._peer if self._peer and job.alone_at is End.PEER else self._tested

    def _arguments(self, connection: Connection, port: PortUnderTest, job: Job) -> list[str]:
        settings = self.settings
        if job.alone_at:  # As between two ports: on new objects, and in two processes.
            settings = replace(settings, history="fresh", peer_in="child")
        of_the_machine = connection.machine.scenario_args(port.device.name)
        return [*port.flags(), *settings.flags(), *of_the_machine]

    def _run_on_one_host(self, job: Job) -> Result:
        near, far = job.ends()
        connection, judged = self._connection_for(job), near if job.alone_at else job.port
        arguments = self._arguments(connection, near, job) + (far.flags("--peer-") if far else [])
        reply = self._instruments.run(connection.agent, job, arguments)
        reply = self._completed(connection, job, reply)
        result = judge_reply(job.entry, reply, None if self.is_disposable else judged)
        if far:
            judge_two_ports(job, result, reply)
        self._check_for_strays(connection, reply, result)
        self._instruments.complete(job, reply, result)
        return result

    def _run_on_two_hosts(self, job: Job) -> Result:
        near_port, far_port = job.ends()
        assert self._peer and far_port
        near, far = self._connections[:: -1 if job.port.role == RESPONDER else 1]
        patient = job.entry.copy()
        patient["deadline"] += _EXTRA_SECONDS_FOR_THE_FAR_END
        own_arguments = self._arguments(self._tested, job.port, job)
        members = self._instruments.prepare(self._tested.agent, job, own_arguments)
        requests = [
            (end.agent, end.agent.request_to_run(entry, arguments, variables, linked=True, **more))
            for end, entry, arguments in (
                (near, job.entry, self._arguments(near, near_port, job)),
                (far, patient, [*self._arguments(far, far_port, job), "--far-end"]),
            )
            for variables, more in [(job.variables, members) if end is self._tested else ({}, {})]
        ]
        offsets = [end.machine.console_size() for end in (near, far)]
        answers = run_linked(*requests)
        self._tested.check_not_aborted()

        ends: list[Answer] = []
        for end, answer, offset in zip((near, far), answers, offsets):
            if isinstance(answer, RequestRefused):
                raise answer
            if isinstance(answer, AgentLost):
                ends.append(self._judge_loss(end, job.entry, answer, offset))
            else:
                ends.append(self._completed(end, job, answer))
        result = judge_pair(job, ends[0], ends[1], self.is_disposable)
        # Two guests get their cable as they start, so they are replaced together.
        result.spoiled |= self.is_disposable and not (near.is_up and far.is_up)
        for end, answer in zip((near, far), answers):
            if isinstance(answer, dict):
                self._check_for_strays(end, answer, result)
                if end is self._tested:
                    self._instruments.complete(job, answer, result)
        return result

    def _completed(self, connection: Connection, job: Job, reply: Reply) -> Reply:
        reply = with_readable_backtrace(reply, self.suite_folder, job.entry["binary"])
        return connection.with_last_taint(reply)

    def _check_for_strays(self, connection: Connection, reply: Reply, result: Result) -> None:
        if reply.get("unkillable"):
            result.case.notices.append("its process could not be killed")
            result.spoiled = True
            connection.is_stuck = not self.is_disposable

    def _judge_loss(
        self, connection: Connection, entry: Entry, loss: AgentLost, console_offset: int
    ) -> Result:
        cause = connection.machine.outside_failure()
        connection.stop()
        self._used = False
        if cause:
            return Result(bare_result(entry, Outcome.ERROR, cause).case, spoiled=True)
        console = connection.machine.console_since(console_offset)
        return judge_loss(entry, loss, console, connection.backend)

    def _guarded(
        self, connection: Connection, entry: Entry, request: Callable[[], Result]
    ) -> Result:
        """Calls `request`, and returns a result even if the machine is lost meanwhile."""
        console_offset, began = connection.machine.console_size(), time.monotonic()
        try:
            result = request()
        except (RequestRefused, Unavailable) as error:
            result = bare_result(entry, Outcome.ERROR, f"The agent could not run it: {error}")
        except FormatError as error:
            result = bare_result(entry, Outcome.ERROR, f"The agent's reply is malformed: {error}")
        except AgentLost as loss:
            connection.check_not_aborted()
            result = self._judge_loss(connection, entry, loss, console_offset)
        case = result.case
        case.seconds = round(case.seconds or time.monotonic() - began, 6)
        if case.harm:  # The kernel's frames go first, since they are inside those of the case.
            log = [*(case.kernel_log or []), case.console_log]
            case.backtrace = [*kernel_backtrace(log, connection.symbols_of), *case.backtrace]
        return result
