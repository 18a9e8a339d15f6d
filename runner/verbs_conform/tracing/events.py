"""Reads a trace's records. docs/protocol.md describes them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Optional

from .data import Data

_RECORD_START = '{"trace":'


@dataclass(eq=False)
class Value:
    """An argument, a result, or a member of one. tracer/kinds.h explains `kind` and `mark`."""

    name: str = ""
    kind: str = ""
    value: int = 0
    symbol: str = ""
    mark: str = ""
    type: str = ""
    """The C type of a handle."""

    target: str = ""
    """The C type that this points to."""

    text: str = ""
    port: int = 0
    at: int = 0
    is_pointer: bool = False
    is_list: bool = False
    is_cut: bool = False
    members: list["Value"] = field(default_factory=list)
    items: list["Value"] = field(default_factory=list)
    data: Optional[Data] = None

    @classmethod
    def read(cls, record: dict[str, Any]) -> "Value":
        fields = dict(record)
        for name in ("members", "items"):
            fields[name] = [cls.read(each) for each in record.get(name, [])]
        runs = fields.pop("bytes", None)
        return cls(**fields, data=None if runs is None else Data(runs))

    def __getitem__(self, name: str) -> "Value":
        """A member, or a zero if it is not in use."""
        return next((each for each in self.members if each.name == name), Value(name))

    @property
    def is_zero(self) -> bool:
        if self.members and not self.type:
            return all(each.is_zero for each in self.members)
        return self.text in ("", "::") and self.value == 0

    def leaves(self, path: str) -> Iterator[tuple[str, "Value"]]:
        """This value and those in it, except structs and pointers, with the tracer's paths."""
        if not self.target and (self.type or not self.members):
            yield path, self
        for member in self.members:
            yield from member.leaves(f"{path}.{member.name}")
        for index, item in enumerate(self.items):
            yield from item.leaves(f"{path}[{index}]" if self.is_list else path)


@dataclass(eq=False)
class Event:
    """Anything but a call or a wait is a note of the harness, with its members in `of`."""

    type: str
    process: int
    thread: int
    end: str
    of: dict[str, Any]


@dataclass(eq=False)
class Call(Event):
    arguments: list[Value] = field(default_factory=list)
    result: Optional[Value] = None
    """None if the call never returned."""

    outputs: list[Value] = field(default_factory=list)
    errno: int = 0

    @property
    def name(self) -> str:
        return str(self.of["name"])

    def __getitem__(self, name: str) -> Value:
        return next((each for each in self.arguments if each.name == name), Value(name))

    def output(self, name: str) -> Value:
        return next((each for each in self.outputs if each.name == name), Value(name))

    @property
    def is_poll(self) -> bool:
        """Whether it begins to take completions from a CQ."""
        return self.name in ("ibv_poll_cq", "ibv_start_poll")

    @property
    def failed(self) -> bool:
        result = self.result
        if result is None:
            return False
        if result.type or result.kind.endswith("_list"):
            return result.value == 0
        if result.kind in ("error", "status"):
            return result.value != 0
        return result.kind in ("count", "fd") and result.value < 0

    def output_leaves(self) -> Iterator[tuple[str, Value]]:
        if self.result and self.result.kind != "void":
            yield from self.result.leaves("result")
        for each in self.outputs:
            yield from each.leaves(each.name)

    def input_leaves(self) -> Iterator[tuple[str, Value]]:
        for each in self.arguments:
            yield from each.leaves(each.name)


class Awaited:
    """What the harness's waits are for, as their records spell it."""

    CONDITION = "a condition"
    DESCRIPTOR = "a descriptor"
    THREAD_END = "a thread to end"
    THREAD_BLOCK = "a thread to block"
    CM_EVENT = "a CM event"
    ASYNC_EVENT = "an asynchronous event"
    OWN_BATCH = "a completion in a batch of its own"
    PACKETS = MPA_FRAME, FPDU, ROCE_PACKET = ("an MPA frame", "an FPDU", "a RoCE packet")


@dataclass(eq=False)
class Wait(Event):
    """A loop. Of the calls in it, the trace has those whose answer changed."""

    calls: list[Call] = field(default_factory=list)
    in_time: Optional[bool] = None
    """None if the wait never ended."""

    @property
    def what(self) -> str:
        return str(self.of["for"])

    @property
    def milliseconds(self) -> int:
        return int(self.of["milliseconds"])


def calls_of(event: Event) -> list[Call]:
    return [event] if isinstance(event, Call) else event.calls if isinstance(event, Wait) else []


def read_trace(text: str) -> list[Event]:
    """The events in the order in which they began. A line that is no whole record is skipped."""
    events: list[Event] = []
    calls: dict[int, Call] = {}
    waits: dict[int, Wait] = {}
    for line in text.splitlines():
        try:
            record = json.loads(line)
        except ValueError:
            continue
        kind, thread, of = record["trace"], record["thread"], record["of"]
        heading = (kind, record["process"], thread, record["end"], of)
        if kind == "call":
            calls[thread] = Call(*heading, [Value.read(each) for each in of["arguments"]])
            if thread in waits:
                waits[thread].calls.append(calls[thread])
            else:
                events.append(calls[thread])
        elif kind == "return":
            if call := calls.pop(thread, None):
                call.result, call.errno = Value.read(of["result"]), of["errno"]
                call.outputs = [Value.read(each) for each in of["arguments"]]
        elif kind == "wait":
            waits[thread] = Wait(*heading)
            events.append(waits[thread])
        elif kind == "waited":
            if wait := waits.pop(thread, None):
                wait.in_time = of["in_time"]
                wait.of.update(of)
        else:
            events.append(Event(*heading))
    return events


def split_console(console: str) -> tuple[str, str]:
    """The trace that a guest wrote to its console, and the rest."""
    lines = console.splitlines(keepends=True)
    trace = "".join(line for line in lines if line.startswith(_RECORD_START))
    return trace, "".join(line for line in lines if not line.startswith(_RECORD_START))
