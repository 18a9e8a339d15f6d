"""The file that a guest's console, or an agent's standard error, is appended to."""

from contextlib import suppress
from pathlib import Path


class LoggedConsole:
    """The console of a machine. The file does not exist until the machine has started."""

    def __init__(self, console_log: Path) -> None:
        self._console_log = console_log

    def console_size(self) -> int:
        return self._console_log.stat().st_size if self._console_log.exists() else 0

    def console_since(self, offset: int) -> str:
        with suppress(FileNotFoundError), self._console_log.open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace").replace("\r\n", "\n")
        return ""
