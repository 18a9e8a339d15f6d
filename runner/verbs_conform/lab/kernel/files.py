"""Keeps a kernel's files in the cache, in the forms that load fastest under emulation."""

import lzma
import struct
import zlib
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from ...support.elf import x86_64_sections
from ..errors import LabError
from ..host_tools import run_tool
from .module_file import decompress, in_load_order
from .tree import KernelTree

_PVH_ENTRY = b"\x12\0\0\0Xen\0"  # The type and name of the note XEN_ELFNOTE_PHYS32_ENTRY.


def install_kernel(tree: KernelTree, groups: Mapping[str, Sequence[str]], folder: Path) -> None:
    (folder / "modules").mkdir()
    for name, module in in_load_order(chain(*groups.values()), tree.modules).items():
        (folder / f"modules/{name}.ko").write_bytes(module.content)
        strip_module(folder / f"modules/{name}.ko")
    image = tree.image.read_bytes()
    # Entered directly, Linux 6.12 with KASAN dies before its first message.
    (folder / "kernel").write_bytes(image if tree.has_kasan else bootable_kernel(image))
    (folder / "release").write_text(tree.release)


def keep_debug_information(module: Path, folder: Path) -> None:
    (folder / "debug").mkdir(exist_ok=True)
    run_tool("objcopy", "--compress-debug-sections", module, folder / "debug" / module.name)


def installed_kernel(folder: Path) -> KernelTree:
    modules = {file.stem: file for file in sorted(folder.glob("modules/*.ko"))}
    symbols = {file.stem: file for file in folder.glob("debug/*")}
    release = (folder / "release").read_text()
    return KernelTree(release, folder / "kernel", None, modules, symbols=symbols)


def bootable_kernel(bzimage: bytes) -> bytes:
    """The ELF kernel inside a bzImage if QEMU can enter it directly (PVH), else the bzImage."""
    if bzimage[0x202:0x206] != b"HdrS":  # Unpacked already.
        return bzimage
    offset, length = struct.unpack_from("<II", bzimage, 0x248)
    start = (bzimage[0x1F1] + 1) * 512 + offset
    try:
        kernel = decompress(bzimage[start : start + length - 4])  # The last word is the full size.
        [notes] = x86_64_sections(kernel, ".notes")
    except (lzma.LZMAError, zlib.error, ValueError):
        raise LabError("The kernel's boot image is damaged or cut short.") from None
    return kernel if _PVH_ENTRY in notes else bzimage


def strip_module(file: Path) -> None:
    """Drop debug data, type data and the signature, whose checks are slow. Symbols stay."""
    run_tool("objcopy", "--strip-debug", "--remove-section=.BTF", file)
