"""A trace as text: one line for each call, with its end, arguments and results in symbols."""

import errno
from collections import Counter
from collections.abc import Iterator

from .data import Data
from .events import Call, Event, Value, Wait

_IN_HEX = frozenset(
    {"hex", "address", "pointer", "lkey", "rkey", "opaque", "run_specific", "function"}
)
_BYTES_SHOWN = 8


def errno_name(number: int) -> str:
    return "EOPNOTSUPP" if number == errno.EOPNOTSUPP else errno.errorcode.get(number, str(number))


def short_name(kind: str) -> str:
    """What a C programmer would call a handle of this kind."""
    name = kind.removeprefix("ibv_").removeprefix("rdma_").removeprefix("cm_")
    usual = {"event_channel": "events", "comp_channel": "channel", "qp_ex": "qpx", "cq_ex": "cqx"}
    return usual.get(name, name)


def trace_lines(events: list[Event]) -> Iterator[str]:
    printer = _Printer()
    threads: dict[int, int] = {}
    for event in events:
        is_main = event.thread == event.process
        thread = (
            "" if is_main else f"[thread {threads.setdefault(event.thread, len(threads) + 1)}] "
        )
        for line in printer.lines(event):
            yield f"{event.end:<4}  {thread}{line}"


class _Printer:
    def __init__(self) -> None:
        self._names: dict[tuple[int, int], str] = {}
        self._counts: Counter[str] = Counter()
        self._process = 0

    def lines(self, event: Event) -> Iterator[str]:
        self._process, of = event.process, event.of
        if isinstance(event, Call):
            yield self._call(event)
        elif isinstance(event, Wait):
            yield from self._wait(event)
        elif event.type == "check":
            yield f"FAILED {of['check']}: expected {of['expected']}, seen {of['seen']}"
        elif event.type == "packet":
            yield f"the script sends {of['kind']} {_fields(of['fields'])}"
        elif event.type == "lab":
            yield f"the lab: {of['command']}"
        elif event.type == "kill":
            yield "the far end's process is ended"
        elif event.type == "teardown":
            yield "the case is over, and its objects are destroyed"

    def _wait(self, wait: Wait) -> Iterator[str]:
        last = wait.calls[-1] if wait.calls else None
        # That a CQ was empty at first is no news.
        yield from (self._call(each) for each in wait.calls if each is last or not is_idle(each))
        if wait.in_time is None:
            yield f"the wait for {wait.what} never ended"
        elif not wait.in_time:
            yield f"the wait for {wait.what} ran out after {wait.milliseconds} ms"
        elif "fields" in wait.of:
            yield f"the script gets {wait.of['kind']} {_fields(wait.of['fields'])}"

    def _call(self, call: Call) -> str:
        given = (each for each in call.arguments if each.mark != ">" and each.kind != "size")
        line = f"{call.name}({', '.join(self._argument(each) for each in given)})"
        if call.result is None:
            return line + " never returned"
        if call.result.kind != "void":
            line += f" = {self._result(call, call.result)}"
        before = {each.name: self._value(each) for each in call.arguments if each.mark == "="}
        for output in call.outputs:
            if call.failed and not output.kind.startswith("bad_"):
                continue
            is_new = output.mark == ">" and output.kind in ("rdma_cm_id", "rdma_cm_event")
            text = self._value(output, is_new)
            if output.kind.startswith("bad_") and output.items:
                places = [each.at for each in call["wr"].items]
                bad = output.items[0].value
                text = f"&wr[{places.index(bad)}]" if bad in places else text
            if text not in (before.get(output.name), "[]"):
                line += f"; {output.name} = {text}"
        return line

    def _result(self, call: Call, result: Value) -> str:
        if not call.failed:
            return self._value(result, is_new=call.name != "ibv_qp_to_qp_ex")
        if result.kind == "error" or result.value < -1:
            return "-" * (result.value < 0) + errno_name(abs(result.value))
        return f"{self._value(result)}, errno {errno_name(call.errno)}"

    def _argument(self, value: Value) -> str:
        text = self._value(value)
        return text if value.type or value.symbol else f"{value.name}={text}"

    def _value(self, value: Value, is_new: bool = False) -> str:
        if value.data is not None:
            return _bytes(value.data)
        if value.target and (value.items or value.is_list):
            items = ", ".join(self._value(each, is_new) for each in value.items)
            return f"[{items}{', ...' * value.is_cut}]" if value.is_list else items
        members = ", ".join(
            f"{each.name}={self._value(each)}"
            for each in value.members
            if not each.is_zero or each.name in ("status", "opcode", "event", "qp_state")
        )
        if value.type:
            return self._handle(value, is_new) + (f" {{{members}}}" if members else "")
        if value.members:
            return f"{{{members}}}"
        if value.kind == "sockaddr" and value.text:
            return f"{value.text} port {value.port}"
        if value.text or value.symbol:
            return repr(value.text) if value.kind == "string" else value.text or value.symbol
        if value.target or value.is_pointer or value.kind.startswith("bad_"):
            return hex(value.value) if value.value else "NULL"
        return hex(value.value) if value.kind in _IN_HEX and value.value > 9 else str(value.value)

    def _handle(self, value: Value, is_new: bool) -> str:
        if value.value == 0:
            return "NULL"
        key = (self._process, value.value)
        if is_new or key not in self._names:
            name = short_name(value.kind)
            self._counts[name] += 1
            self._names[key] = f"{name}{self._counts[name]}"
        return self._names[key]


def is_idle(call: Call) -> bool:
    """Whether the call said that nothing has come yet."""
    if call.result is None:
        return False
    if call.name in ("ibv_poll_cq", "rpoll"):
        return call.result.value == 0
    if call.name in ("ibv_start_poll", "ibv_next_poll"):
        return call.result.value == errno.ENOENT
    return call.result.value == -1 and call.errno == errno.EAGAIN


def _bytes(data: Data) -> str:
    front = b"".join(run.expanded() for _, run in data.placed(0, _BYTES_SHOWN))
    more = " ..." * (len(data) > len(front))
    return f"<{len(data)} bytes{': ' * bool(front)}{front.hex(' ')}{more}>"


def _fields(fields: dict[str, object]) -> str:
    def text(value: object) -> str:
        if isinstance(value, int):
            return hex(value) if value > 0xFFFF else str(value)
        return _bytes(Data(value))

    outer = ("eth.", "ip.", "udp.", "icrc")
    shown = (f"{k}={text(v)}" for k, v in fields.items() if v and not k.startswith(outer))
    return f"{{{', '.join(shown)}}}"
