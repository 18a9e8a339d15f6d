"""A bundle's files as a .tar.gz. Reading unpacks into memory only, within limits."""

import gzip
import io
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from ..support.errors import UsageError
from .rejection import Rejected

TOP = "certification"
LARGEST_UNPACKED = 128 << 20
MOST_FILES = 5000
Files = dict[str, bytes]


def pack(files: Files, timestamp: int) -> bytes:
    stored = io.BytesIO()
    with tarfile.open(fileobj=stored, mode="w") as archive:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(f"{TOP}/{name}")
            member.size, member.mtime = len(content), timestamp
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(stored.getvalue(), mtime=timestamp)


def unpack(path: Path) -> Files:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    with file:
        try:
            # Limit the size first, because tarfile would read a header of any length.
            stored = gzip.GzipFile(fileobj=file).read(LARGEST_UNPACKED + 1)
            if len(stored) > LARGEST_UNPACKED:
                raise Rejected(f"it unpacks to more than {LARGEST_UNPACKED >> 20} MiB")
            return _files_in(stored)
        except (OSError, EOFError, zlib.error, tarfile.TarError, ValueError, RecursionError) as why:
            raise Rejected(f"it is not a whole .tar.gz: {why}") from None


def _files_in(stored: bytes) -> Files:
    files: Files = {}
    with tarfile.open(fileobj=io.BytesIO(stored), mode="r:") as archive:
        for number, member in enumerate(archive):
            if number == MOST_FILES:
                raise Rejected(f"it has more than {MOST_FILES} files")
            parts, shown = PurePosixPath(member.name).parts, repr(member.name[:200])
            if ".." in parts or "\\" in member.name or parts[:1] not in ((), (TOP,)):
                raise Rejected(f"{shown} is outside its folder, {TOP}/")
            if member.isdir():
                continue
            if not member.isreg() or member.issparse() or member.size < 0:
                raise Rejected(f"{shown} is not a plain file")
            if (name := "/".join(parts[1:])) in files:
                raise Rejected(f"it holds {shown} twice")
            files[name] = stored[member.offset_data : member.offset_data + member.size]
        if stored[archive.offset :].strip(b"\0"):
            raise Rejected("data follows its last file")
    return files
