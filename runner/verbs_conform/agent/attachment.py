"""The runner's end of the standard streams of a program that an agent runs."""

import base64
import json
import os
import select
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Optional

from .client import Agent, AgentSilent, NoMessage, Reply, Request

_ATTACHED = b'{"attached":'
_STREAMS = ("output", "errors")
_CHUNK_BYTES = 32 << 10
_SECONDS_BETWEEN_LOOKS = 0.1  # At the window's size, and for signals to pass on.
# A terminal passes even Ctrl-C on, so this is the way out of a guest that has frozen.
_ESCAPE = b"\x1d" * 3


@dataclass
class Attachment:
    write_output: Callable[[bytes], object]
    write_errors: Callable[[bytes], object]
    unsent: bytearray = field(default_factory=bytearray)
    """The program's input, or the start of it."""

    source: Optional[int] = None
    """A descriptor with the rest of the input."""

    terminal: Optional[int] = None
    """If set, the program gets a terminal of the same size as this one."""

    errors_apart: bool = False
    """Even with a terminal, standard error is a stream of its own."""

    signals: list[int] = field(default_factory=list)
    """Those that are yet to be passed on. A signal handler may add to it."""

    _size: dict[str, int] = field(default_factory=dict)
    _may_send: bool = True
    _typed: bytes = b""

    def members(self) -> dict[str, object]:
        """What the request must hold."""
        if self.terminal is None:
            return {}
        self._size = _size_of(self.terminal)
        return {"terminal": dict(self._size, errors_apart=self.errors_apart)}

    def converse(self, agent: Agent, request: Request) -> Reply:
        """Sends the request, and relays the streams until its reply comes."""
        due = time.monotonic() + request.seconds
        agent.send(request.line)
        while time.monotonic() < due:
            for order in self._orders():
                agent.send(b"%s%s}\n" % (_ATTACHED, json.dumps(order).encode()))
            poller = select.poll()
            poller.register(agent.stream, select.POLLIN)
            if self.source is not None and (self.terminal is not None or not self.unsent):
                poller.register(self.source, select.POLLIN)
            for descriptor, _ in poller.poll(1000 * _SECONDS_BETWEEN_LOOKS):
                if descriptor == self.source:
                    self._read_input(descriptor)
                    continue
                for line in agent.read_lines():
                    if not line.startswith(_ATTACHED):
                        return agent.reply_in(line)
                    self._take(line)
        raise AgentSilent(request.seconds)

    def _orders(self) -> Iterator[object]:
        if self.terminal is not None and (size := _size_of(self.terminal)) != self._size:
            self._size = size
            yield size
        while self.signals:
            yield {"signal": self.signals.pop(0)}
        if self._may_send and self.unsent:
            self._may_send = False
            yield {"input": base64.b64encode(self.unsent[:_CHUNK_BYTES]).decode().rstrip("=")}
            del self.unsent[:_CHUNK_BYTES]
        elif self._may_send and self.source is None:
            self._may_send = False
            yield {"end_of_input": True}

    def _read_input(self, source: int) -> None:
        try:
            chunk = os.read(source, _CHUNK_BYTES)
        except OSError:  # As after nohup, which leaves an input that cannot be read.
            chunk = b""
        self.unsent += chunk
        if self.terminal is not None:
            self._typed = (self._typed + chunk)[-len(_ESCAPE) :]
            if self._typed == _ESCAPE or not chunk:
                raise KeyboardInterrupt
        elif not chunk:
            self.source = None

    def _take(self, line: bytes) -> None:
        try:
            news = json.loads(line)["attached"]
            output, errors = (base64.b64decode(news.get(n, "") + "==") for n in _STREAMS)
        except ValueError:
            raise NoMessage(line) from None
        self._may_send |= "more_input" in news
        self.write_output(output)
        self.write_errors(errors)


def _size_of(terminal: int) -> dict[str, int]:
    columns, rows = os.get_terminal_size(terminal)
    return {"rows": rows, "columns": columns}
