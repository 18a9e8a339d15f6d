"""Builds kernel modules from a folder of source, and writes nothing in that folder."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

from ..cache import cache_folder, cached, keep_recent
from ..errors import DoesNotCompile, LabError, UnusableBuild
from ..host_tools import now_and_then, tool_lines
from .kit import Kit

# One of Debian's kernels, or a kernel's build tree.
Headers = Union[Kit, Path]

_BUILDS_KEPT = 16
_WORKSHOPS_KEPT = 8
_ADVICE = "Name one driver's folder, such as drivers/infiniband/sw/rxe."
_MOST_FILES = 5000
_MOST_BYTES = 256 << 20
# What an earlier build left among the source, and hidden files.
_NOT_SOURCE = re.compile(r"\..*|.*\.(o|a|ko|ko\.\w+|mod|mod\.c)|Module\.symvers|modules\.order")


@dataclass(frozen=True)
class ModuleSource:
    folder: Path
    settings: Sequence[str] = ()  # Variables for make, such as CONFIG_RDMA_SIW=m.
    flags: Sequence[str] = ()  # For the compiler, beside the kernel's own.
    shown_as: str = ""  # What the debug information calls the folder, in place of its path.
    extra_files: Mapping[str, bytes] = field(default_factory=dict)  # Added, or put in place.

    def __post_init__(self) -> None:
        """Refuses a wrong folder before anything is downloaded for it."""
        folder = self.folder
        if not any((folder / name).is_file() for name in ("Kbuild", "Makefile")):
            raise UnusableBuild(f"{folder} is not a module's folder, with a Kbuild or a Makefile.")
        if (folder / "scripts/Kbuild.include").exists():
            raise UnusableBuild(f"{folder} is a whole kernel, which goes with --kernel. {_ADVICE}")


def build_modules(source: ModuleSource, headers: Headers, progress: Callable[[str], None]) -> Path:
    """A folder of the cache with the .ko files, debug information included, and any .gcno files.

    Unchanged source is not built again. Of changed source, only the changed files are compiled.
    """
    files = {**_read_source(source.folder), **source.extra_files}
    shown_as = source.shown_as or str(source.folder.resolve())
    recipe = repr((headers, tuple(source.settings), tuple(source.flags), shown_as))
    digest = hashlib.sha256(repr((recipe, _state(headers))).encode())
    for name, content in sorted(files.items()):
        digest.update(b"%s\0%d\0%s" % (os.fsencode(name), len(content), content))

    def fill(folder: Path, _: Path) -> None:
        progress(f"Building {shown_as}")
        with plain_folder() as parent, workshop_for(parent, recipe) as workshop:
            _copy_changes(files, workshop)
            _make(source, shown_as, headers, workshop, progress)
            for module in _modules_of_last_build(workshop):
                shutil.copy(module, folder)
            copy_gcov_notes(workshop, folder)
        if not any(folder.glob("*.ko")):
            raise DoesNotCompile(
                f"{shown_as} built no module. Its makefile must set obj-m, or obj-$(CONFIG_NAME) "
                "with an option that is m in this kernel or in the environment."
            )

    entry = cached(cache_folder() / f"built-{digest.hexdigest()[:12]}", fill, progress)
    keep_recent(entry, "built-*", _BUILDS_KEPT)
    return entry


def copy_gcov_notes(build: Path, destination: Path) -> None:
    for notes in build.rglob("*.gcno"):
        copy = destination / notes.relative_to(build)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(notes, copy)


def _state(headers: Headers) -> int:
    """Changes when a build tree is built again."""
    if isinstance(headers, Kit):
        return 0
    symbols = headers / "Module.symvers"
    if not symbols.is_file():
        raise UnusableBuild(f"There is no {symbols}, which a module needs. Run make there.")
    return max(file.stat().st_mtime_ns for file in (symbols, headers / "arch/x86/boot/bzImage"))


def _read_source(folder: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    size = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in [Path(parent, name) for name in names if not _NOT_SOURCE.fullmatch(name)]:
            if not file.is_file():
                continue
            size += file.stat().st_size
            if len(files) == _MOST_FILES or size > _MOST_BYTES:
                limits = f"{_MOST_FILES} files or {_MOST_BYTES >> 20} MiB"
                raise UnusableBuild(f"{folder} holds more than {limits}. {_ADVICE}")
            try:
                files[str(file.relative_to(folder))] = file.read_bytes()
            except OSError as failure:
                raise UnusableBuild(f"Cannot read {file}: {failure.strerror}.") from None
    return files


@contextmanager
def plain_folder() -> Iterator[Path]:
    """The cache, unless make would refuse its path or no program may run there."""
    cache = cache_folder().resolve()
    cache.mkdir(parents=True, exist_ok=True)
    if re.fullmatch(r"[\w/.+-]+", str(cache)) and not os.statvfs(cache).f_flag & os.ST_NOEXEC:
        yield cache
    else:
        with tempfile.TemporaryDirectory(prefix="verbs-conform-build-") as name:
            yield Path(name)


@contextmanager
def workshop_for(parent: Path, recipe: str) -> Iterator[Path]:
    """The folder where make runs, which keeps its object files for the next build."""
    folder = parent / f"objects-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder.mkdir(exist_ok=True)
        keep_recent(folder, "objects-*", _WORKSHOPS_KEPT)
        yield folder


def _copy_changes(files: Mapping[str, bytes], workshop: Path) -> None:
    """A file that is unchanged keeps its time, so that make leaves it alone."""
    listing = workshop / ".source-files"
    for name in os.fsdecode(listing.read_bytes()).split("\0") if listing.exists() else []:
        if name not in files:
            (workshop / name).unlink(missing_ok=True)
            (workshop / name).with_suffix(".o").unlink(missing_ok=True)
    listing.write_bytes(os.fsencode("\0".join(files)))
    for name, content in files.items():
        copy = workshop / name
        if not copy.is_file() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod(0o755)  # It may be a script that the makefile runs.


def _make(
    source: ModuleSource,
    shown_as: str,
    headers: Headers,
    workshop: Path,
    progress: Callable[[str], None],
) -> None:
    build, variables = headers, {}
    if isinstance(build, Kit):
        root = build.unpack(workshop.parent, progress)
        build, variables = build.build_folder(root), {"PATH": f"{root}/usr/bin:/usr/bin:/bin"}
    # In a file, since the path may hold characters that mean something to make or to its shell.
    prefix_map = re.sub(r"(\W)", r"\\\1", f"-ffile-prefix-map={workshop}={shown_as}")
    (workshop / ".prefix-map").write_bytes(os.fsencode(prefix_map))
    flags = " ".join([f"@{workshop}/.prefix-map", *source.flags])
    options = (f"--jobs={len(os.sched_getaffinity(0))}", f"--directory={build}", f"M={workshop}")
    settings = (*source.settings, f"KCFLAGS={flags}", "CONFIG_DEBUG_INFO_BTF_MODULES=")
    say = now_and_then(progress)
    try:
        lines = tool_lines(
            "make", *options, *settings, "modules", cwd=workshop, variables=variables
        )
        for count, _ in enumerate((line for line in lines if line.startswith("  CC ")), 1):
            say(f"  compiling file {count}")
    except LabError as failure:
        said = str(failure).replace(str(workshop), shown_as)
        raise DoesNotCompile(f"Cannot build {shown_as}. {said}") from None


def _modules_of_last_build(workshop: Path) -> list[Path]:
    order = workshop / "modules.order"
    names = order.read_text().split() if order.exists() else []
    return [(workshop / name).with_suffix(".ko") for name in names]
