"""The runner's end of the agent protocol (docs/protocol.md)."""

import contextlib
import json
import socket
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..catalogue.suite import Entry

Reply = dict[str, Any]

PROTOCOL = 1
# How long past a request's own deadline the agent may take to kill, collect and reply.
GRACE_SECONDS = 20.0
NO_DEADLINE = 1e8  # Seconds. The agent takes no more.
_SURVEY_SECONDS = 60.0
_LONGEST_REPLY = 64 << 20


class AgentLost(Exception):
    """The agent's stream ended, or broke the protocol."""


class AgentSilent(AgentLost):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"the agent did not reply within {seconds:g} s")


class StreamBroken(AgentLost):
    def __init__(self, error: OSError) -> None:
        super().__init__(f"the agent's stream ended ({error})")


class NoMessage(AgentLost):
    def __init__(self, line: bytes) -> None:
        super().__init__(f"the agent sent something that is no message: {line[:80]!r}")


class RequestRefused(Exception):
    """The agent is well, but could not serve the request."""


class Request(NamedTuple):
    line: bytes
    seconds: float
    """The time-out for the reply."""


class Agent:
    def __init__(self, stream: socket.socket, timeout_scale: float) -> None:
        self.stream = stream
        self._scale = timeout_scale
        self._unread = bytearray()
        self._lines: deque[bytes] = deque()
        self._last_id = 0

    def await_hello(self) -> None:
        hello = _parse(self._await_line(self._start_up_seconds()))
        if hello.get("hello") != PROTOCOL:
            raise AgentLost(f"the agent is from another build: it said {hello!r:.80}")

    def survey(self, probed: Sequence[str] = ()) -> Reply:
        """`probed` names the devices whose capabilities are wanted."""
        return self.ask(self._request({"op": "survey", "probe": probed}, self._start_up_seconds()))

    def health(self) -> Reply:
        return self.ask(self._request({"op": "health"}, self._start_up_seconds()))

    def run(self, entry: Entry, args: list[str], variables: Mapping[str, str]) -> Reply:
        return self.ask(self.request_to_run(entry, args, variables))

    def teardown(self, deadline: float) -> Reply:
        return self.ask(self._with_deadline(deadline, op="teardown"))

    def request_to_run(
        self, entry: Entry, args: list[str], variables: Mapping[str, str], **more: object
    ) -> Request:
        request = {"binary": entry["binary"], "case": entry["id"], "variables": dict(variables)}
        if "folder" in entry:
            request["folder"] = entry["folder"]
        return self._with_deadline(entry["deadline"], op="run", args=args, **request, **more)

    def request_to_execute(
        self, command: Sequence[str], variables: Mapping[str, str], seconds: float, **more: object
    ) -> Request:
        request = {"command": list(command), "variables": dict(variables)}
        return self._with_deadline(seconds, op="execute", **request, **more)

    def send(self, line: bytes, seconds: float = _SURVEY_SECONDS) -> None:
        try:
            self.stream.settimeout(seconds)
            self.stream.sendall(line)
        except OSError as error:
            raise StreamBroken(error) from None

    def ask(self, request: Request) -> Reply:
        self.send(request.line, request.seconds)
        return self.reply_in(self._await_line(request.seconds))

    def reply_in(self, line: bytes) -> Reply:
        """Parses a line, which must be the reply to the last request."""
        reply, number = _parse(line), self._last_id
        if reply.get("id") != number:
            raise AgentLost(f"the agent answered request {reply.get('id')!r:.20}, not {number}")
        if "error" in reply:
            raise RequestRefused(str(reply["error"]))
        return reply

    def read_lines(self) -> list[bytes]:
        """Reads from the stream once, and returns the lines that this completes."""
        try:
            chunk = self.stream.recv(1 << 18)
        except socket.timeout:
            raise
        except OSError as error:
            raise StreamBroken(error) from None
        if not chunk:
            raise AgentLost("the agent's stream ended")
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._unread += rest
            if len(self._unread) > _LONGEST_REPLY:
                raise AgentLost("the agent sent an endless line")
            return []
        whole, self._unread = bytes(self._unread) + whole, bytearray(rest)
        return whole.split(b"\n")

    def hang_up(self) -> None:
        """Ends the agent's input, and wakes a thread that waits for its reply."""
        with contextlib.suppress(OSError):
            self.stream.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.stream.close()

    def _start_up_seconds(self) -> float:
        return _SURVEY_SECONDS * max(1.0, self._scale)

    def _with_deadline(self, unscaled: float, **request: object) -> Request:
        deadline = unscaled * self._scale
        grace = GRACE_SECONDS * max(1.0, self._scale)
        return self._request({**request, "deadline": deadline}, deadline + grace)

    def _request(self, members: dict[str, object], seconds: float) -> Request:
        self._last_id += 1
        return Request(json.dumps({"id": self._last_id, **members}).encode() + b"\n", seconds)

    def _await_line(self, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while not self._lines:
            try:
                self.stream.settimeout(max(deadline - time.monotonic(), 0.001))
                self._lines.extend(self.read_lines())
            except socket.timeout:
                raise AgentSilent(seconds) from None
            except OSError as error:
                raise StreamBroken(error) from None
        return self._lines.popleft()


def _parse(line: bytes) -> Reply:
    with contextlib.suppress(ValueError):
        message = json.loads(line.decode(errors="replace"))
        if isinstance(message, dict):
            return message
    raise NoMessage(line)
