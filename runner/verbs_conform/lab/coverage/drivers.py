"""Builds modules with counters."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..devices import LabDevice
from ..kernel.builder import Headers, ModuleSource, build_modules, plain_folder
from ..kernel.kit import Kit
from ..kernel.tree import module_name
from .counters import FLAGS, Binary

# As in the kernel's own builds for gcov.
_FLAGS = (*FLAGS, "-fno-tree-loop-im")


def driver_source(
    device: LabDevice, headers: Headers, progress: Callable[[str], None]
) -> ModuleSource:
    """The driver's folder in the source of the kernel that the lab boots."""
    if isinstance(headers, Kit):
        top = headers.fetch(progress)
    else:  # A tree that was built with O= has a link to its source.
        top = headers / "source" if (headers / "source").is_dir() else headers
    return ModuleSource(top / device.source_folder, device.kernel_options)


def build_counted(
    source: ModuleSource, headers: Headers, progress: Callable[[str], None]
) -> Iterator[Binary]:
    counted = replace(source, flags=(*source.flags, *_FLAGS), shown_as="")
    built, toolchain = build_modules(counted, headers, progress), Path("/")
    if isinstance(headers, Kit) and headers.foreign_toolchain:
        with plain_folder() as parent:
            toolchain = headers.unpack(parent, progress)
    for file in sorted(built.glob("*.ko")):
        yield Binary(module_name(file), file, ".bss", built, source.folder.resolve(), toolchain)


def build_mover(headers: Headers, progress: Callable[[str], None]) -> Path:
    """The module that moves another's counters into the shared memory."""
    source = ModuleSource(Path(__file__).with_name("module"), shown_as="lab_counters")
    return build_modules(source, headers, progress) / "lab_counters.ko"
