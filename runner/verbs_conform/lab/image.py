"""A bootable image of the lab, made once and then taken from the cache."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .cache import cache_folder, cached
from .errors import LabError, UnusableBuild
from .host_tools import lacking, missing_tools
from .initramfs import build_initramfs, initramfs_key
from .kernel_build import DRIVERS, build_kernel
from .kernel_config import missing_for_a_cable
from .kernel_tree import KernelTree, find_kernel
from .kernels import KERNELS, SOURCES
from .module_file import read_module
from .own_kernel import check_config, own_kernel

DEVICES = tuple(DRIVERS.values())

# Raise this when build_kernel's output changes, so that older caches are not used.
_LAYOUT = 2


@dataclass(frozen=True)
class Image:
    release: str
    kernel: Path
    initramfs: Path
    devices: tuple[str, ...]
    replaced: Mapping[str, str] = field(default_factory=dict)
    """The build id of each module that the user gave."""

    lacks_for_a_cable: tuple[str, ...] = ()


def prepare(kernel: str, progress: Callable[[str], None], modules: Sequence[Path] = ()) -> Image:
    """Return the image for one of KERNELS or for a folder, with `modules` in place of its own.

    Only the first call for one of KERNELS needs the network.
    """
    if kernel not in SOURCES and not os.path.isdir(kernel):
        raise UnusableBuild(
            f"The lab has no kernel {kernel!r}. Name a folder, or one of: {', '.join(KERNELS)}."
        )
    if platform.machine() != "x86_64":
        raise LabError("The lab needs an x86-64 host, since its guest runs the host's programs.")
    try:
        return _prepare(kernel, modules, progress)
    except OSError as failure:
        raise LabError(
            f"Cannot prepare the lab in {cache_folder()}: {failure}. Delete that folder, or set "
            "VERBS_CONFORM_CACHE to a writable one with 1 GB free."
        ) from None


def _prepare(kernel: str, module_files: Sequence[Path], progress: Callable[[str], None]) -> Image:
    replacements = [read_module(file) for file in module_files]
    lacks_for_a_cable: tuple[str, ...] = ()
    if kernel in SOURCES:
        folder = _debian_kernel(kernel, progress)
        remedy = f"as it did not build. To try again, delete {folder}"
        if replacements:
            modules = {file.stem: file for file in sorted(folder.glob("modules/*.ko"))}
            tree = KernelTree((folder / "release").read_text(), folder / "kernel", None, modules)
            folder = own_kernel(tree, replacements, progress)
    else:
        tree = find_kernel(Path(kernel).resolve())
        check_config(tree, progress)
        folder = own_kernel(tree, replacements, progress)
        remedy = "as this kernel lacks its driver"
        if tree.config:
            lacks_for_a_cable = missing_for_a_cable(tree.config.read_text(errors="replace"))

    initramfs = cached(
        folder / f"initramfs-{initramfs_key()}",
        lambda destination, scratch: build_initramfs(folder / "modules", destination, scratch),
        progress,
    )
    devices = []
    for driver, device in DRIVERS.items():
        if any(folder.glob(f"modules/{driver}.*")):
            devices.append(device)
        else:
            progress(f"Leaving {device} out, {remedy}")
    release = (folder / "release").read_text()
    replaced = {module.name: module.build_id for module in replacements}
    return Image(release, folder / "kernel", initramfs, tuple(devices), replaced, lacks_for_a_cable)


def _debian_kernel(kernel: str, progress: Callable[[str], None]) -> Path:
    def make_kernel(destination: Path, scratch: Path) -> None:
        if missing := missing_tools():
            raise lacking(missing)
        build_kernel(SOURCES[kernel], destination, scratch, progress)

    return cached(cache_folder() / f"linux-{kernel}-v{_LAYOUT}", make_kernel, progress)
