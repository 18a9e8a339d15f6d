"""Finds the source lines of code, with binutils' addr2line."""

import re
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Union

_SECONDS = 60


class Place(NamedTuple):
    function: str = ""
    suffix: str = ""
    """For a frame's line: " at FILE:LINE", or nothing if there is no debug information."""


def output_of(*command: Union[str, Path]) -> str:
    """Empty if the program is missing or fails, since a backtrace can do without it."""
    try:
        return subprocess.check_output(
            command, stderr=subprocess.DEVNULL, timeout=_SECONDS, errors="replace"
        )
    except (OSError, subprocess.SubprocessError):
        return ""


@lru_cache(maxsize=256)
def places(file: Path, addresses: tuple[str, ...], section: str = "") -> list[Place]:
    """With `section`, the addresses are offsets in that section of a file that is not linked."""
    options = ["--addresses", "--functions", "--inlines", "--demangle", f"--exe={file}"]
    options += [f"--section={section}"] if section else []
    answers = re.split(r"(?m)^0x[0-9a-f]+\n", output_of("addr2line", *options, *addresses))
    return [_place(answer.splitlines()) for answer in answers[1:]]


def _place(lines: list[str]) -> Place:
    """`lines` has a function and a place for each level of inlining, from the innermost."""
    known = [found[0] for line in lines[1::2] if (found := re.match(r"[^?].*:[1-9]\d*", line))]
    if not known:
        return Place()  # The function would only be the nearest exported one.
    inlined = f", inlined at {known[-1]}" if len(known) > 1 else ""
    return Place(lines[-2], f" at {known[0]}{inlined}")
