"""The connection to one agent. It is made again when the agent's machine is lost."""

import contextlib
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Callable, Optional

from verbs_conform_reports.codec import FormatError, decode

from ..agent.client import Agent, AgentLost, Reply, RequestRefused
from ..agent.survey import Survey
from ..backends.base import Backend, Machine
from ..inventory.ports import PortUnderTest
from ..support.errors import Unavailable
from .kernel_log import find_reports

SECONDS_BETWEEN_TRIES = 3.0


class Aborted(Exception):
    """The run was interrupted, so the case in flight has no result."""


class Connection:
    """One thread uses a connection, but any thread may call abort()."""

    machine: Machine
    agent: Agent

    def __init__(
        self, backend: Backend, log_stem: Path, timeout_scale: float, say: Callable[[str], None]
    ) -> None:
        self.backend = backend
        self.is_up = False
        self.is_stuck = False
        self.boot_id: Optional[str] = None
        self.taint: Optional[int] = None
        """The kernel's taint when the agent last replied."""
        self._gave_up: Optional[Unavailable] = None
        self._log_stem = log_stem
        self._timeout_scale = timeout_scale
        self._say = say
        self._starts = 0
        self._held_log: list[str] = []
        self._aborted = threading.Event()

    def start(self, port: Optional[PortUnderTest], parallel: bool, plug: Any) -> None:
        """Starts the machine. On a restart, waits for a remote host and `port` to come back."""
        if self._gave_up:
            raise self._gave_up
        log = Path(f"{self._log_stem}.{self._starts + 1}.log")
        self.machine = self.backend.machine(log, parallel, plug)
        self._starts += 1
        if self.backend.host and self._starts > 1:
            self._await_return(port)
        else:
            self._connect()

    def stop(self) -> None:
        if self.is_up:
            self.is_up = False
            self.agent.close()
        if self._starts:
            self.machine.stop()
            self.is_stuck |= self.machine.alive() and not self.backend.disposable

    def abort(self) -> None:
        self._aborted.set()
        if self.is_up:
            self.agent.hang_up()
        elif self._starts:
            self.machine.stop()

    def check_not_aborted(self) -> None:
        if self._aborted.is_set():
            raise Aborted

    def survey(self, probed: Sequence[str] = ()) -> Survey:
        try:
            survey = decode(Survey, self.agent.survey(probed))
        except (AgentLost, RequestRefused, FormatError) as error:
            raise Unavailable(f"cannot list the devices: {error}") from None
        self.boot_id, self.taint = survey.host.boot_id, survey.host.taint
        self.backend.describe(self.machine, survey.host)
        return survey

    def symbols_of(self, module: str) -> tuple[Optional[Path], Optional[str]]:
        """A file that may hold a module's debug information, and the running build id."""
        return self.backend.kernel_symbols().get(module), self.machine.build_ids().get(module)

    def skip_ordinary_log(self) -> None:
        """Drops what the kernel has logged so far. A report of a fault waits for the next reply."""
        if self.is_up:
            with contextlib.suppress(AgentLost, RequestRefused):  # The next case will notice.
                reports = find_reports(self.agent.health().get("kernel_log") or [])
                self._held_log += [line for report in reports for line in report.lines]

    def with_last_taint(self, reply: Reply) -> Reply:
        """Measures taint from the previous reply, the same span that the kernel log covers."""
        if self._held_log:
            reply = {**reply, "kernel_log": self._held_log + (reply.get("kernel_log") or [])}
            self._held_log = []
        before, self.taint = self.taint, reply.get("taint_after")
        return reply if before is None else {**reply, "taint_before": before}

    def _connect(self) -> None:
        self.check_not_aborted()
        try:
            self.agent = Agent(self.machine.start(), self._timeout_scale)
            self.agent.await_hello()
        except AgentLost as error:
            last_words = self.machine.console_since(0)[-2000:]
            raise Unavailable(f"the agent did not start: {error}\n{last_words}".strip()) from None
        self.is_up = True
        if self.backend.disposable:
            self.taint = None
        self.check_not_aborted()

    def _await_return(self, port: Optional[PortUnderTest]) -> None:
        host, seconds = self.backend.host, self.backend.seconds_to_return
        self._say(f"Lost {host}; waiting up to {seconds:g} s for it to come back")
        deadline = time.monotonic() + seconds
        while True:
            try:
                self._connect()
                # A host takes logins before its driver has loaded and its link is up.
                if port and not port.is_active_in(self.survey()):
                    raise Unavailable(f"{port.name} is not active")
                return
            except Unavailable as error:
                self.stop()
                self.check_not_aborted()
                if (left := deadline - time.monotonic()) <= 0:
                    self._gave_up = Unavailable(
                        f"{host} did not come back in {seconds:g} s: {error}"
                    )
                    raise self._gave_up from None
                self._aborted.wait(min(left, SECONDS_BETWEEN_TRIES))
