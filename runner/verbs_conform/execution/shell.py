"""Runs any program where cases run: in a guest of the lab, on this host or on another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional, Union

from verbs_conform_reports.text import storable

from ..agent.attachment import Attachment
from ..agent.client import NO_DEADLINE, AgentLost, RequestRefused
from ..lab.errors import last_lines
from ..support.errors import Unavailable, UsageError
from .connection import Connection
from .kernel_frames import kernel_backtrace

Command = Union[str, Sequence[Union[str, Path]]]
"""A string is a line for sh."""

_CONSOLE_LINES = 80


@dataclass
class Finished:
    status: Optional[int]
    """The exit code, 128 + N after signal N, or None if the program passed its deadline."""

    kernel_log: list[str] = field(default_factory=list)
    kernel_backtrace: list[str] = field(default_factory=list)
    output: str = ""
    errors: str = ""


class MachineLost(Unavailable):
    """The guest or host died or froze under a program. A guest's next program gets a new one."""

    def __init__(self, cause: str, console: str, backtrace: Sequence[str] = ()) -> None:
        ending = f" Its console ends:\n{last_lines(console, _CONSOLE_LINES)}" if console else ""
        frames = "".join(f"\n  {frame}" for frame in backtrace)
        super().__init__(cause + ending + (f"\nThe kernel's backtrace:{frames}" if frames else ""))
        self.console = console


class Shell:
    """Programs run one at a time. What one leaves in the background lives until a case runs."""

    def __init__(
        self, connection: Connection, start: Callable[[], None], folder: Optional[Path]
    ) -> None:
        self._connection = connection
        self._start = start
        self._folder = folder

    def run(
        self,
        command: Command,
        stdin: bytes = b"",
        variables: Mapping[str, str] = {},
        seconds: float = 300.0,
    ) -> Finished:
        """Runs a program to its end, or kills it and all others after `seconds`."""
        output, errors = bytearray(), bytearray()
        attachment = Attachment(output.extend, errors.extend, bytearray(stdin))
        finished = self.attach(command, attachment, variables, seconds)
        finished.output = output.decode(errors="replace")
        finished.errors = errors.decode(errors="replace")
        return finished

    def attach(
        self,
        command: Command,
        attachment: Attachment,
        variables: Mapping[str, str] = {},
        seconds: float = NO_DEADLINE,
    ) -> Finished:
        """Like run(), but the program's streams are those of `attachment`."""
        self._start()
        connection = self._connection
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else [*map(str, command)]
        words = connection.backend.entering(self._folder) + words
        for text in [*words, *variables.values()]:
            if storable(text) != text:
                raise UsageError(f"a command, its folder and its variables must be UTF-8: {text!r}")
        request = connection.agent.request_to_execute(
            words, variables, seconds, **attachment.members()
        )
        offset = connection.machine.console_size()
        try:
            reply = connection.with_last_taint(attachment.converse(connection.agent, request))
        except RequestRefused as refusal:
            raise Unavailable(f"the agent could not run {words[0]}: {refusal}") from None
        except AgentLost as loss:
            machine = "guest" if connection.backend.disposable else "agent"
            cause = connection.machine.outside_failure() or f"The {machine} was lost: {loss}."
            connection.stop()
            console = connection.machine.console_since(offset)
            backtrace = kernel_backtrace([console], connection.symbols_of)
            raise MachineLost(cause, console, backtrace) from None
        log = reply["kernel_log"] or []
        return Finished(reply["status"], log, kernel_backtrace(log, connection.symbols_of))
