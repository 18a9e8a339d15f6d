"""Fetches one of Debian's kernels and keeps the few files that the guest needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from .archive import Archive
from .errors import LabError
from .kernel_files import ModuleSet, bootable_kernel, strip_module
from .kernels import KernelSource
from .siw import SiwDoesNotCompile, build_siw

# The device that the lab makes with each driver.
DRIVERS = {"rdma_rxe": "rxe0", "siw": "siw0"}

# Each group becomes a list, in load order, that the guest reads when it first needs the group.
MODULE_GROUPS = {
    "boot": (
        *("virtio_pci", "virtio_console", "9pnet_virtio", "9p"),
        *("crc32_generic", "crc32c_generic", "dummy", "veth", "sch_netem"),
        *("ib_uverbs", "rdma_ucm", "rdma_rxe", "siw"),
    ),
    "spare": ("bonding",),
    "cable": ("virtio_net", "bridge"),
}


def build_kernel(
    source: KernelSource, destination: Path, scratch: Path, progress: Callable[[str], None]
) -> None:
    """Fill `destination` with `kernel`, `release` and `modules/`."""
    progress(f"Reading Debian's package lists ({', '.join(source.suites)})")
    archive = Archive(scratch / "apt", source.suites)
    archive.update()
    packages = archive.closure([source.image_meta_package], r"linux-(image|binary|modules)-\d")
    megabytes = sum(package.size for package in packages) // 10**6
    progress(f"Fetching Linux {packages[0].version} ({megabytes} MB)")
    tree = scratch / "kernel"
    archive.unpack(packages, tree)

    bzimage = next((file for file in tree.rglob("vmlinuz*") if not file.is_symlink()), None)
    rxe = next(tree.rglob("rdma_rxe.ko*"), None)
    if not bzimage or not rxe:
        raise LabError(f"{packages[0]} has no kernel with rxe. Choose another --kernel.")
    release = rxe.parts[-7]  # RELEASE/kernel/drivers/infiniband/sw/rxe/rdma_rxe.ko
    available = list(tree.rglob("*.ko*"))
    try:
        available.append(build_siw(archive, source, release, scratch, progress))
    except SiwDoesNotCompile as failure:
        if not source.foreign_toolchain:
            raise
        progress(str(failure))

    install_modules(available, destination / "modules")
    (destination / "kernel").write_bytes(bootable_kernel(bzimage.read_bytes()))
    (destination / "release").write_text(release)


def install_modules(available: Iterable[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    modules = ModuleSet(available, folder)
    for group, names in MODULE_GROUPS.items():
        (folder / f"{group}.order").write_text("".join(f"{name}\n" for name in modules.add(names)))
    for module in folder.glob("*.ko"):
        strip_module(module)
