"""Prints one line at once. Text from a device or a log cannot break it, or steer the terminal."""

import sys

from verbs_conform_reports.text import one_line


def say(line: str) -> None:
    print(one_line(line), flush=True)


def say_on_stderr(line: str) -> None:
    """For a command whose standard output is its product."""
    print(one_line(line), file=sys.stderr, flush=True)
