"""The QEMU machine that the guest runs on."""

from __future__ import annotations

import os
import re
import select
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

from ..devices.vfio_user import ModelCard
from ..foreign_programs import loader_command
from ..host_tools import tool
from ..image import Image
from .cable import Plug
from .model import Model, describe_exit
from .monitor import Monitor
from .tethered import start_tethered

CHANNELS = ("agent", "setup", "monitor")
_MODEL_DEADLINE_MS = 15_000
_EXIT_DEADLINE = 10.0

_KERNEL_ARGUMENTS = (
    *("rdinit=/lab/init", "console=ttyS0", "log_buf_len=1M", "printk.devkmsg=on", "panic=-1"),
    "loglevel=5",  # Warnings and worse; the agent reads the rest from /dev/kmsg.
    "oops=panic",  # An oops often leaves its process unkillable, which costs a whole deadline.
    *("no_timer_check", "tsc=reliable"),  # A busy host makes the guest's timers look broken.
    # The emulator can miss code that one CPU patches while another runs it, and the kernel does
    # much of that as it starts. So the second CPU comes up afterwards, if at all.
    *("maxcpus=1", "noreplace-smp"),
    "acpiphp.disable=1",  # The guest rescans a bus when it expects a card.
    # The rest save time.
    *("mitigations=off", "cryptomgr.notests", "audit=0", "cgroup_disable=memory", "psi=0"),
    *("lsm=capability", "randomize_kstack_offset=off"),
    "lpj=10000000",  # The second CPU would time its delay loop for over 3 s.
    "norandmaps",  # Code at a new address has to be translated again.
)

_CPU = {
    "kvm": "host",
    # Five-level paging and bytewise string moves are slow to emulate.
    "tcg": "max,la57=off,erms=off,fsrm=off",
}


def kvm_usable() -> bool:
    # Some sandboxes offer a /dev/kvm that cannot run a guest. Their CPUs lack these flags.
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and bool(
        re.search(r"^flags.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    )


def _program(image: Image) -> list[str]:
    if not (root := image.qemu):
        return [tool("qemu-system-x86_64")]
    return [
        *(*loader_command(root), str(root / "usr/bin/qemu-system-x86_64")),
        *("-L", str(root / "usr/share/qemu"), "-L", str(root / "usr/share/seabios")),
        *("-name", "lab,process=qemu-system-x86"),  # Otherwise ps shows the loader's name.
    ]


def _cpu(image: Image, accelerator: str) -> str:
    # After cmpxchg16b, the host's QEMU 7.2 now and then corrupts the flags, and the guest panics.
    return _CPU[accelerator] + (",cx16=off" if accelerator == "tcg" and not image.qemu else "")


def _share_of_the_host(tag: str) -> list[str]:
    return [
        *("-fsdev", f"local,id={tag},path=/,security_model=none,readonly=on,multidevs=remap"),
        *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
    ]


def machine_command(image: Image, accelerator: str, end: int | None = None) -> list[str]:
    """The console is standard output. `end` is the guest's end of a cable, if it has one."""
    parameters = [each for device in image.holds for each in device.module_parameters]
    arguments, card = [*_KERNEL_ARGUMENTS, *parameters], []
    slots = [each.slot for each in image.cards]
    bridges = [f"pci-bridge,id=bridge{n},chassis_nr={n},addr={n:x},shpc=off" for n in slots]
    if end:
        arguments.append(f"lab_end={end}")  # The kernel passes it to init as a variable.
        card = ["-device", f"virtio-net-pci,netdev=wire,mac=02:00:00:00:02:0{end},romfile="]
    return [
        *_program(image),
        *("-accel", accelerator, "-cpu", _cpu(image, accelerator), "-smp", "2", "-m", "1024"),
        *("-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot"),
        *("-kernel", str(image.kernel), "-initrd", str(image.initramfs)),
        *("-append", " ".join(arguments)),
        *card,
        *chain(*(("-device", bridge) for bridge in bridges)),
        *chain(*dict.fromkeys(device.qemu_arguments for device in image.holds)),
        *chain(*(("-device", each.far_end) for each in image.cards if each.netdev)),
        *("-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"),
        *_share_of_the_host("host"),
        *_share_of_the_host("uncached"),  # A share can be mounted in only one way at a time.
        *("-device", "virtio-serial-pci,max_ports=3"),
        *("-device", "virtserialport,chardev=agent,name=agent"),
        *("-device", "virtserialport,chardev=setup,name=setup"),
        *("-qmp", "chardev:monitor"),
    ]


class Qemu:
    """A QEMU process, with a socket to each of its virtio ports and to its monitor."""

    def __init__(
        self,
        command: Sequence[str],
        console_log: Path,
        incoming: bool,
        plug: Plug | None,
        cards: Sequence[ModelCard] = (),
    ) -> None:
        """Boot the machine, or with `incoming` wait for a saved state."""
        self.sockets: dict[str, socket.socket] = {}
        arguments = list(command)
        inherited = []
        with ExitStack() as ours_until_started:
            for name in CHANNELS:
                self.sockets[name], far_end = socket.socketpair()
                inherited.append(ours_until_started.enter_context(far_end).fileno())
                arguments += ["-chardev", f"socket,id={name},fd={inherited[-1]}"]
            if plug:
                inherited.append(plug.wire.fileno())
                arguments += ["-netdev", f"socket,id=wire,fd={inherited[-1]}"]
            for netdev in [card.netdev for card in cards if card.netdev]:
                self.sockets[netdev], far_end = socket.socketpair()
                inherited.append(ours_until_started.enter_context(far_end).fileno())
                arguments += ["-netdev", f"socket,id={netdev},fd={inherited[-1]}"]
            if incoming:
                arguments += ["-incoming", "defer"]
            log = ours_until_started.enter_context(console_log.open("ab"))
            self._process = start_tethered(arguments, log, inherited)
        self.monitor = Monitor(self.sockets["monitor"])
        self._console_log = console_log
        self._killed_by_us = False
        self._models: list[Model] = []
        self._model_failure: str | None = None

    def plug_in(self, card: ModelCard, suite_dir: Path) -> None:
        """Starts a card's model, and adds the card to the running machine."""
        cable = self.sockets[card.netdev] if card.netdev else None
        model = Model(card, suite_dir, self._console_log, self._end_without_model, cable)
        self._models.append(model)
        device = {"driver": "vfio-user-pci", "bus": f"bridge{card.slot}", "addr": "0"}
        with model.listening() as path:
            link = {"socket": {"type": "unix", "path": path}, "x-msg-timeout": _MODEL_DEADLINE_MS}
            self.monitor.execute("device_add", {**device, **link})

    def _end_without_model(self, failure: str) -> None:
        # A model also ends when QEMU does, and is then not to blame.
        if self._exit_status() is None:
            self._model_failure = failure
            self._process.kill()

    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """The sockets stay open, so that whoever is reading one sees its end."""
        if self._exit_status() is None:
            self._killed_by_us = True
            self._process.kill()
        self._process.wait()
        for model in self._models:
            model.kill()

    def outside_failure(self) -> str | None:
        """What ended QEMU, unless that was the guest or kill()."""
        status = self._exit_status()
        if status is None:
            return None
        # QEMU exits with 0 after SIGTERM, just as it does after a panic.
        if reason := self.monitor.shutdown_reason():
            return "QEMU was ended by a signal from outside." if reason == "host-signal" else None
        if self._model_failure and status == -signal.SIGKILL:
            return self._model_failure
        return None if self._killed_by_us or status == 0 else f"QEMU {describe_exit(status)}."

    def _exit_status(self) -> int | None:
        """A QEMU that has hung up is about to exit, so this waits for its status."""
        hang_up = select.poll()
        with suppress(ValueError, subprocess.TimeoutExpired):  # ValueError: after close().
            hang_up.register(self.sockets["agent"], select.POLLRDHUP)
            if hang_up.poll(0):
                self._process.wait(_EXIT_DEADLINE)
        return self._process.poll()

    def close(self) -> None:
        self.kill()
        for channel in self.sockets.values():
            channel.close()
