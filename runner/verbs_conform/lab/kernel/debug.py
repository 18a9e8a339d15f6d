"""Builds the kernel of `--kernel debug` from Debian's source, and keeps it in the cache."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from ..archive import BOOKWORM, Archive, size_of
from ..cache import cache_folder, cached
from ..errors import LabError
from ..host_tools import has_tool, require_tools, run_tool, tool_lines
from .builder import plain_folder
from .config import FRAGMENT
from .debian import DEFAULT_KERNEL
from .kit import DRIVERS, Kit

_FRAGMENTS = [FRAGMENT, FRAGMENT.with_name("debug.config"), FRAGMENT.with_name("small.config")]
_SETTING = re.compile(r"^(?:CONFIG_\w+=.*|# CONFIG_\w+ is not set)$", re.MULTILINE)
_IMAGE = "arch/x86/boot/bzImage"
_BOOT_FILES = (".config", _IMAGE, "vmlinux", "modules.order", "modules.builtin")
_HEADERS = "headers.tar.zst"
_BUILT = (".*", "*.o", "*.a", "*.ko", "*.mod", "*.mod.c", "modules.order")

# Only for the messages.
_FILES_TO_COMPILE = 1300
_FILES_PER_MESSAGE = 100

_VARIABLES = {
    "PATH": "/usr/bin:/bin",
    # With these, ccache lets a build that was interrupted go on where it stopped.
    "CCACHE_DEPEND": "1",
    "CCACHE_NOHASHDIR": "1",
    "KBUILD_BUILD_TIMESTAMP": "1970-01-01",
    "KBUILD_BUILD_VERSION": "1",
    "KBUILD_BUILD_USER": "lab",
    "KBUILD_BUILD_HOST": "lab",
}


def debug_settings() -> list[str]:
    return [line for file in _FRAGMENTS for line in _SETTING.findall(file.read_text())]


def debug_kernel(progress: Callable[[str], None]) -> Path:
    """A folder of the cache with those files of the build tree that the lab needs."""

    def fill(folder: Path, scratch: Path) -> None:
        programs = ("make", "gcc-12", "objcopy", "xz", "zstd", "flex", "bison", "bc", "perl")
        require_tools("--kernel debug", *programs, "/usr/include/gelf.h")
        with _build_folder(name) as tree:
            _fetch_source(tree, scratch, progress)
            _configure(tree)
            _compile(tree, progress)
            _keep(tree, folder)

    key = hashlib.sha256(repr(sorted(debug_settings())).encode()).hexdigest()[:6]
    name = f"linux-debug-{key}"
    return cached(cache_folder() / name, fill, progress)


@dataclass(frozen=True)
class DebugKit(Kit):
    """Its `release` is the name of the kernel's folder and the time when that was built."""

    @classmethod
    def of(cls, kernel: Path) -> "DebugKit":
        return cls(f"{kernel.name}-{(kernel / _IMAGE).stat().st_mtime:.0f}", (), False)

    def fetch(self, progress: Callable[[str], None], archive: Optional[Archive] = None) -> Path:
        return self.unpack(cache_folder().resolve(), progress)

    def unpack(self, parent: Path, progress: Callable[[str], None]) -> Path:
        def fill(folder: Path, _: Path) -> None:
            packed = debug_kernel(progress) / _HEADERS
            run_tool("tar", "--extract", "--zstd", f"--file={packed}", cwd=folder)

        return cached(parent / f"headers-{self.release}", fill, progress)

    def build_folder(self, root: Path) -> Path:
        return root


@contextmanager
def _build_folder(name: str) -> Iterator[Path]:
    with plain_folder() as parent:
        tree = parent / f".{name}.build"
        shutil.rmtree(tree, ignore_errors=True)  # Left by a process that was killed.
        tree.mkdir()
        try:
            yield tree
        finally:
            shutil.rmtree(tree, ignore_errors=True)


def _fetch_source(tree: Path, scratch: Path, progress: Callable[[str], None]) -> None:
    archive = Archive(scratch / "apt", BOOKWORM, progress)
    archive.update()
    [package] = archive.newest(f"linux-source-{DEFAULT_KERNEL}")
    progress(f"Fetching the source of Linux {package.version} ({size_of([package])})")
    archive.unpack([package], scratch / "source")
    packed = f"--file={scratch}/source/usr/src/{package.name}.tar.xz"
    options = ("--extract", "--use-compress-program=xz -T0", "--strip-components=1")
    run_tool("tar", *options, packed, cwd=tree)


def _make(tree: Path, *targets: str) -> Iterator[str]:
    compiler = "ccache gcc-12" if has_tool("ccache") else "gcc-12"
    options = (f"--jobs={len(os.sched_getaffinity(0))}", f"CC={compiler}", f"HOSTCC={compiler}")
    # The RDMA code is all in modules, so it alone pays for line tables.
    line_tables = f"CFLAGS_MODULE=-g1 -fdebug-prefix-map={tree}=."
    return tool_lines("make", *options, line_tables, *targets, cwd=tree, variables=_VARIABLES)


def _configure(tree: Path) -> None:
    (tree / "lab.config").write_text("\n".join(debug_settings()) + "\n")
    list(_make(tree, "KCONFIG_ALLCONFIG=lab.config", "allnoconfig"))
    # Kconfig drops an option whose dependencies are unmet, and says nothing.
    granted = set(_SETTING.findall((tree / ".config").read_text()))
    if dropped := [each for each in debug_settings() if each[0] != "#" and each not in granted]:
        raise LabError(f"Debian's source of Linux no longer takes {', '.join(dropped)}.")


def _compile(tree: Path, progress: Callable[[str], None]) -> None:
    progress("Building the debug kernel. This happens once, and takes about 16 minutes of CPU time")
    files = (line for line in _make(tree, "bzImage", "modules") if line.startswith("  CC "))
    for count, _ in enumerate(files, 1):
        if count % _FILES_PER_MESSAGE == 0:
            progress(f"Building the debug kernel: {count} of about {_FILES_TO_COMPILE} files")


def _keep(tree: Path, folder: Path) -> None:
    objects = (tree / "modules.order").read_text().split()
    for name in [*_BOOT_FILES, *(each.removesuffix(".o") + ".ko" for each in objects)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tree / name, folder / name)

    headers = tree / "lab-headers"
    variables = {**_VARIABLES, "srctree": ".", "SRCARCH": "x86", "CC": "gcc", "HOSTCC": "gcc"}
    run_tool("sh", "scripts/package/install-extmod-build", headers, cwd=tree, variables=variables)
    shutil.copytree(tree / DRIVERS, headers / DRIVERS, ignore=shutil.ignore_patterns(*_BUILT))
    run_tool("tar", "--create", "--zstd", f"--file={folder / _HEADERS}", ".", cwd=headers)
