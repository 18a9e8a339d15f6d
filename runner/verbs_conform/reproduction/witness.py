"""Ties a failure to the traced value that shows it.

Where the harness's matchers refused a value, the trace says which and why. For any other check
there are only guesses, each with a replacement for a value. The caller runs the case again with
that replacement, and believes the guess only if the check then holds.
"""

import errno
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Optional, Union

from ..tracing.data import Data, Run
from ..tracing.events import Awaited, Call, Event, Value, Wait, calls_of
from ..tracing.printing import is_idle

# The harness watches this long, at most, for what must not happen. Longer waits must succeed.
_LONGEST_QUIET_MS = 200
_RECENT_CALLS = 4
_RECENT_LOADS = 8


class Subject(Enum):
    RESULT = "result"
    COMPLETION = "completion"
    ASYNC_EVENT = "async_event"
    CM_EVENT = "cm_event"
    PACKET = "packet"
    BYTES = "bytes"
    OUTPUT = "something that a call wrote"
    WAIT = "whether a wait ends in time"
    DESCRIPTORS = "how many files are open"
    CRASH = "whether a call returns"
    KERNEL_LOG = "what the kernel reports"


@dataclass
class Echo:
    """An earlier argument or output, which the judged one has to repeat."""

    call: Call
    path: str
    value: Value
    is_output: bool


@dataclass
class Term:
    """A condition on one output. In `condition`, {it} is that output and {echo} the other."""

    path: str
    condition: str
    echo: Optional[Echo] = None


@dataclass
class Witness:
    subject: Subject
    event: Event
    """Where the reproducer judges."""

    expected: str
    conditions: list[str] = field(default_factory=list)
    """In C. A correct device meets at least one."""

    call: Optional[Call] = None
    terms: list[Term] = field(default_factory=list)
    """A correct device meets all."""

    packets: list[dict[str, object]] = field(default_factory=list)
    memory: Optional[tuple[int, Run]] = None
    replacement: str = ""
    """The value for VERBS_CONFORM_REPLACE. Without one, the tie needs no trial."""

    excuses_refusal: bool = False
    """A correct device may refuse the last action before, in place of meeting the conditions."""

    @property
    def expects_refusal(self) -> bool:
        return any(
            "{failed}" in each.replace("!{failed}", "") or "{result}" in each
            for each in self.conditions
        )


def replacing(call: Call, changes: dict[str, Union[int, str]]) -> str:
    return " ".join([call.name, str(call.of["ordinal"]), *(f"{k}={v}" for k, v in changes.items())])


def as_a_refusal(call: Call, cause: int = errno.EINVAL) -> str:
    assert call.result
    result = 0 if call.result.type else cause if call.result.kind == "error" else -1
    return replacing(call, {"result": result, "errno": cause})


def can_fail(call: Call) -> bool:
    result = call.result
    return result is not None and bool(
        result.type or result.kind in ("error", "status", "count", "fd")
    )


def of_a_crash(events: Sequence[Event], hangs: bool) -> Iterator[Witness]:
    for event in reversed(events):
        for call in (each for each in calls_of(event) if each.result is None):
            yield Witness(Subject.CRASH, event, f"{call.name} returns", ["hangs"] * hangs, call)
            return


def of_a_failed_set_up(events: Sequence[Event]) -> Iterator[Witness]:
    last = events[-1] if events else None
    if isinstance(last, Call) and last.failed:
        yield Witness(Subject.RESULT, last, "success", ["!{failed}"], last)


def of_a_check(events: Sequence[Event], check: Event) -> Iterator[Witness]:
    """`events` are those before the check. The ties that the trace states, with no guesses."""
    steps = [e for e in events if isinstance(e, (Call, Wait)) and _is_the_cases(e, check)]
    last_step = events.index(steps[-1]) if steps else 0
    last_check = max((i for i, each in enumerate(events) if each.type == "check"), default=0)
    notes = [each for each in events[max(last_step, last_check) :] if each.type == "unmet"]
    notes = [each for each in notes if each.of["in_check"]] or notes
    if notes:
        alike = [each for each in notes if each.of["subject"] == notes[-1].of["subject"]]
        yield from _of_matchers(events[: events.index(notes[-1])], alike)
    elif events and events[-1].type == "descriptors":
        counts = [each.of["count"] for each in events if each.type == "descriptors"]
        if len(counts) == 2 and counts[1] > counts[0] and check.of["relation"] == "==":
            yield Witness(Subject.DESCRIPTORS, events[-1], "no more open files than before")
    else:
        yield from _of_a_wait(steps, check)


def _is_the_cases(event: Event, check: Event) -> bool:
    """Whether it is of the check's own thread, or of the far end that this thread calls."""
    return event.thread in (check.thread, event.process)


def _of_matchers(events: Sequence[Event], notes: list[Event]) -> Iterator[Witness]:
    of, subject = notes[-1].of, Subject(notes[-1].of["subject"])
    expected = " or ".join(dict.fromkeys(each.of["expected"] for each in notes))
    conditions = list(dict.fromkeys(each.of["condition"] for each in notes))
    if subject is Subject.BYTES:
        yield from _of_bytes(events, Data(of["now"]), Data(of["due"]))
    elif subject is Subject.RESULT:
        yield from _of_a_result(events, of["result"], of["errno"], expected, conditions)
    elif event := next((each for each in reversed(events) if _gave(each, subject, of)), None):
        later = events[events.index(event) + 1 :]
        if (
            subject is Subject.COMPLETION
            and of["arrived"]
            and any(isinstance(e, Call) for e in later)
        ):
            # The case went on before it judged, and might have taken the completion only then.
            conditions.append("!arrived")
        witness = Witness(subject, event, expected, conditions, packets=[each.of for each in notes])
        witness.excuses_refusal = any("!= IBV_WC_SUCCESS" in each for each in conditions)
        yield witness


def _gave(event: Event, subject: Subject, of: dict[str, object]) -> bool:
    what = event.what if isinstance(event, Wait) else ""
    if subject is Subject.COMPLETION:
        polls = [each for each in calls_of(event) if each.is_poll]
        if not polls or is_idle(polls[-1]) == of["arrived"]:
            return False
        ids = (it.value for path, it in polls[-1].output_leaves() if path.endswith(".wr_id"))
        return not of["arrived"] or next(ids, None) == of["wr_id"]
    if subject is Subject.PACKET:
        return what in Awaited.PACKETS
    return what == (Awaited.CM_EVENT if subject is Subject.CM_EVENT else Awaited.ASYNC_EVENT)


def _of_a_result(
    events: Sequence[Event], returned: int, error: int, expected: str, conditions: list[str]
) -> Iterator[Witness]:
    """A Status keeps only the result and errno, and all successes look alike."""
    calls = [(event, call) for event in events for call in calls_of(event) if can_fail(call)]
    named = re.search(r"== (E[A-Z]+)\b", conditions[0])
    cause = getattr(errno, named[1], errno.EINVAL) if named else errno.EINVAL
    doubtful = 0
    for event, call in reversed(calls):
        assert call.result
        is_object = call.result.type or call.result.kind == "fd"
        if returned != (-call.failed if is_object else call.result.value):
            continue
        witness = Witness(Subject.RESULT, event, expected, conditions, call)
        if returned == 0 and not re.match(r"\{result\} == \d", conditions[0]):
            witness.replacement = as_a_refusal(call, cause)
            yield witness
            if (doubtful := doubtful + 1) == _RECENT_CALLS:
                return
        elif returned != -1 or call.errno == error:
            yield witness
            return


def _of_bytes(events: Sequence[Event], now: Data, due: Data) -> Iterator[Witness]:
    """The matcher has a copy of memory, or a part of one, or several copies joined."""
    seen, wanted = bytes(now), bytes(due)
    if len(seen) != len(wanted) or not (now.is_known and due.is_known):
        return
    wrong = next(i for i, (a, b) in enumerate(zip(seen, wanted)) if a != b)
    loads = [each for each in events if each.type == "load"][-_RECENT_LOADS:]
    for start, end, load, offset in _origins(seen, loads):
        for at, run in due.placed(start, end):
            if at <= wrong < at + run.length:
                address = load.of["address"] + offset + at - start
                expected = f"{run.length} bytes that begin {run.expanded()[:8].hex(' ')}"
                yield Witness(Subject.BYTES, load, expected, memory=(address, run))
                return


def _origins(seen: bytes, loads: list[Event]) -> Iterator[tuple[int, int, Event, int]]:
    """Ranges of `seen`, each with its load and its offset in that."""
    copies = [(each, bytes(Data(each.of["bytes"]))) for each in loads]
    for load, copy in reversed(copies):
        if copy == seen:
            yield 0, len(seen), load, 0
    if len(copies) >= 2:
        pair = sorted(copies[-2:], key=lambda each: int(each[0].of["address"]))
        for (first, front), (second, back) in (pair, pair[::-1]):
            if front + back == seen:
                yield 0, len(front), first, 0
                yield len(front), len(seen), second, 0
    for load, copy in reversed(copies):
        # A case may overwrite, in its copy, the bytes that the contract leaves undefined.
        if len(copy) == len(seen) or copy.count(seen) == 1:
            yield 0, len(seen), load, max(0, copy.find(seen))


def _of_a_wait(steps: Sequence[Event], check: Event) -> Iterator[Witness]:
    last = steps[-1] if steps else None
    if check.of["seen"] == "false":  # A case may tidy up between a wait and its check.
        waits = (each for each in steps[-_RECENT_CALLS:] if isinstance(each, Wait))
        last = next(
            (it for it in waits if not it.in_time and it.milliseconds > _LONGEST_QUIET_MS), last
        )
    if not isinstance(last, Wait):
        return
    if last.milliseconds == 0 and len(steps) > 1 and isinstance(steps[-2], Wait):
        last.of["milliseconds"] = steps[-2].milliseconds  # a look at what that wait was for
    must_end = last.milliseconds > _LONGEST_QUIET_MS
    is_plain = not last.calls or is_idle(last.calls[-1])
    if (
        must_end
        and not last.in_time
        and is_plain
        and (last.calls or last.what != Awaited.CONDITION)
    ):
        awaited = f"{last.calls[-1].name} to report something" if last.calls else last.what
        expected = f"the wait for {awaited} ends within {last.milliseconds} ms"
        yield Witness(Subject.WAIT, last, expected, ["arrived"])
    elif not must_end and last.in_time and not last.calls and check.of["seen"] == "true":
        yield Witness(Subject.WAIT, last, f"the wait for {last.what} runs out", ["!arrived"])
