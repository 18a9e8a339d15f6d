"""Attaches this process's own standard streams to a program that an agent runs."""

import contextlib
import os
import select
import sys
import termios
import tty
from collections.abc import Iterator
from functools import partial

from .attachment import Attachment

_INPUT, _OUTPUT, _ERRORS = 0, 1, 2


def output_only() -> Attachment:
    """The program reads nothing, and Ctrl-C stays with this process."""
    sys.stdout.flush()
    return Attachment(partial(_write_all, _OUTPUT), partial(_write_all, _ERRORS))


@contextlib.contextmanager
def own_streams() -> Iterator[Attachment]:
    """If the user is at a terminal, the program gets one too, and with it every key."""
    attachment = output_only()
    if _is_in_the_background():  # Reading the terminal would stop this process.
        yield attachment
        return
    attachment.source = _INPUT
    if not (os.isatty(_INPUT) and os.isatty(_OUTPUT)):
        yield attachment
        return
    attachment.terminal, attachment.errors_apart = _OUTPUT, not os.isatty(_ERRORS)
    before = termios.tcgetattr(_INPUT)
    tty.setraw(_INPUT, termios.TCSADRAIN)  # This keeps what was typed while the guest started.
    try:
        yield attachment
    finally:
        with contextlib.suppress(termios.error):  # The terminal may have been closed.
            termios.tcsetattr(_INPUT, termios.TCSADRAIN, before)


def _is_in_the_background() -> bool:
    try:
        return os.tcgetpgrp(_INPUT) != os.getpgrp()
    except OSError:  # The input is not this process's terminal.
        return False


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])  # Another program may have made it non-blocking.
        data = data[os.write(descriptor, data) :]
