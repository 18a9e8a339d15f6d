"""Pieces of GitHub's and GitLab's Markdown that escape text from a device, a log or a user."""

import re
from collections.abc import Iterable

from .text import clipped, one_line, printable

_LONGEST_SPAN = 300


def code(text: str) -> str:
    """Unlike escaped text, a code span cannot become a link or mention anyone."""
    text = clipped(one_line(text), _LONGEST_SPAN)
    fence = "`" * (_longest_backticks(text) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"


def code_block(text: str) -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}text\n{printable(text)}\n{fence}"


def table_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"


def section(title: str, items: list[str], room: int, separator: str = "\n") -> list[str]:
    """The blocks of a section that holds as many items as fit in `room` characters."""
    shown = []
    for item in items:
        room -= len(item) + len(separator)
        if room < 0:
            break
        shown.append(item)
    blocks = [f"### {title}", separator.join(shown)]
    if hidden := len(items) - len(shown):
        blocks.append(f"... and {hidden} more.")
    return blocks if items else []


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
