"""`--coverage`: a run on builds that count their lines, and the page that it leaves."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .. import lab
from ..backends.lab import guest_devices
from ..config.settings import Counters, Placement
from ..lab.coverage.counters import memory_size
from ..lab.coverage.instrumented import instrument
from ..lab.coverage.page import write_page
from ..lab.vm.shared_memory import SUFFIX

FOLDER = "coverage"


class Coverage:
    def __init__(self, asked: Placement, say: Callable[[str], None]) -> None:
        kernel, devices = asked.kernel or lab.DEFAULT_KERNEL, guest_devices(asked)
        built = instrument(kernel, devices, [], asked.modules, asked.rdma_core, say)
        self._slots = built.slots
        self.placement = replace(
            asked,
            modules=[*asked.modules, *built.modules],
            rdma_core=built.rdma_core or asked.rdma_core,
            counters=Counters(memory_size(built.slots), built.variables),
        )
        """What the workers run, in place of what was asked for."""

    def write_page(self, results_folder: Path) -> str:
        """Call it when every guest has ended. Returns a line for the user."""
        guests = sorted(results_folder.glob(f"logs/**/*{SUFFIX}"))  # Those of a resumed run too.
        shares = write_page(self._slots, guests, results_folder / FOLDER)
        listed = ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
        return f"Lines reached: {listed}. See {results_folder / FOLDER / 'index.html'}"
