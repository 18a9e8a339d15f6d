"""The console that progress and summaries are printed on."""

import os
import sys
from typing import IO, Any, cast

from rich import box
from rich.console import Console
from rich.table import Table

from .model import FAILURES, Outcome

STYLES = {Outcome.PASS: "green", Outcome.WARN: "yellow", **dict.fromkeys(FAILURES, "red")}


def open_console() -> Console:
    """A console that does not interpret markup, and never wraps a line."""
    output = cast(IO[str], _ExpendableOutput())
    console = Console(file=output, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    return console


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


class _ExpendableOutput:
    """Standard output that ignores a closed pipe (`| head`), so the run keeps its results."""

    def write(self, text: str) -> int:
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stdout, name)
