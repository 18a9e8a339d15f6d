"""One running guest of the lab."""

from __future__ import annotations

import base64
import os
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from ...support.build_ids import KERNEL, build_id
from ...support.console_log import LoggedConsole
from ..devices import devices_named
from ..errors import LabError, last_lines
from ..image import Image
from . import shared_memory
from .cable import Plug
from .clock import keeps_time
from .qemu import Qemu, kvm_usable, machine_command
from .snapshot import Snapshot

# Seconds. A broken KVM hangs, so it gets less before emulation takes over.
_KVM_BOOT_DEADLINE = 30.0
_BOOT_DEADLINE = 300.0
_AGENT_DEADLINE = 120.0

_BOOTS = 4
_LAUNCH_LIMIT = 16384

_RDMA_CORE_MODULES = ("ib_", "iw_", "rdma_")


def launch_arguments(suite_dir: Path, environment: Mapping[str, str], cpus: int = 1) -> bytes:
    """The arguments of guest_files/launch, each ended by NUL."""
    for name, value in environment.items():
        if not name or name.startswith("-") or "=" in name or "\0" in name + value:
            raise LabError(f"Cannot pass {name!r} to the lab: not a valid environment variable.")
    words = [str(cpus), str(suite_dir), *(f"{name}={value}" for name, value in environment.items())]
    body = b"".join(os.fsencode(word) + b"\0" for word in words)
    if len(body) > _LAUNCH_LIMIT:
        raise LabError(f"The variables for the lab exceed {_LAUNCH_LIMIT} bytes. Pass fewer.")
    return body


class Guest(LoggedConsole):
    """Runs the suite's agent in QEMU. Every start() gives a fresh guest, on the same log."""

    def __init__(
        self,
        image: Image,
        suite_dir: Path,
        console_log: Path,
        environment: Mapping[str, str] = {},
        cpus: int = 1,
        plug: Plug | None = None,
        counter_bytes: int = 0,
    ) -> None:
        """With `counter_bytes`, each start leaves a file of that much shared memory by the log."""
        super().__init__(console_log)
        self._counter_bytes = counter_bytes
        self._image = image
        self._suite_dir = suite_dir.resolve()
        self._environment = dict(environment)
        self._cpus = cpus
        self._plug = plug
        self._qemu: Qemu | None = None
        self._build_ids: dict[str, str] = {}
        self._console_start = 0
        self._stopped = False
        self._stop_lock = threading.Lock()

    def __enter__(self) -> Guest:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def start(self) -> socket.socket:
        """Boot, and return the stream to the agent with its hello line still unread."""
        if not os.access(self._suite_dir / "agent", os.X_OK):
            raise LabError(f"There is no agent in {self._suite_dir}. Build the suite first.")
        arguments = launch_arguments(self._suite_dir, self._environment, self._cpus)
        self._stopped = False
        try:
            qemu = self._bring_up()
            for card in self._image.cards:
                qemu.plug_in(card, self._suite_dir)
            sockets = qemu.sockets
            sockets["setup"].sendall(b"%d %d\n%s" % (time.time(), len(arguments), arguments))
            self._await_output(sockets["agent"], _AGENT_DEADLINE, "The lab's agent did not start")
            self._read_build_ids(sockets["setup"])
        except OSError as failure:
            self.stop()
            cause = self.outside_failure() or ""
            raise LabError(f"Cannot start the lab: {failure}. {cause}".strip()) from None
        except BaseException:
            self.stop()
            raise
        return sockets["agent"]

    def stop(self) -> None:
        """Kill QEMU, which ends the stream for its reader. Another thread's start() then fails."""
        with self._stop_lock:
            self._stopped = True
            if self._qemu:
                self._qemu.kill()

    def alive(self) -> bool:
        return self._qemu is not None and self._qemu.alive()

    def outside_failure(self) -> str | None:
        """After a lost stream: a sentence that names the cause, unless the guest itself died."""
        return self._qemu.outside_failure() if self._qemu else None

    def scenario_args(self, device: str) -> list[str]:
        """The flags that let a scenario on `device` use the lab's network and control program."""
        name = device.partition(":")[0]
        [record] = devices_named([name])
        script = record.scripted_peers.get(name)
        return [
            *("--lab-control", "/lab/control"),
            *("--unreachable-address", record.unreachable_address),
            *("--multicast-group", record.multicast_group),
            *(("--scripted-peer", script) if script else ()),
        ]

    def build_ids(self) -> dict[str, str]:
        """Those of the running kernel, of its RDMA modules, and of any module that was replaced."""
        return self._build_ids

    def _read_build_ids(self, setup: socket.socket) -> None:
        replaced = self._image.replaced
        recorded = (KERNEL, *_RDMA_CORE_MODULES, *(device.provider for device in self._image.holds))
        self._build_ids = {}
        setup.settimeout(_AGENT_DEADLINE)
        with setup.makefile("r") as lines:
            for line in takewhile(lambda line: line != "end\n", lines):
                if line.startswith("notes "):
                    _, name, notes = line.split(" ", 2)
                    if name.startswith(recorded) or name in replaced:
                        self._build_ids[name] = build_id(base64.b64decode(notes))
        for name, wanted in replaced.items():
            if (running := self._build_ids.get(name)) != wanted:
                raise LabError(f"The guest runs build {running} of {name}, not yours ({wanted}).")

    def _bring_up(self) -> Qemu:
        """Return a machine whose init waits for the launch message."""
        end = self._plug.end if self._plug else None
        counters = shared_memory.DEVICE_ARGUMENTS if self._counter_bytes else ()
        if kvm_usable():
            with suppress(LabError):
                command = [*machine_command(self._image, "kvm", end), *counters]
                return self._boot(command, _KVM_BOOT_DEADLINE)

        command = [*machine_command(self._image, "tcg", end), *counters]
        snapshot = Snapshot(self._image.kernel.parent, command, bool(self._image.cards))
        if snapshot.folder.exists():
            try:
                qemu = self._run_qemu(command, incoming=True)
                snapshot.load(qemu)
                return qemu
            except OSError:
                if not self._stopped:
                    snapshot.discard()
        for _ in range(_BOOTS):
            qemu = self._boot(command, _BOOT_DEADLINE)
            if keeps_time(qemu.sockets["setup"]):
                snapshot.save(qemu)
                return qemu
        raise LabError(
            f"The guest's clock ran at the wrong speed after each of {_BOOTS} boots. That happens "
            "on a very busy host, so try again when this one has less to do."
        )

    def _boot(self, command: list[str], seconds: float) -> Qemu:
        qemu = self._run_qemu(command, incoming=False)
        self._await_output(qemu.sockets["setup"], seconds, "The lab did not boot")
        qemu.monitor.greet()
        return qemu

    def _run_qemu(self, command: list[str], incoming: bool) -> Qemu:
        self._close()
        self._console_log.parent.mkdir(parents=True, exist_ok=True)
        self._console_start = self.console_size()
        if size := self._counter_bytes:
            command = [*command, *shared_memory.backend_arguments(self._console_log, size)]
        with self._stop_lock:
            if self._stopped:
                raise LabError("The lab was stopped while it started.")
            self._qemu = Qemu(command, self._console_log, incoming, self._plug, self._image.cards)
            return self._qemu

    def _close(self) -> None:
        if self._qemu:
            self._qemu.close()

    def _await_output(self, port: socket.socket, seconds: float, failure: str) -> None:
        port.settimeout(seconds)
        cause = None
        try:
            if port.recv(1, socket.MSG_PEEK):
                port.settimeout(None)
                return
        except socket.timeout:
            cause = f"There was no answer in {seconds:.0f} s."
        except ConnectionError:
            pass
        cause = cause or self.outside_failure() or "The guest stopped."
        raise LabError(
            f"{failure}. {cause} Look for the cause in {self._console_log}, which ends:\n"
            + last_lines(self.console_since(self._console_start))
        )
