"""Byte strings as a trace has them: runs of one byte, of counting bytes, and of any others."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Union

RAMP_PERIOD = 251
_RAMP = bytes(range(1, RAMP_PERIOD + 1))


class Run(NamedTuple):
    kind: str
    """`same`, `ramp`, `hex`, or `unknown` for what was too long to record."""

    length: int
    content: Union[int, str]
    """The first byte, or all bytes in hexadecimal."""

    def expanded(self) -> bytes:
        if isinstance(self.content, str):
            return bytes.fromhex(self.content)
        if self.kind != "ramp":
            return bytes([self.content]) * self.length
        return (_RAMP * (self.length // RAMP_PERIOD + 2))[self.content - 1 :][: self.length]

    def part(self, start: int, end: int) -> "Run":
        if isinstance(self.content, str):
            return Run(self.kind, end - start, self.content[2 * start : 2 * end])
        ramped = (self.content - 1 + start) % RAMP_PERIOD + 1
        return Run(self.kind, end - start, ramped if self.kind == "ramp" else self.content)


class Data:
    def __init__(self, runs: Any) -> None:
        self.runs = [Run(*each) for each in runs]

    def __len__(self) -> int:
        return sum(run.length for run in self.runs)

    def __bytes__(self) -> bytes:
        return b"".join(run.expanded() for run in self.runs)

    @property
    def is_known(self) -> bool:
        return all(run.kind != "unknown" for run in self.runs)

    def placed(self, start: int = 0, end: int = 1 << 62) -> Iterator[tuple[int, Run]]:
        """The runs between two offsets, each with its own offset."""
        offset = 0
        for run in self.runs:
            first, last = max(start, offset), min(end, offset + run.length)
            if first < last:
                yield first, run.part(first - offset, last - offset)
            offset += run.length
