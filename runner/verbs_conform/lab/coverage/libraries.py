"""Builds libibverbs, librdmacm and some providers with counters."""

import hashlib
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Optional

from ..archive import BOOKWORM, Archive
from ..cache import cache_folder, cached, keep_recent
from ..errors import DoesNotCompile, LabError
from ..host_tools import require_tools, run_tool, tool_lines
from ..kernel.builder import copy_gcov_notes, plain_folder, workshop_for
from .counters import FLAGS, Binary

_RUNTIME = Path(__file__).with_name("library")
# Some cases load it. It is not measured, as it replaces the close() that library/counters.c calls.
_PRELOAD = "rspreload"
_BUILDS_KEPT = 4
_OPTIONS = (
    *("-GNinja", "-DCMAKE_C_COMPILER=gcc-12", "-DNO_MAN_PAGES=1", "-DNO_PYVERBS=1"),
    # As Debian builds it. With assertions, some providers abort where they would return an error.
    *("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_SYSCONFDIR=/etc"),
    "-DVERBS_PROVIDER_DIR=",  # No provider is to come from an installed rdma-core.
    f"-DCMAKE_C_FLAGS={' '.join(FLAGS)} -fdata-sections",
    "-DCMAKE_SHARED_LINKER_FLAGS=counters.o -Wl,-T,counters.ld",
)


def source_in(tree: Path) -> Optional[Path]:
    """The source of what --rdma-core names. An installed prefix has none."""
    settings = tree / "CMakeCache.txt"
    text = settings.read_text(errors="surrogateescape") if settings.is_file() else ""
    home = re.search(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)$", text, re.MULTILINE)
    source = Path(home[1]) if home else tree
    return source.resolve() if (source / "libibverbs/CMakeLists.txt").is_file() else None


def debian_source(progress: Callable[[str], None]) -> Path:
    def fill(folder: Path, scratch: Path) -> None:
        require_tools("--coverage", "dpkg-source")
        progress("Fetching the source of Debian's rdma-core")
        archive = Archive(scratch / "apt", BOOKWORM, progress, kind="deb-src")
        archive.update()
        archive.unpack_source("rdma-core", folder / "rdma-core")

    return cached(cache_folder() / "rdma-core-source", fill, progress).resolve() / "rdma-core"


def build_libraries(
    source: Path, providers: Sequence[str], progress: Callable[[str], None]
) -> list[Binary]:
    """The libraries are all in one folder of the cache. Nothing is written in `source`."""
    tools = ("gcc-12", "cmake", "ninja", "pkg-config", "/usr/include/libnl3/netlink/route/route.h")
    require_tools("--coverage", *tools)
    names = ["ibverbs", "rdmacm", *providers]
    runtime = [file.read_bytes() for file in sorted(_RUNTIME.iterdir())]
    with plain_folder() as parent, workshop_for(parent, repr((source, _OPTIONS, runtime))) as build:
        try:
            _compile(source, [*names, _PRELOAD], build, progress)
        except LabError as failure:
            raise DoesNotCompile(f"--coverage cannot build {source}. {failure}") from None
        files = {name: _library(build, name) for name in names}
        content = hashlib.sha256(b"".join(file.read_bytes() for file in files.values()))

        def fill(folder: Path, _: Path) -> None:
            (folder / "lib").mkdir()
            for file in (build / "lib").iterdir():
                if file.resolve() in files.values() or file.name == f"lib{_PRELOAD}.so":
                    shutil.copy(file, folder / "lib", follow_symlinks=False)
            copy_gcov_notes(build, folder / "notes")

        entry = cached(cache_folder() / f"counted-{content.hexdigest()[:12]}", fill, progress)
    keep_recent(entry, "counted-*", _BUILDS_KEPT)
    return [
        Binary(f"lib{name}", entry / "lib" / file.name, ".counters", entry / "notes", source)
        for name, file in files.items()
    ]


def _compile(
    source: Path, names: Sequence[str], build: Path, progress: Callable[[str], None]
) -> None:
    if not (build / "build.ninja").exists():
        progress(f"Building {source}")
        shutil.copy(_RUNTIME / "counters.ld", build)
        run_tool("gcc-12", "-O2", "-fPIC", "-c", _RUNTIME / "counters.c", cwd=build)
        run_tool("cmake", *_OPTIONS, "-S", source, "-B", build)
    listing = run_tool("ninja", "-t", "targets", "all", cwd=build).decode(errors="replace")
    targets = re.findall(rf"^((?:{'|'.join(names)})(?:-rdmav\d+)?): phony", listing, re.MULTILINE)
    list(tool_lines("ninja", *targets, cwd=build))  # ninja prints errors on standard output.


def _library(build: Path, name: str) -> Path:
    for file in [*build.glob(f"lib/lib{name}-rdmav*.so"), build / f"lib/lib{name}.so"]:
        if file.exists():
            return file.resolve()
    raise DoesNotCompile(f"--coverage: this rdma-core has no library or provider called {name}.")
