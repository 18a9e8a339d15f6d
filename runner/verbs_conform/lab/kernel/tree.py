"""Finds a kernel's parts in a build tree, or in unpacked packages."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from ...support.build_ids import KERNEL
from ..errors import UnusableBuild

_PACKAGED_IMAGES = ("boot/vmlinuz*", "lib/modules/*/vmlinuz*", "usr/lib/modules/*/vmlinuz*")
_MODULE_FOLDERS = ("lib/modules", "usr/lib/modules", "usr/lib/debug/lib/modules")


@dataclass(frozen=True)
class KernelTree:
    release: str
    image: Path
    config: Optional[Path]
    modules: dict[str, Path]
    built_in: frozenset[str] = frozenset()
    symbols: dict[str, Path] = field(default_factory=dict)
    """For "vmlinux" and for each module, a file that may hold its debug information."""

    @property
    def has_kasan(self) -> bool:
        return self.config is not None and b"\nCONFIG_KASAN=y" in self.config.read_bytes()


def find_kernel(folder: Path) -> KernelTree:
    try:
        return _in_build_tree(folder) if (folder / ".config").exists() else _in_packages(folder)
    except OSError as failure:
        raise UnusableBuild(f"Cannot read the kernel in {folder}: {failure}") from None


def _in_build_tree(folder: Path) -> KernelTree:
    image = folder / "arch/x86/boot/bzImage"
    if not image.is_file():
        raise UnusableBuild(f"There is no {image}. Run make there, for x86-64.")
    # A search would also find the modules that an earlier configuration left behind.
    listed = [(folder / name).with_suffix(".ko") for name in _lines(folder / "modules.order")]
    modules = {module_name(file): file for file in listed}
    symbols = {KERNEL: folder / "vmlinux", **modules}
    config = folder / ".config"
    return KernelTree(_release(image), image, config, modules, _built_in(folder), symbols)


def _in_packages(folder: Path) -> KernelTree:
    files = [file for pattern in _PACKAGED_IMAGES for file in sorted(folder.glob(pattern))]
    images = {_release(file): file for file in files if file.is_file() and not file.is_symlink()}
    if not images:
        raise UnusableBuild(
            f"{folder} is neither a kernel's build tree, with a .config (the O= folder, if make "
            "was given one), nor unpacked packages, with boot/vmlinuz-* or lib/modules/*/vmlinuz."
        )
    if len(images) > 1:
        raise UnusableBuild(f"{folder} holds several kernels: {', '.join(images)}. Unpack one.")
    [(release, image)] = images.items()
    home = folder / "lib/modules" / release
    if not home.is_dir():
        home = folder / "usr/lib/modules" / release
    configs = (folder / f"boot/config-{release}", home / "config")
    # As for depmod, a module under updates/ overrides the one under kernel/.
    modules = {module_name(file): file for file in sorted(home.rglob("*.ko*"))}
    config = next((file for file in configs if file.is_file()), None)
    symbols = installed_symbols(folder, release)
    return KernelTree(release, image, config, modules, _built_in(home), symbols)


def installed_symbols(root: Path, release: str) -> dict[str, Path]:
    """The files of a kernel under `root`, with those of its debug package in their place."""
    homes = [root / each / release for each in _MODULE_FOLDERS]
    files = {module_name(file): file for home in homes for file in sorted(home.rglob("*.ko*"))}
    kernels = [home / name for home in homes for name in ("build/vmlinux", "vmlinux")]
    for file in filter(Path.is_file, kernels):
        files[KERNEL] = file
    return files


def _release(bzimage: Path) -> str:
    with bzimage.open("rb") as file:
        setup = file.read(1 << 16)
    version = setup[0x200 + int.from_bytes(setup[0x20E:0x210], "little") :]
    release = re.match(rb"\d[!-.0-~]*", version)
    if setup[0x202:0x206] != b"HdrS" or not release:
        raise UnusableBuild(f"{bzimage} is not an x86 boot image. The lab runs only x86-64.")
    return release[0].decode()


def module_name(file: Path) -> str:
    return file.name.partition(".ko")[0].replace("-", "_")


def _built_in(folder: Path) -> frozenset[str]:
    return frozenset(module_name(Path(name)) for name in _lines(folder / "modules.builtin"))


def _lines(listing: Path) -> list[str]:
    return listing.read_text(errors="replace").split() if listing.exists() else []
