"""Folds statements that repeat into loops. The program makes the same calls as before."""

import re
from collections.abc import Sequence
from typing import Optional

from .program import VARIABLE, Role, Statement

_NUMBER = re.compile(r'"(?:\\.|[^"\\])*"|[$@]\d+[$@]|(?<![\w.])(0x[0-9a-f]+|\d+)(?![\w.])')
_LONGEST_BODY = 48
_FEWEST_TURNS = 3


def in_terms_of_i(texts: Sequence[str]) -> Optional[str]:
    """One text that stands for all, if they differ only in numbers that change by a fixed step."""
    pieces = [_NUMBER.split(_NUMBER.sub(_shielded, each)) for each in texts]
    if any(each[::2] != pieces[0][::2] for each in pieces):
        return None
    whole = list(pieces[0])
    for place in range(1, len(whole), 2):
        numbers = [int(each[place], 0) for each in pieces]
        step = (numbers[1] - numbers[0]) % 2**64
        if any((numbers[0] + i * step - it) % 2**64 for i, it in enumerate(numbers)):
            return None
        if step:
            sign, size = ("-", 2**64 - step) if step >= 2**63 else ("+", step)
            term = "i" if size == 1 else f"{size} * i" if size < 2**16 else f"{size:#x}ULL * i"
            whole[place] = (
                term if (numbers[0], sign) == (0, "+") else f"({whole[place]} {sign} {term})"
            )
    return re.sub(r"_\0([0-9a-f]+)\0", lambda it: bytes.fromhex(it[1][1:]).decode(), "".join(whole))


def _shielded(found: "re.Match[str]") -> str:
    """Strings and variables hold digits too."""
    return found[0] if found[1] else f"_\0f{found[0].encode().hex()}\0"


def with_loops(statements: Sequence[Statement]) -> list[Statement]:
    shapes = [
        hash((each.thread, _NUMBER.sub("#", "\n".join(each.lines)), each.role is Role.JUDGES and i))
        for i, each in enumerate(statements)
    ]
    last_use = {number: index for index, each in enumerate(statements) for number in each.uses}
    folded, start = [], 0
    while start < len(statements):
        loop, length = _loop_at(statements, shapes, last_use, start) or (statements[start], 1)
        folded.append(loop)
        start += length
    return folded


def _loop_at(
    statements: Sequence[Statement], shapes: list[int], last_use: dict[int, int], start: int
) -> Optional[tuple[Statement, int]]:
    runs = []
    for size in range(1, _LONGEST_BODY + 1):
        body, turns = shapes[start : start + size], 1
        while shapes[start + turns * size : start + (turns + 1) * size] == body:
            turns += 1
        if turns >= _FEWEST_TURNS:
            runs.append((-turns * size, size, turns))
    for _, size, most in sorted(runs):
        texts: list[str] = []
        first = [n for each in statements[start : start + size] for n in sorted(each.declares)]
        for begin in range(start, start + most * size, size):
            turn = statements[begin : begin + size]
            own = dict(zip((n for each in turn for n in sorted(each.declares)), first))
            text = _renamed("\n".join(line for each in turn for line in each.lines), own)
            fits = len(texts) < 2 or in_terms_of_i([*texts[-2:], text]) is not None
            if not fits or any(last_use.get(n, 0) >= begin + size for n in own):
                break
            texts.append(text)
        general = in_terms_of_i(texts) if len(texts) >= _FEWEST_TURNS else None
        if general is not None and "int i = " not in general:
            head, lines = f"for (int i = 0; i < {len(texts)}; i++)", general.split("\n")
            is_plain = len(lines) == 1
            lines = [head + " {" * (not is_plain), *(f"  {each}" for each in lines)]
            loop = Statement(lines + ["}"] * (not is_plain), thread=statements[start].thread)
            return loop, len(texts) * size
    return None


def _renamed(text: str, numbers: dict[int, int]) -> str:
    return VARIABLE.sub(lambda it: f"{it[0][0]}{numbers.get(int(it[1]), it[1])}{it[0][0]}", text)
