"""An agent that is a child process, or that is reached through one."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Optional

from ..lab.kernel.tree import installed_symbols
from ..support.build_ids import running_here
from ..support.console_log import LoggedConsole
from ..support.errors import Unavailable
from .base import Backend, Machine

_SECONDS_TO_EXIT = 3.0


class ChildMachine(LoggedConsole):
    """The console of this machine is the standard error of the child."""

    def __init__(self, command: list[str], console_log: Path, variables: Mapping[str, str]) -> None:
        super().__init__(console_log)
        self._environment = {**os.environ, **variables}
        self._command = command
        self._process: Optional[subprocess.Popen[bytes]] = None
        self._stream: Optional[socket.socket] = None

    def start(self) -> socket.socket:
        self._stream, theirs = socket.socketpair()
        try:
            with theirs, self._console_log.open("ab") as console:
                # In its own session, so that Ctrl-C reaches the runner alone.
                self._process = subprocess.Popen(
                    self._command,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=console,
                    env=self._environment,
                    start_new_session=True,
                )
        except OSError as error:
            raise Unavailable(f"cannot start the agent: {error}") from None
        return self._stream

    def stop(self) -> None:
        if self._stream:
            self._stream.close()
        if process := self._process:
            # At the end of its input a healthy agent kills its cases and exits by itself.
            for insist in (process.terminate, process.kill, None):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_TO_EXIT)
                    return
                if insist:
                    insist()

    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def outside_failure(self) -> Optional[str]:
        return None

    def scenario_args(self, device: str) -> list[str]:
        return []


class LocalMachine(ChildMachine):
    def __init__(self, suite_folder: Path, console_log: Path, variables: Mapping[str, str]) -> None:
        command = [str(suite_folder / "agent"), "--suite", str(suite_folder)]
        super().__init__(command, console_log, variables)

    def build_ids(self) -> dict[str, str]:
        return running_here()


class LocalBackend(Backend):
    def __init__(self, suite_folder: Path, variables: Mapping[str, str]) -> None:
        self._suite_folder = suite_folder
        self._variables = variables

    def machine(self, console_log: Path, parallel: bool = False, plug: Any = None) -> Machine:
        return LocalMachine(self._suite_folder, console_log, self._variables)

    def kernel_symbols(self) -> Mapping[str, Path]:
        return installed_symbols(Path("/"), os.uname().release)
