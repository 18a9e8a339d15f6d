"""Chooses what a run measures, and builds that."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from ..devices import devices_named
from ..errors import LabError, UnusableBuild
from ..host_tools import require_tools
from ..image import headers_of
from ..kernel.builder import ModuleSource
from ..kernel.module_file import read_module
from ..vm.shared_memory import GUEST_PATH
from .counters import Binary, Slot, lay_out
from .drivers import build_counted, build_mover, driver_source
from .libraries import build_libraries, debian_source, source_in


@dataclass(frozen=True)
class Instrumented:
    modules: Sequence[Path]
    rdma_core: Optional[Path]  # None if its source could not be had.
    slots: Sequence[Slot]
    mover: Path

    @property
    def variables(self) -> dict[str, str]:
        """For guest_files/counters, and for library/counters.c."""
        places = {f"LAB_SLOT_{s.binary.name}": f"{s.offset}:{s.size}" for s in self.slots}
        return {"LAB_COUNTERS": GUEST_PATH, "LAB_MOVER": str(self.mover.resolve()), **places}


def instrument(
    kernel: str,
    devices: Collection[str],
    sources: Sequence[ModuleSource],
    prebuilt: Sequence[Path],
    rdma_core: Optional[Path],
    progress: Callable[[str], None],
) -> Instrumented:
    """`sources` and `prebuilt` are the user's modules, which replace the kernel's own."""
    require_tools("--coverage", "genhtml")
    held, headers = devices_named(devices), headers_of(kernel, progress)
    modules = [each for source in sources for each in build_counted(source, headers, progress)]
    given = {read_module(file).name: file for file in prebuilt}
    for file in given.values():
        progress(f"{file} is not measured. To measure it, name its folder with --module-source")
    for device in held:
        if device.source_folder and device.driver not in {*given, *(m.name for m in modules)}:
            modules += build_counted(driver_source(device, headers, progress), headers, progress)
    libraries = _libraries(rdma_core, sorted({device.provider for device in held}), progress)
    if not (binaries := [*modules, *libraries]):
        raise UnusableBuild("--coverage has the source of no module and of no library.")
    return Instrumented(
        [each.file for each in modules],
        libraries[0].file.parent if libraries else None,
        lay_out(binaries),
        build_mover(headers, progress),
    )


def _libraries(
    chosen: Optional[Path], providers: Sequence[str], progress: Callable[[str], None]
) -> list[Binary]:
    advice = "The libraries are not measured. To measure them, name a source tree with --rdma-core"
    try:
        source = source_in(chosen) if chosen else debian_source(progress)
    except LabError as failure:  # Many mirrors carry no source.
        progress(f"Cannot fetch that source. {failure}")
        source = None
    if not source:
        progress(advice)
    return build_libraries(source, providers, progress) if source else []
