"""Builds modules with counters."""

from collections.abc import Callable
from pathlib import Path

from ..devices import LabDevice
from ..image import headers_of, modules_from
from ..kernel.builder import ModuleSource, build_modules, plain_folder
from ..kernel.kit import Kit
from ..kernel.tree import module_name
from .counters import FLAGS, Binary

# The last flag is as in the kernel's own builds for gcov.
MODULE_FLAGS = (*FLAGS, "-fno-tree-loop-im")


class ModuleBuilder:
    def __init__(self, kernel: str, progress: Callable[[str], None]) -> None:
        self._kernel = kernel
        self._progress = progress
        self._headers = headers_of(kernel, progress)

    def source_of(self, device: LabDevice) -> Path:
        """The driver's folder in the source of the kernel."""
        if isinstance(top := self._headers, Kit):
            top = top.fetch(self._progress)
        elif (top / "source").is_dir():  # A tree that was built with O= has this link.
            top /= "source"
        return top / device.source_folder

    def with_counters(self, source: Path) -> list[Binary]:
        toolchain = Path("/")
        if isinstance(self._headers, Kit) and self._headers.foreign_toolchain:
            with plain_folder() as parent:
                toolchain = self._headers.unpack(parent, self._progress)
        return [
            Binary(module_name(file), file, ".bss", file.parent, source.resolve(), toolchain)
            for file in modules_from(source, self._kernel, self._progress, MODULE_FLAGS)
        ]

    def mover(self) -> Path:
        """The module that moves another's counters into the shared memory."""
        source = ModuleSource(Path(__file__).with_name("module"), shown_as="lab_counters")
        return build_modules(source, self._headers, self._progress) / "lab_counters.ko"
