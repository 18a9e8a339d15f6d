"""The saved state of a guest that has just booted. Under emulation it spares most of the wait."""

import hashlib
import os
import shutil
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..cache import SPARSE, cached, is_intact
from .monitor import Monitor
from .qemu import Qemu

_DEADLINE = 120.0


class Snapshot:
    def __init__(self, folder: Path, command: Sequence[str], shares_memory: bool) -> None:
        """`shares_memory` says that a model maps the guest's memory, and so that QEMU is new.

        Loading a stream touches every page, which allocates all of a shared memory. A new QEMU
        can load a sparse file instead.
        """
        # The guest has measured this host's clock, so its state is good for this boot only.
        host_boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        machine = repr((command, os.stat(command[0]).st_ctime_ns, shares_memory))
        self._prefix = f"snapshot-{host_boot}-"
        self._sparse = shares_memory
        self._name = f"state{SPARSE}" if shares_memory else "state"
        self.folder = folder / (self._prefix + hashlib.sha256(machine.encode()).hexdigest()[:12])

    def save(self, qemu: Qemu) -> None:
        """Save the machine if the cache can take it. Either way the machine runs on."""
        with suppress(OSError):
            cached(self.folder, lambda folder, _: self._write(qemu.monitor, folder), lambda _: None)
            for other in self.folder.parent.glob("*snapshot-*"):
                if self._prefix not in other.name:
                    shutil.rmtree(other) if other.is_dir() else other.unlink()
        qemu.monitor.execute("cont")

    def load(self, qemu: Qemu) -> None:
        """Resume a QEMU that waits for its state. Raises OSError if this state is of no use."""
        if not is_intact(self.folder):
            raise OSError("the snapshot is damaged")
        monitor, state = qemu.monitor, self.folder / self._name
        monitor.greet()
        if self._sparse:
            _migrate_by_file(monitor, "migrate-incoming", state)
        else:
            with (
                _migrate_by_socket(monitor, "migrate-incoming") as channel,
                state.open("rb") as file,
            ):
                channel.sendfile(file)
        monitor.await_status("query-status", ["running"])

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _write(self, monitor: Monitor, folder: Path) -> None:
        state = folder / self._name
        monitor.execute("migrate-set-parameters", {"max-bandwidth": 1 << 40})
        if self._sparse:
            _migrate_by_file(monitor, "migrate", state)
        else:
            with _migrate_by_socket(monitor, "migrate") as channel, state.open("wb") as file:
                shutil.copyfileobj(channel.makefile("rb"), file)
        if monitor.await_status("query-migrate", ["completed", "failed"]) == "failed":
            raise OSError("QEMU could not save the machine")
        monitor.await_status("query-status", ["postmigrate"])


def _migrate_by_file(monitor: Monitor, command: str, file: Path) -> None:
    capability = {"capability": "mapped-ram", "state": True}
    monitor.execute("migrate-set-capabilities", {"capabilities": [capability]})
    address = {"transport": "file", "filename": str(file), "offset": 0}
    monitor.execute(command, {"channels": [{"channel-type": "main", "addr": address}]})


def _migrate_by_socket(monitor: Monitor, command: str) -> socket.socket:
    """An old QEMU cannot open a file for this, and a new one refuses a file's descriptor."""
    ours, theirs = socket.socketpair()
    ours.settimeout(_DEADLINE)
    with theirs:
        monitor.execute("getfd", {"fdname": "state"}, [theirs.fileno()])
    monitor.execute(command, {"uri": "fd:state"})
    return ours
