"""Chooses what a run measures, and builds that."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Optional

from ...config.settings import Counters, Placement
from ..devices import devices_named
from ..errors import LabError, UnusableBuild
from ..host_tools import require_tools
from ..kernel.debian import DEFAULT_KERNEL
from ..kernel.module_file import read_module
from ..vm.shared_memory import GUEST_PATH
from .counters import Binary, Slot, lay_out, memory_size
from .drivers import MODULE_FLAGS, ModuleBuilder
from .libraries import build_libraries, debian_source, source_in


def instrument(
    asked: Placement, devices: Collection[str], progress: Callable[[str], None]
) -> tuple[Placement, list[Slot]]:
    """Returns what to run in place of `asked`, and where its counters will be."""
    require_tools("--coverage", "genhtml")
    held, builder = devices_named(devices), ModuleBuilder(asked.kernel or DEFAULT_KERNEL, progress)
    sources = list(asked.module_sources)
    modules = [module for source in sources for module in builder.with_counters(source)]
    given = {*(read_module(file).name for file in asked.modules), *(m.name for m in modules)}
    for file in asked.modules:
        progress(f"{file} is not measured. To measure it, name its folder with --module-source")
    for device in {each.driver: each for each in held if each.source_folder}.values():
        if device.driver not in given:
            sources.append(builder.source_of(device))
            modules += builder.with_counters(sources[-1])
    libraries = _libraries(asked.rdma_core, sorted({each.provider for each in held}), progress)
    if not (slots := lay_out([*modules, *libraries])):
        raise UnusableBuild("--coverage has the source of no module and of no library.")

    # guest_files/counters and library/counters.c read these.
    variables = {f"LAB_SLOT_{each.binary.name}": f"{each.offset}:{each.size}" for each in slots}
    variables |= {"LAB_COUNTERS": GUEST_PATH, "LAB_MOVER": str(builder.mover().resolve())}
    counters = Counters(memory_size(slots), variables, MODULE_FLAGS)
    rdma_core = libraries[0].file.parent if libraries else asked.rdma_core
    return replace(asked, module_sources=sources, rdma_core=rdma_core, counters=counters), slots


def _libraries(
    chosen: Optional[Path], providers: Sequence[str], progress: Callable[[str], None]
) -> list[Binary]:
    try:
        source = source_in(chosen) if chosen else debian_source(progress)
    except LabError as failure:  # Some mirrors carry no source.
        progress(f"Cannot fetch that source: {' '.join(str(failure).split())}")
        source = None
    if not source:
        progress("The libraries are not measured. To measure them, name a source with --rdma-core")
        return []
    return build_libraries(source, providers, progress)
