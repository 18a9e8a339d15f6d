"""A bootable image of the lab, made once and then taken from the cache."""

import hashlib
import os
import platform
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Optional

from ..config.settings import DEBUG_KERNEL
from .cache import cache_folder, cached
from .devices import ALL_DEVICES, LabDevice, devices_named
from .devices.vfio_user import ModelCard
from .errors import LabError, UnusableBuild
from .initramfs import build_initramfs, initramfs_key, module_groups
from .kernel.builder import Headers, ModuleSource, build_modules
from .kernel.config import check_config
from .kernel.debian import SOURCES, KernelSource, fetch_kernel, source_of
from .kernel.debug import DebugKit, debug_kernel, debug_settings
from .kernel.files import installed_kernel
from .kernel.module_file import ModuleFile, in_load_order, read_module
from .kernel.own import own_kernel
from .kernel.tree import KernelTree, find_kernel

# Raise this when install_kernel's output changes, so that older caches are not used.
_LAYOUT = 4


@dataclass(frozen=True)
class Image:
    release: str
    kernel: Path
    initramfs: Path
    holds: Sequence[LabDevice]
    replaced: Mapping[str, str] = field(default_factory=dict)
    """The build id of each module that the user gave."""

    lacks_for_a_cable: tuple[str, ...] = ()
    qemu: Optional[Path] = None
    """The folder of a fetched QEMU, if a device needs one."""

    symbols: Mapping[str, Path] = field(default_factory=dict)
    """For "vmlinux" and for each module, a file that may hold its debug information."""

    unbuilt: tuple[str, ...] = ()
    """The devices that are left out, since their drivers could not be built for Debian's kernel."""

    @property
    def devices(self) -> tuple[str, ...]:
        return tuple(device.names[0] for device in self.holds)

    @property
    def cards(self) -> list[ModelCard]:
        return [card for device in self.holds for card in device.cards]


def prepare(
    kernel: str,
    progress: Callable[[str], None],
    modules: Sequence[Path] = (),
    devices: Collection[str] = (),
    sources: Sequence[Path] = (),
    flags: Sequence[str] = (),
) -> Image:
    """Return the image for a Debian kernel or a folder, with `modules` in place of its own.

    `devices` names what the guest holds, in place of the default devices. `sources` are folders
    to build more modules from, with these `flags` for the compiler. Only the first call for a
    Debian kernel needs the network.
    """
    if kernel != DEBUG_KERNEL and not source_of(kernel) and not os.path.isdir(kernel):
        raise UnusableBuild(
            f"The lab has no kernel {kernel!r}. Name a folder, a version such as 6.12.122, or "
            f"one of: {', '.join(SOURCES)}, {DEBUG_KERNEL}."
        )
    if platform.machine() != "x86_64":
        raise LabError("The lab needs an x86-64 host, since its guest runs the host's programs.")
    try:
        wanted = devices_named(devices)
        given = [read_module(file) for file in modules]
        files = [modules_from(each, kernel, progress, flags) for each in sources]
        built = [[read_module(file) for file in each] for each in files]
        return _prepare(kernel, given, built, wanted, progress)
    except OSError as failure:
        raise LabError(
            f"Cannot prepare the lab in {cache_folder()}: {failure}. Delete that folder, or set "
            "VERBS_CONFORM_CACHE to a writable one with 1 GB free."
        ) from None


def _prepare(
    kernel: str,
    given: list[ModuleFile],
    built: list[list[ModuleFile]],
    wanted: list[LabDevice],
    progress: Callable[[str], None],
) -> Image:
    offered = {module.name: module.path for module in chain(given, *built)}
    wanted = [d for d in ALL_DEVICES if d in wanted or (d.by_default and d.driver in offered)]
    if source := source_of(kernel):
        tree = _debian_kernel(kernel, source, progress)
        remedy = (
            "its driver could not be built. Name another kernel or, to try again, delete "
            f"{tree.image.parent}"
        )
    else:
        folder = _debug_kernel(wanted, progress) if kernel == DEBUG_KERNEL else Path(kernel)
        tree = find_kernel(folder.resolve())
        remedy = "this kernel lacks its driver"
    lacking = () if source else check_config(tree, progress)

    available = {*tree.modules, *tree.built_in, *offered}
    held = [device for device in wanted if available >= {device.driver, *device.needed_modules}]
    if not held:
        names = " or ".join(device.names[0] for device in wanted)
        options = " or ".join(" ".join(device.kernel_options) for device in wanted)
        if source:
            raise UnusableBuild(f"Linux {tree.release} has no {names}, as {remedy}")
        raise UnusableBuild(
            f"Linux {tree.release} lacks the modules for {names}. Set {options} and build its "
            "modules too, or unpack the package that holds them."
        )
    for device in wanted:
        if device not in held:
            progress(f"Leaving {device.names[0]} out, as {remedy}")

    files, boot = tree.modules | offered, module_groups(held)["boot"]
    replacements = [*given, *chain(*(_in_use(each, boot, files, progress) for each in built))]
    replaced = {module.name: module.build_id for module in replacements}
    symbols = tree.symbols | {module.name: module.path for module in replacements}
    if replacements or not source:
        tree = installed_kernel(own_kernel(tree, replacements, module_groups(held), progress))
    programs = {each.folder: each.programs.fetch(progress) for each in held if each.programs}
    qemu = next((each.qemu.fetch(progress) for each in held if each.qemu), None)
    folder = cached(
        tree.image.with_name(f"initramfs-{initramfs_key(held, programs)}"),
        partial(build_initramfs, tree.modules, held, programs, progress),
        progress,
    )
    initramfs = folder / "initramfs"
    unbuilt = tuple(device.names[0] for device in wanted if source and device not in held)
    return Image(
        tree.release, tree.image, initramfs, held, replaced, lacking, qemu, symbols, unbuilt
    )


def _in_use(
    built: list[ModuleFile],
    boot: Sequence[str],
    files: Mapping[str, Path],
    progress: Callable[[str], None],
) -> list[ModuleFile]:
    """A folder such as drivers/infiniband/core also builds modules that the guest does not need."""
    loaded = in_load_order(boot, files) if len(built) > 1 else {}
    used = [module for module in built if module.name in loaded] or built
    if unused := [module.name for module in built if module not in used]:
        progress(f"Leaving out {', '.join(unused)}, which this guest does not load")
    return used


def modules_from(
    folder: Path, kernel: str, progress: Callable[[str], None], flags: Sequence[str] = ()
) -> list[Path]:
    """Builds the modules of a user's folder. `flags` are for the compiler."""
    settings = [
        each for device in ALL_DEVICES if device.build_from for each in device.kernel_options
    ]
    source = ModuleSource(folder, settings, flags)
    return sorted(build_modules(source, headers_of(kernel, progress), progress).glob("*.ko"))


def headers_of(kernel: str, progress: Callable[[str], None]) -> Headers:
    """What build_modules() needs to build for a kernel that prepare() takes."""
    if source := source_of(kernel):
        return source.kit(_debian_kernel(kernel, source, progress).release)
    if kernel == DEBUG_KERNEL:
        return DebugKit.of(debug_kernel(progress))
    if not Path(kernel, ".config").exists():
        raise UnusableBuild(
            f"A module cannot be built for {kernel}, which is not a kernel's build tree. Build it "
            "yourself, and name it with --module."
        )
    return Path(kernel).resolve()


def _debug_kernel(wanted: list[LabDevice], progress: Callable[[str], None]) -> Path:
    for device in wanted:
        if not set(device.kernel_options) <= set(debug_settings()):
            raise UnusableBuild(
                f"The debug kernel has no driver for {device.names[0]}. Build a kernel with "
                f"debug.config and {' '.join(device.kernel_options)}, and name it with --kernel."
            )
    return debug_kernel(progress)


def _debian_kernel(
    kernel: str, source: KernelSource, progress: Callable[[str], None]
) -> KernelTree:
    """One download serves every device, so the folder's name depends on all their modules."""
    groups = module_groups(ALL_DEVICES)
    drivers = {each.build_from: each.kernel_options for each in ALL_DEVICES if each.build_from}
    name = f"linux-{kernel}-v{_LAYOUT}-{hashlib.sha256(repr(groups).encode()).hexdigest()[:6]}"

    def fetch(destination: Path, scratch: Path) -> None:
        fetch_kernel(source, groups, drivers, destination, scratch, progress)

    return installed_kernel(cached(cache_folder() / name, fetch, progress))
