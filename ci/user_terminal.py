"""A terminal for a test to type into, as a user would."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Optional, Union

_PATIENCE = 180.0


class UserTerminal:
    def __init__(
        self,
        command: Sequence[Union[str, Path]],
        variables: Mapping[str, str],
        folder: Optional[Path] = None,
    ) -> None:
        self._keyboard, self._screen = os.openpty()
        self._unread = b""
        self._settings = termios.tcgetattr(self._screen)
        self.resize(30, 100)
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=self._screen,
            stdout=self._screen,
            stderr=self._screen,
            cwd=folder,
            env={**variables, "TERM": "dumb"},
        )

    def __enter__(self) -> "UserTerminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._keyboard)
        os.close(self._screen)

    def type(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self._screen, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read_until(self, pattern: str) -> str:
        """What was shown since the last call, up to the end of the pattern."""
        deadline = time.monotonic() + _PATIENCE
        while not (found := re.search(pattern.encode(), self._unread)):
            has_ended = self._process.poll() is not None
            if select.select([self._keyboard], [], [], 0.1)[0]:
                self._unread += os.read(self._keyboard, 1 << 16)
            elif has_ended or time.monotonic() > deadline:
                raise TimeoutError(f"no {pattern!r} in:\n{self._unread.decode(errors='replace')}")
        shown, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return shown.decode(errors="replace")

    def exit_code(self) -> int:
        """Also checks that the program has put the terminal back as it was."""
        code = self._process.wait(_PATIENCE)
        assert termios.tcgetattr(self._screen) == self._settings
        return code
