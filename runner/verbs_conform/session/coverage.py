"""`--coverage`: a run on builds that count their lines, and the page that it leaves."""

from collections.abc import Callable
from pathlib import Path

from ..backends.lab import guest_devices
from ..config.settings import Placement
from ..lab.coverage.instrumented import instrument
from ..lab.coverage.page import write_page
from ..lab.vm.shared_memory import SUFFIX

FOLDER = "coverage"


class Coverage:
    def __init__(self, asked: Placement, say: Callable[[str], None]) -> None:
        self.placement, self._slots = instrument(asked, guest_devices(asked), say)

    def write_page(self, results_folder: Path) -> str:
        """Call it when every guest has ended. Returns a line for the user."""
        guests = sorted(results_folder.glob(f"logs/**/*{SUFFIX}"))  # Those of a resumed run too.
        shares = write_page(self._slots, guests, results_folder / FOLDER)
        listed = ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
        return f"Lines reached: {listed}. See {results_folder / FOLDER / 'index.html'}"
