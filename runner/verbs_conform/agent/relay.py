"""Runs one case on two agents, and relays the messages between the case's two ends."""

import select
import time
from typing import Optional, Union

from .client import Agent, AgentLost, AgentSilent, Reply, Request, RequestRefused, StreamBroken

Answer = Union[Reply, AgentLost, RequestRefused]

_RELAYED = b'{"far":"'
_NO_MORE = b'{"far":""}\n'


class _End:
    other: "_End"

    def __init__(self, agent: Agent, request: Request) -> None:
        self.agent = agent
        self.unsent = bytearray(request.line)
        self.seconds = request.seconds
        self.due = time.monotonic() + request.seconds
        self.answer: Optional[Answer] = None
        agent.stream.setblocking(False)

    def events(self) -> int:
        return (select.POLLIN if self.answer is None else 0) | (
            select.POLLOUT if self.unsent else 0
        )

    def queue(self, data: bytes) -> None:
        if self.answer is None:
            self.unsent += data

    def send(self) -> None:
        try:
            if self.unsent:
                del self.unsent[: self.agent.stream.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError as error:
            self.finish(StreamBroken(error))

    def receive(self) -> None:
        try:
            for line in self.agent.read_lines():
                if line.startswith(_RELAYED):
                    self.other.queue(line + b"\n")
                else:
                    self.finish(self.agent.reply_in(line))
        except (AgentLost, RequestRefused) as trouble:
            self.finish(trouble)

    def finish(self, answer: Answer) -> None:
        # A healthy agent still gets the unsent bytes, since they may be the rest of a line.
        if isinstance(answer, AgentLost):
            self.unsent.clear()
        self.answer = answer
        self.other.queue(_NO_MORE)


def run_linked(near: tuple[Agent, Request], far: tuple[Agent, Request]) -> tuple[Answer, Answer]:
    """Relays until both agents answer. Never blocks on one, which may be waiting for the other."""
    ends = first, second = _End(*near), _End(*far)
    first.other, second.other = second, first
    while True:
        for end in ends:
            end.send()
        busy = {end.agent.stream.fileno(): end for end in ends if end.events()}
        if not busy:
            assert first.answer is not None and second.answer is not None
            return first.answer, second.answer
        poller = select.poll()
        for descriptor, end in busy.items():
            poller.register(descriptor, end.events())
        soonest = min(busy.values(), key=lambda end: end.due)
        ready = poller.poll(1000 * max(soonest.due - time.monotonic(), 0))
        for descriptor, events in ready:
            if events & ~select.POLLOUT and busy[descriptor].answer is None:
                busy[descriptor].receive()
        if soonest.events() and time.monotonic() >= soonest.due:
            soonest.finish(AgentSilent(soonest.seconds))
