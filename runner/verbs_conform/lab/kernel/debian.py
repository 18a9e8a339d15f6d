"""The kernels that the lab fetches from Debian."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Optional

from ..archive import BACKPORTS, BOOKWORM, Archive, Package, extract, size_of
from ..cache import cache_folder, cached
from ..errors import DoesNotCompile, LabError, NoHeaders, UnusableBuild
from ..host_tools import lacking, missing_tools
from .builder import ModuleSource, build_modules
from .files import install_kernel, keep_debug_information
from .kit import Kit
from .tree import find_kernel, module_name


@dataclass(frozen=True)
class KernelSource:
    suites: tuple[str, ...]
    image_meta_package: str
    # Built by a later Debian release, so its modules need that release's compiler.
    foreign_toolchain: bool = False
    version: Optional[str] = None  # Such as 6.12.122, in place of the newest.

    def kit(self, release: str) -> Kit:
        return Kit(release, self.suites, self.foreign_toolchain)


SOURCES = {
    "6.1": KernelSource(BOOKWORM, "linux-image-amd64"),
    "6.12": KernelSource(BOOKWORM, "linux-image-6.12-amd64"),
    "latest": KernelSource(BACKPORTS, "linux-image-amd64", foreign_toolchain=True),
}
DEFAULT_KERNEL = "6.12"


def source_of(kernel: str) -> Optional[KernelSource]:
    """`kernel` is a key of SOURCES, or a full version such as 6.12.122."""
    if pinned := re.fullmatch(r"(\d+\.\d+)\.\d+", kernel, re.ASCII):
        return replace(SOURCES.get(pinned[1], SOURCES["latest"]), version=kernel)
    return SOURCES.get(kernel)


def fetch_kernel(
    source: KernelSource,
    groups: Mapping[str, Sequence[str]],
    drivers: Mapping[str, Sequence[str]],
    destination: Path,
    scratch: Path,
    progress: Callable[[str], None],
) -> None:
    """`drivers` holds the folder and the settings of each driver that the lab must build."""
    if missing := missing_tools():
        raise lacking(missing)
    archive = None

    def download(folder: Path, _: Path) -> None:
        nonlocal archive
        archive = Archive(scratch / "apt", source.suites, progress)
        archive.update()
        name = _pinned(archive, source).name if source.version else source.image_meta_package
        packages = archive.closure([name], r"linux-(image|binary|modules)-\d")
        progress(f"Fetching Linux {packages[0].version} ({size_of(packages)})")
        archive.download(packages, folder)

    # A later version of the lab may need other modules, when Debian has withdrawn a pinned kernel.
    home = cache_folder() if source.version else scratch
    extract(cached(home / f"packages-{source.version}", download, progress), scratch / "kernel")
    tree = find_kernel(scratch / "kernel")
    for module in _build_drivers(source.kit(tree.release), archive, drivers, progress):
        tree.modules[module_name(module)] = module
        keep_debug_information(module, destination)
    install_kernel(tree, groups, destination)


def _build_drivers(
    kit: Kit,
    archive: Optional[Archive],
    drivers: Mapping[str, Sequence[str]],
    progress: Callable[[str], None],
) -> Iterator[Path]:
    try:
        top = kit.fetch(progress, archive)
    except NoHeaders as failure:
        progress(str(failure))
        return
    for folder, settings in drivers.items():
        try:
            source = ModuleSource(top / folder, settings, shown_as=folder)
            yield from build_modules(source, kit, progress).glob("*.ko")
        except DoesNotCompile as failure:
            if not kit.foreign_toolchain:
                raise LabError(str(failure)) from None  # No fault of the user's.
            progress(str(failure))


def _pinned(archive: Archive, source: KernelSource) -> Package:
    images = archive.search(r"?name(^linux-image-[0-9][^-]*-?[0-9]*-amd64$)")
    by_version = {image.version.partition("-")[0]: image for image in images}
    if source.version not in by_version:
        ordered = sorted(by_version, key=lambda each: [int(n) for n in re.findall(r"\d+", each)])
        raise UnusableBuild(
            f"Debian's {' and '.join(source.suites)} do not have Linux {source.version}. They "
            f"have: {', '.join(ordered)}."
        )
    return by_version[source.version]
