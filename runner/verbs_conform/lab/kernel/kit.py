"""What it takes to build a module for one of Debian's kernels: its headers and drivers' source."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from ..archive import Archive, extract, size_of
from ..cache import cache_folder, cached
from ..errors import NoHeaders
from ..foreign_programs import wrap_programs
from ..host_tools import run_tool

_HEADERS = r"linux-(headers|kbuild|base)-"
_TOOLCHAIN = r"gcc|cpp|binutils|lib(?!gcc-\d+-dev)|zlib|openssl-provider"
DRIVERS = "drivers/infiniband"


@dataclass(frozen=True)
class Kit:
    release: str
    suites: Sequence[str]
    foreign_toolchain: bool

    def fetch(self, progress: Callable[[str], None], archive: Optional[Archive] = None) -> Path:
        """A folder with the headers' packages in `packages`, and Debian's drivers/infiniband.

        It is filled along with the kernel, since Debian soon drops the headers of an old one.
        """

        def fill(folder: Path, scratch: Path) -> None:
            if not (opened := archive):
                opened = Archive(scratch / "apt", self.suites, progress)
                opened.update()
            self._download(opened, folder, scratch, progress)

        return cached(cache_folder() / f"kit-{self.release}", fill, progress)

    def unpack(self, parent: Path, progress: Callable[[str], None]) -> Path:
        """Returns the root of the headers' packages, unpacked under `parent` and fit for use."""
        # The makefile and the wrapped programs name this path, so a moved cache makes it again.
        root = parent / f"headers-{self.release}-{zlib.crc32(bytes(parent)):08x}"

        def fill(folder: Path, _: Path) -> None:
            extract(self.fetch(progress) / "packages", folder)
            makefile = self.build_folder(folder) / "Makefile"
            makefile.write_text(makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))
            if self.foreign_toolchain:
                wrap_programs(folder, root)

        return cached(root, fill, progress)

    def build_folder(self, root: Path) -> Path:
        return root / "usr/src" / f"linux-headers-{self.release}"

    def _download(
        self, archive: Archive, folder: Path, scratch: Path, progress: Callable[[str], None]
    ) -> None:
        name = f"linux-headers-{self.release}"
        if not archive.search(f"?exact-name({name})"):
            raise NoHeaders(
                f"Debian no longer has the headers of Linux {self.release}, so no module can be "
                "built for it. Name a newer kernel, or a build tree, with --kernel."
            )
        follow = f"{_HEADERS}|{_TOOLCHAIN}" if self.foreign_toolchain else _HEADERS
        headers = archive.closure([name], follow)
        series = ".".join(re.findall(r"\d+", self.release)[:2])
        tarballs = archive.search(f"linux-source-{series}")
        tarball = next((each for each in tarballs if each.version == headers[0].version), None)
        if not tarball:  # Debian keeps old kernels for longer than their source.
            [tarball] = archive.newest(f"linux-source-{series}")
            progress(f"Debian no longer has this kernel's source, so using {tarball.version}'s")
        size = size_of([tarball, *headers])
        progress(f"Fetching the headers and source of Linux {series} ({size})")
        archive.download(headers, folder / "packages")
        archive.unpack([tarball], scratch / "source")
        progress("Unpacking the drivers' source")
        tar_file = f"--file={scratch}/source/usr/src/{tarball.name}.tar.xz"
        options = ("--extract", "--use-compress-program=xz -T0", "--strip-components=1")
        run_tool("tar", *options, tar_file, f"{tarball.name}/{DRIVERS}", cwd=folder)
