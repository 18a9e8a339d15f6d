"""Guesses which traced value a check judged, where no matcher says so. See witness.py."""

import errno
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional, Union

from ..tracing.events import Call, Event, Value, Wait, calls_of
from ..tracing.printing import errno_name
from .witness import Echo, Subject, Term, Witness, as_a_refusal, can_fail, replacing

_RECENT_CALLS = 3
_RECENT_SUCCESSES = 8
_NEVER_JUDGED_ALONE = ("lkey", "rkey", "qpn", "fd", "gid", "address", "lid", "port")
_NEAREST = {"==": 0, "<=": 0, ">=": 0, "!=": 1, ">": 1, "<": -1}
# What earns a guess an early trial.
_NAMED, _SAME_VALUE, _ANOMALY, _ECHOES, _LAST, _LIKELY = 8, 6, 5, 3, 2, 1


class _Check(NamedTuple):
    names: list[str]
    """The identifiers in the check's source."""

    relation: str
    seen: str
    bound: Optional[str]
    """The other operand of a comparison, if it is a number or a symbol."""

    @classmethod
    def of(cls, check: Event) -> "_Check":
        relation, bound = check.of["relation"], check.of["expected"].rpartition(" ")[2]
        is_value = re.fullmatch(r"-?\d+|[A-Z][A-Z0-9_]+", bound) is not None
        names = re.findall(r"[A-Za-z_]\w*", check.of["check"])
        return cls(names, relation or "==", check.of["seen"], bound if is_value else None)

    def affinity(self, path: str) -> int:
        name = re.split(r"[.\[]", path.rstrip("]0123456789[") or path)[-1]
        if name in self.names:
            return _NAMED
        words = [word for each in self.names for word in each.lower().split("_")]
        alike = (len(a) >= 4 and a[:4] == b[:4] for a in name.split("_") for b in words)
        return _ECHOES if any(alike) else 0


_Guess = tuple[int, Witness]


def guesses(events: Sequence[Event], failed_check: Event) -> list[Witness]:
    """The likeliest first. `events` are those before the check."""
    check = _Check.of(failed_check)
    calls = [(event, call) for event in events for call in calls_of(event) if call.result]
    found: list[_Guess] = []
    judged = successes = 0
    for index in reversed(range(len(calls))):
        event, call = calls[index]
        successes += can_fail(call) and not call.failed
        bonus = _LAST * (index == len(calls) - 1)
        on_the_result = _on_the_result(check, event, call, successes <= _RECENT_SUCCESSES)
        found += [(score + bonus, witness) for score, witness in on_the_result]
        has_outputs = any(path != "result" for path, _ in call.output_leaves()) or not can_fail(
            call
        )
        is_named = any(check.affinity(path) == _NAMED for path, _ in call.output_leaves())
        is_recent = judged < _RECENT_CALLS
        judged += has_outputs and call.result is not None and call.result.kind != "void"
        earlier = [each for _, each in calls[: index + 1]]
        for score, witness in _on_outputs(check, event, call, earlier, is_recent or is_named):
            found.append((score + bonus + (judged <= 1), witness))
    for _, witness in found:
        witness.excuses_refusal = "||" in failed_check.of["check"]
    ranked = sorted(found, key=lambda each: -each[0])
    return list({witness.replacement: witness for _, witness in ranked}.values())


def _on_the_result(check: _Check, event: Event, call: Call, is_recent: bool) -> Iterator[_Guess]:
    def guess(expected: str, condition: str, replacement: str) -> Witness:
        return Witness(Subject.RESULT, event, expected, [condition], call, replacement=replacement)

    assert call.result
    if check.bound and is_recent and _shows(call.result, check.seen):
        condition = "!{failed} || " * call.failed + f"{{result}} {check.relation} {check.bound}"
        replacement = replacing(call, {"result": _meeting(check)})
        yield _SAME_VALUE, guess(f"a result {check.relation} {check.bound}", condition, replacement)
    if not call.failed:
        if can_fail(call) and is_recent and not any(each.mark == "~" for each in call.arguments):
            yield _LIKELY, guess("a refusal", "{failed}", as_a_refusal(call))
        return
    if call.result.kind != "error" and call.errno in (0, call.of["errno"]):
        replacement = replacing(call, {"errno": errno.EINVAL})
        yield _ANOMALY + 1, guess("a refusal sets errno", "!{failed} || errno != 0", replacement)
    cause = abs(call.result.value) if call.result.kind == "error" else call.errno
    other = errno.EOPNOTSUPP if cause == errno.EINVAL else errno.EINVAL
    name = errno_name(cause)
    score = _ANOMALY if cause not in (errno.EINVAL, errno.EOPNOTSUPP, 0) else _LIKELY
    condition = f"!{{failed}} || {{error}} != {name}"
    yield (
        score,
        guess(f"success, or another cause than {name}", condition, as_a_refusal(call, other)),
    )
    if not call.result.type:
        yield _ECHOES, guess("success", "!{failed}", replacing(call, {"result": 0}))


def _on_outputs(
    check: _Check, event: Event, call: Call, earlier: list[Call], is_recent: bool
) -> Iterator[_Guess]:
    def guess(expected: str, terms: list[Term], changes: dict[str, Union[int, str]]) -> Witness:
        replacement = replacing(call, changes)
        return Witness(Subject.OUTPUT, event, expected, [], call, terms, replacement=replacement)

    if call.failed:
        if call.output("bad_wr").items and is_recent:
            index = int(check.bound) if check.bound and check.bound.isdigit() else 0
            term = Term("bad_wr", f"{{it}} == {{request {index}}}")
            expected = f"bad_wr points to request {index}"
            yield _NAMED, guess(expected, [term], {"bad_wr": f"&wr[{index}]"})
        return
    echoes: dict[str, list[tuple[Term, int]]] = {}
    for path, it in call.output_leaves():
        is_a_named_member = is_recent and "." in path and check.affinity(path) == _NAMED
        if it.type and is_a_named_member and (echo := _other_handle(path, it, earlier)):
            expected = f"{path.partition('.')[2]} is the one that {echo.call.name} had"
            term = Term(path, "{it} == {echo}", echo)
            yield _NAMED, guess(expected, [term], {path: echo.value.value})
        if it.type or it.kind in _NEVER_JUDGED_ALONE or (path == "result" and can_fail(call)):
            continue
        if not (is_recent or it.kind == "opaque"):
            continue
        score, name = check.affinity(path), path.partition(".")[2] or call.name
        if it.kind == "sockaddr":
            if it.value and not it.port:
                yield (
                    score + _LIKELY,
                    guess(f"{name} is empty", [Term(path, "{it}.sa_family == 0")], {path: 0}),
                )
            continue
        echo = _echo(call, path, it, earlier)
        if check.bound and _shows(it, check.seen):
            term = Term(path, f"{{it}} {check.relation} {check.bound}")
            expected = f"{name} {check.relation} {check.bound}"
            yield score + _SAME_VALUE, guess(expected, [term], {path: _meeting(check)})
        if it.kind.endswith("flags") or it.kind == "access":
            have = set(it.symbol.split(" | "))
            flags = have ^ set(echo.value.symbol.split(" | ")) if echo else set()
            for flag in sorted(
                flags | {each for each in check.names if each.startswith("IBV_WC_WITH")}
            ):
                if flag.isidentifier():
                    term = Term(path, f"!({{it}} & {flag})" if flag in have else f"{{it}} & {flag}")
                    expected = f"{name} {'lacks' if flag in have else 'has'} {flag}"
                    yield score + _ANOMALY, guess(expected, [term], {path: f"^{flag}"})
            continue
        if echo and not it.kind and it.value < echo.value.value:
            # If more would do as well, to demand just that much would blame a correct device.
            at_least = [Term(path, "{it} >= {echo}", echo)]
            expected = f"{name} is at least what {echo.call.name} had"
            yield score + _ECHOES, guess(expected, at_least, {path: echo.value.value + 1})
        if echo:
            term = Term(path, "{it} == {echo}", echo)
            echoes.setdefault(path.rpartition(".")[0], []).append((term, echo.value.value))
            expected = f"{name} is as {echo.call.name} {'gave' if echo.is_output else 'had'} it"
            yield score + _ECHOES, guess(expected, [term], {path: echo.value.value})
        if it.kind == "wc_status" and it.value == 0:
            continue
        if is_recent and not check.bound and (score or (it.value and isinstance(event, Wait))):
            condition, other = ("== 0", 0) if it.value else ("!= 0", 1)
            yield (
                score,
                guess(f"{name} {condition}", [Term(path, f"{{it}} {condition}")], {path: other}),
            )
    for parent, group in echoes.items():
        if len(group) > 1:
            expected = f"{parent} repeats what {group[0][0].echo.call.name} gave"  # type: ignore[union-attr]
            changes: dict[str, Union[int, str]] = {term.path: value for term, value in group}
            yield (
                check.affinity(parent) + _ECHOES + 1,
                guess(expected, [t for t, _ in group], changes),
            )


def _echo(call: Call, path: str, it: Value, earlier: list[Call]) -> Optional[Echo]:
    """The latest value of the same name, of a call on the same object, if it differs."""
    name = path.rpartition(".")[2]
    handles = {each.value for each in [*call.arguments, call.result] if each and _is_object(each)}
    for other in reversed(earlier):
        if other.failed or handles.isdisjoint(
            each.value for each in [*other.arguments, other.result] if each
        ):
            continue
        outputs = [] if other is call else [(True, *each) for each in other.output_leaves()]
        inputs = [(False, *each) for each in other.input_leaves() if each[1].value]
        for is_output, its_path, value in [*outputs, *inputs]:
            if its_path.rpartition(".")[2] == name and not (is_output and other.name == call.name):
                return Echo(other, its_path, value, is_output) if value.value != it.value else None
    return None


def _other_handle(path: str, it: Value, earlier: list[Call]) -> Optional[Echo]:
    for call in reversed(earlier):
        for its_path, value in call.input_leaves():
            same_name = its_path.rpartition(".")[2] == path.rpartition(".")[2]
            if same_name and value.value not in (0, it.value):
                return Echo(call, its_path, value, is_output=False)
    return None


def _is_object(value: Value) -> bool:
    return value.kind == "fd" or (bool(value.type) and value.kind not in ("ibv_context", "ibv_pd"))


def _shows(value: Value, text: str) -> bool:
    return not value.type and value.kind != "void" and text in (value.symbol, str(value.value))


def _meeting(check: _Check) -> Union[int, str]:
    """A value that meets the comparison."""
    assert check.bound
    is_number = check.bound.lstrip("-").isdigit()
    return int(check.bound) + _NEAREST[check.relation] if is_number else check.bound
