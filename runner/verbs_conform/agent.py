"""The runner's end of the agent protocol (docs/protocol.md)."""

import contextlib
import itertools
import json
import socket
import time
from collections.abc import Mapping
from typing import Any

from .suite import Entry

Reply = dict[str, Any]

PROTOCOL = 1
# How long past a request's own deadline the agent may take to kill, collect and reply.
GRACE_SECONDS = 20.0
_SURVEY_SECONDS = 60.0
_LONGEST_REPLY = 64 << 20


class AgentLost(Exception):
    """The stream ended, or stopped making sense."""


class AgentSilent(AgentLost):
    """No reply came in time."""


class RequestRefused(Exception):
    """The agent is well, but could not serve the request."""


class Agent:
    def __init__(self, stream: socket.socket, timeout_scale: float) -> None:
        self._stream = stream
        self._scale = timeout_scale
        self._unread = bytearray()
        self._ids = itertools.count(1)

    def await_hello(self) -> None:
        hello = self._receive(self._start_up_seconds())
        if hello.get("hello") != PROTOCOL:
            raise AgentLost(f"the agent is from another build: it said {hello!r:.80}")

    def survey(self) -> Reply:
        return self._request({"op": "survey"}, self._start_up_seconds())

    def run(self, entry: Entry, args: list[str], variables: Mapping[str, str]) -> Reply:
        request = {"binary": entry["binary"], "case": entry["id"], "variables": dict(variables)}
        if "folder" in entry:
            request["folder"] = entry["folder"]
        return self._with_deadline(entry["deadline"], op="run", args=args, **request)

    def teardown(self, deadline: float) -> Reply:
        return self._with_deadline(deadline, op="teardown")

    def hang_up(self) -> None:
        """Ends the agent's input, and wakes a thread that waits for its reply."""
        with contextlib.suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._stream.close()

    def _start_up_seconds(self) -> float:
        return _SURVEY_SECONDS * max(1.0, self._scale)

    def _with_deadline(self, unscaled: float, **request: object) -> Reply:
        deadline = unscaled * self._scale
        grace = GRACE_SECONDS * max(1.0, self._scale)
        return self._request({**request, "deadline": deadline}, deadline + grace)

    def _request(self, request: dict[str, object], seconds: float) -> Reply:
        number = next(self._ids)
        try:
            self._stream.settimeout(seconds)
            self._stream.sendall(json.dumps({"id": number, **request}).encode() + b"\n")
        except OSError as error:
            raise AgentLost(f"the agent's stream ended ({error})") from None
        reply = self._receive(seconds)
        if reply.get("id") != number:
            raise AgentLost(f"the agent answered request {reply.get('id')!r:.20}, not {number}")
        if "error" in reply:
            raise RequestRefused(str(reply["error"]))
        return reply

    def _receive(self, seconds: float) -> Reply:
        line = self._read_line(seconds)
        with contextlib.suppress(ValueError):
            message = json.loads(line.decode(errors="replace"))
            if isinstance(message, dict):
                return message
        raise AgentLost(f"the agent sent something that is no message: {line[:80]!r}")

    def _read_line(self, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if searched > _LONGEST_REPLY:
                raise AgentLost("the agent sent an endless line")
            try:
                self._stream.settimeout(max(deadline - time.monotonic(), 0.001))
                chunk = self._stream.recv(1 << 16)
            except socket.timeout:
                raise AgentSilent(f"the agent did not reply within {seconds:g} s") from None
            except OSError as error:
                raise AgentLost(f"the agent's stream ended ({error})") from None
            if not chunk:
                raise AgentLost("the agent's stream ended")
            self._unread += chunk
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line
