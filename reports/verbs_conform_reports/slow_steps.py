"""Tells the user what a command is busy with, but only if that takes long."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from .text import one_line

SECONDS_OF_SILENCE = 5.0


@contextlib.contextmanager
def announced_if_slow(step: str) -> Iterator[None]:
    timer = threading.Timer(SECONDS_OF_SILENCE, print, [one_line(step)], {"file": sys.stderr})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
