"""The process that plays one PCI card of a guest."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Optional

from ..devices.vfio_user import ModelCard
from ..errors import LabError
from .tethered import start_tethered

# A model is stuck if it leaves QEMU's messages unread for this many polls in a row.
_POLL_INTERVAL = 0.25
_POLLS_UNTIL_STUCK = 20


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


class Model:
    def __init__(
        self,
        card: ModelCard,
        suite_dir: Path,
        log: Path,
        on_failure: Callable[[str], None],
        cable: Optional[socket.socket] = None,
    ) -> None:
        """Another thread calls `on_failure`, with a sentence, if the model ends or gets stuck."""
        self._program = suite_dir / "models" / card.program
        if not self._program.is_file():
            raise LabError(f"There is no model {self._program}. Build the suite first.")
        self._card = card
        self._cable = cable
        self._log = log
        self._on_failure = on_failure
        self._process: Optional[subprocess.Popen[bytes]] = None
        self._killed = False

    @contextmanager
    def listening(self) -> Iterator[str]:
        """The path of a private socket. The model starts when QEMU connects to it."""
        with ExitStack() as stack:
            folder = os.open(stack.enter_context(tempfile.TemporaryDirectory()), os.O_PATH)
            stack.callback(os.close, folder)
            # $TMPDIR can be longer than the 107 bytes that a socket's path may have. Each card
            # needs a path of its own, or QEMU gives two cards the same interrupts.
            path = f"{os.path.realpath('/proc/self')}/fd/{folder}/card-{self._card.slot}"
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(path)
            listener.listen()
            started = stack.enter_context(ThreadPoolExecutor(1)).submit(self._start, listener)
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
            yield path
        started.result()

    def kill(self) -> None:
        self._killed = True
        if self._process:
            self._process.kill()
            self._process.wait()

    def _start(self, listener: socket.socket) -> None:
        link, _ = listener.accept()
        command = [str(self._program), "--socket", str(link.fileno()), *self._card.arguments]
        inherited = [link.fileno()]
        if self._cable:
            inherited.append(self._cable.fileno())
            command += ["--cable", str(inherited[-1])]
        with self._log.open("ab") as output:
            self._process = start_tethered(command, output, inherited)
        threading.Thread(target=self._watch, args=[self._process, link], daemon=True).start()

    def _watch(self, process: subprocess.Popen[bytes], link: socket.socket) -> None:
        # Our copy of the link stays open. So if the model dies, the guest waits until it is
        # stopped, and never sees a card that answers wrongly.
        with link:
            what = _await_failure(process, link)
            if not self._killed:
                self._on_failure(f"The model {self._program.name} {what}.")


def _await_failure(process: subprocess.Popen[bytes], link: socket.socket) -> str:
    polls, unread = 0, 0
    while polls < _POLLS_UNTIL_STUCK:
        try:
            return describe_exit(process.wait(_POLL_INTERVAL))
        except subprocess.TimeoutExpired:
            count = fcntl.ioctl(link, termios.FIONREAD, bytes(4))
            before, unread = unread, int.from_bytes(count, sys.byteorder)
            polls = polls + 1 if 0 < before == unread else 0
    return "stopped answering"
