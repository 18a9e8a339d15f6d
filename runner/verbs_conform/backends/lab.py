"""Agents in QEMU guests."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Optional

from .. import lab
from ..catalogue.suite import Suite
from ..config.port_names import SECOND_GUEST, PortName
from ..config.settings import Counters, Placement
from ..lab.devices import ALL_DEVICES
from ..lab.devices.vfio_user import QEMU_FILES
from ..support.errors import UsageError
from .base import CASES_PER_WORKER, Backend, Machine

# While one guest waits, another can use its CPU. That gains less, so it takes more work to pay.
_CASES_PER_SHARING_GUEST = 800
# Variables with these prefixes configure rdma-core, so the guest gets them from the user.
_STEERING_PREFIXES = (
    *("RDMAV_", "RDMA_", "RDMACM_", "IBV_", "VERBS_LOG_", "LD_LIBRARY_PATH"),
    *("MLX4_", "MLX5_", "EFA_", "HNS_", "IRDMA_", "BNXT_", "RXE_", "SIW_"),
)


def _unless_named(placement: Placement) -> Sequence[str]:
    return [each.names[0] for each in ALL_DEVICES] if placement.whole_lab else lab.DEFAULT_DEVICES


def guest_devices(placement: Placement) -> list[str]:
    """The devices that a guest of this run holds."""
    tested = [port.device for port in placement.devices] or _unless_named(placement)
    peer = placement.peer
    return [*tested, *([peer.device] if peer and peer != SECOND_GUEST else [])]


def lab_providers(placement: Placement) -> list[str]:
    held = lab.devices_named(guest_devices(placement)) if placement.lab else []
    return [each.provider for each in held]


class LabBackend(Backend):
    disposable = True

    def __init__(
        self,
        suite: Suite,
        variables: Mapping[str, str],
        placement: Placement,
        say: Callable[[str], None],
    ) -> None:
        steering = {k: v for k, v in os.environ.items() if k.startswith(_STEERING_PREFIXES)}
        self._suite = suite
        self._counters = placement.counters or Counters()
        self._variables = {**steering, **variables, **self._counters.variables}
        self._placement = placement
        self._say = say
        self._guests_per_worker = 2 if placement.peer == SECOND_GUEST else 1
        self.default_ports = [PortName(name, 1) for name in _unless_named(placement)]

    def prepare(self) -> None:
        if self._guests_per_worker > 1 and any(map(self.is_model, guest_devices(self._placement))):
            raise UsageError(
                "--peer lab cannot join the models of two guests. Name the card's other port, "
                "as in --peer NAME:2"
            )
        given, flags = self._placement, self._counters.module_flags
        kernel, names = given.kernel or lab.DEFAULT_KERNEL, guest_devices(given)
        self._image = lab.prepare(
            kernel, self._say, given.modules, names, given.module_sources, flags
        )
        if given.newer_qemu:
            self._image = replace(self._image, qemu=QEMU_FILES.fetch(self._say))
        self.default_ports = [PortName(name, 1) for name in self._image.devices]
        self.missing_devices = self._image.unbuilt
        if self._guests_per_worker > 1 and (lacking := self._image.lacks_for_a_cable):
            raise UsageError(f"--peer lab needs a kernel with {' and '.join(lacking)}")

    def machine(self, console_log: Path, parallel: bool = False, plug: Any = None) -> Machine:
        # Emulating a second CPU doubles the cost of a case.
        cpus = self._placement.lab_cpus or (2 if parallel else 1)
        folder, size = self._suite.folder, self._counters.size
        return lab.Guest(self._image, folder, console_log, self._variables, cpus, plug, size)

    def cable(self) -> contextlib.AbstractContextManager[Sequence[Any]]:
        return lab.cable()

    def entering(self, folder: Optional[Path]) -> list[str]:
        return ["/lab/enter", str(folder.resolve()) if folder else ""]

    def kernel_symbols(self) -> Mapping[str, Path]:
        return self._image.symbols

    def device_across_the_link(self, device: str) -> Optional[str]:
        return next((each.across[device] for each in ALL_DEVICES if device in each.across), None)

    def is_model(self, device: str) -> bool:
        return any(each.cards for each in ALL_DEVICES if device in each.names)

    def worker_count(self, cases: int) -> int:
        def workers(on_each_cpu: int, cases_for_each: int) -> int:
            room = lab.guests_that_fit(on_each_cpu=on_each_cpu) // self._guests_per_worker
            return min(room, cases // cases_for_each)

        return max(1, workers(1, CASES_PER_WORKER), workers(2, _CASES_PER_SHARING_GUEST))
