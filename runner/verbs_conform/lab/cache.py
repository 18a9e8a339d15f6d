"""The lab's cache, which several processes may fill at once, and which repairs itself."""

import fcntl
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from .errors import LabError

SPARSE = ".sparse"
"""The suffix of a file that is mostly holes, which would take long to read."""

_CHECKSUMS = ".checksums.json"
_BLOCK_BYTES = 1 << 18


def cache_folder() -> Path:
    if chosen := os.environ.get("VERBS_CONFORM_CACHE"):
        return Path(chosen).absolute()
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.cache")  # Unchanged if the user has no home.
    if not os.path.isabs(base):
        raise LabError(
            "The lab needs a cache, but this user has no home folder. Set VERBS_CONFORM_CACHE to "
            "a writable folder with 1 GB free."
        )
    return Path(base, "verbs-conform")


def cached(
    entry: Path, build: Callable[[Path, Path], None], progress: Callable[[str], None]
) -> Path:
    """Return the folder `entry`. If it is missing or damaged, `build(folder, scratch)` fills it.

    One process builds while the others wait. The entry appears whole or not at all.
    """
    if is_intact(entry):
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(entry.with_name(f".{entry.name}.lock"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another process that is preparing the lab")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_intact(entry):
            if entry.exists():
                progress(f"{entry} is damaged, so the lab makes it again")
            scratch = entry.with_name(f".{entry.name}.scratch")
            shutil.rmtree(scratch, ignore_errors=True)  # Left by a process that was killed.
            fresh = scratch / "entry"
            fresh.mkdir(parents=True)
            try:
                build(fresh, scratch)
                files = [each for each in fresh.rglob("*") if each.is_symlink() or each.is_file()]
                checksums = {str(file.relative_to(fresh)): _checksum(file) for file in files}
                (fresh / _CHECKSUMS).write_text(json.dumps(checksums))
                if entry.exists():
                    entry.rename(scratch / "damaged")
                fresh.rename(entry)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return entry


def is_intact(entry: Path) -> bool:
    """Whether every file that the entry was built with is as it was then."""
    try:
        checksums = json.loads((entry / _CHECKSUMS).read_bytes())
        return all(_checksum(entry / name) == each for name, each in checksums.items())
    except (OSError, ValueError, AttributeError):
        return False


def _checksum(file: Path) -> str:
    """A CRC is enough against accidents, and quick enough to check at every start."""
    if file.is_symlink():
        return os.readlink(file)
    crc, blocks = 0, _blocks_with_data if file.suffix == SPARSE else _blocks
    with file.open("rb", buffering=0) as content:
        for block in blocks(content):
            crc = zlib.crc32(block, crc)
        return f"{content.seek(0, os.SEEK_END)} {crc:08x}"


def _blocks(content: BinaryIO) -> Iterator[bytes]:
    return iter(partial(content.read, _BLOCK_BYTES), b"")


def _blocks_with_data(content: BinaryIO) -> Iterator[bytes]:
    """Gives the same for a hole as for zeros, since a file system may turn one into the other."""
    zeros = bytes(_BLOCK_BYTES)
    with suppress(OSError):  # There is no more data.
        while True:
            start = content.seek(content.tell(), os.SEEK_DATA) // _BLOCK_BYTES * _BLOCK_BYTES
            content.seek(start)
            if not zeros.startswith(block := content.read(_BLOCK_BYTES)):
                yield from (b"%d" % start, block)


def keep_recent(entry: Path, pattern: str, count: int) -> None:
    """Delete all but the last `count` entries like this one, sparing those that a process uses."""
    fcntl.flock(os.open(entry, os.O_RDONLY), fcntl.LOCK_SH)  # Held until this process ends.
    entry.touch()
    with suppress(FileNotFoundError):  # Another process is doing the same.
        entries = sorted(entry.parent.glob(pattern), key=lambda each: each.stat().st_mtime_ns)
        for old in entries[:-count]:
            descriptor = os.open(old, os.O_RDONLY)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # In one step, so that no entry is ever seen half deleted.
                shutil.rmtree(old.rename(old.with_name(f".{old.name}.scratch")))
                old.with_name(f".{old.name}.lock").unlink()
            os.close(descriptor)
