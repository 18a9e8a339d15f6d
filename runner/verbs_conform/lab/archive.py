"""Debian's archive, reached through the host's mirrors but with apt state of our own."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from .cache import cache_folder, cached
from .errors import LabError
from .host_tools import DEBIAN_KEYRING, now_and_then, run_tool, tool_lines

BOOKWORM = ("bookworm", "bookworm-security")
BACKPORTS = ("trixie-backports", "trixie")
MIRROR_VARIABLE = "VERBS_CONFORM_DEBIAN_MIRROR"
_DEBIAN_SUITE = r"(bullseye|bookworm|trixie|forky|sid|testing|(old|un)*stable)(-security)?"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    size: int
    depends: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name}={self.version}"


def size_of(packages: Iterable[Package]) -> str:
    return f"{math.ceil(sum(package.size for package in packages) / 10**6)} MB"


def source_lines(host_targets: str, suites: Sequence[str], kind: str = "deb") -> list[str]:
    """sources.list lines for `suites`, given the host's as lines of "URI SUITE COMPONENT"."""
    mirrors: dict[tuple[str, bool], None] = {}
    for target in host_targets.splitlines():
        fields = target.split()
        if len(fields) == 3 and re.fullmatch(_DEBIAN_SUITE, fields[1]) and fields[2] == "main":
            mirrors[fields[0], fields[1].endswith("-security")] = None
    if not any(security for _, security in mirrors):
        # Debian's mirrors keep the security archive beside the main one.
        mirrors |= {(f"{uri.rstrip('/')}-security/", True): None for uri, _ in mirrors}
    # Debian's key alone is trusted, which rules out other archives that use its suite names.
    index = "Packages" if kind == "deb" else "Sources"
    return [
        f"{kind} [arch=amd64 signed-by={DEBIAN_KEYRING} target={index}] {uri} {suite} main"
        for suite in suites
        for uri, security in mirrors
        if security == suite.endswith("-security")
    ]


def _mirrors() -> str:
    """The mirror that the user names, or else the host's, in the form that source_lines takes."""
    if not (named := os.environ.get(MIRROR_VARIABLE, "").strip()):
        columns = "--format=$(REPO_URI) $(RELEASE) $(COMPONENT)"
        targets = run_tool("apt-get", "indextargets", "--no-release-info", columns)
        return targets.decode(errors="replace")
    if not re.fullmatch(r"[a-z+]+:/\S+", named):
        raise LabError(f"{MIRROR_VARIABLE} must be one URL, such as http://HOST/debian.")
    return f"{named} stable main"


def parse_package(record: str) -> Package:
    """Read a record that `apt-cache show` prints. Of alternatives, the first counts."""
    fields = dict(re.findall(r"^(\S+): (.*)$", record, re.MULTILINE))
    depends = tuple(re.findall(r"(?:^|, )([^\s,:]+)", fields.get("Depends", "")))
    return Package(fields["Package"], fields["Version"], int(fields["Size"]), depends)


class Archive:
    """Looks packages up and downloads them. Installs nothing and needs no root."""

    def __init__(
        self,
        folder: Path,
        suites: Sequence[str],
        progress: Callable[[str], None],
        kind: str = "deb",
    ) -> None:
        """`kind` is "deb" for binary packages, or "deb-src" for source packages."""
        self._folder = folder
        self._debs = folder / "debs"
        self._kind = kind
        self._progress = progress
        self._suites = suites
        for name in ("lists/partial", "cache/archives/partial", "empty", "debs"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "preferences").write_text(
            "Package: *\nPin: release n=*-backports\nPin-Priority: 500\n"
        )
        # Read after the host's settings: its proxies and credentials apply, its hooks do not.
        (folder / "apt.conf").write_text(
            "#clear APT::Update;\n#clear APT::Default-Release;\n#clear APT::Architectures;\n"
        )

    def update(self) -> None:
        lines = source_lines(_mirrors(), self._suites, self._kind)
        if not lines:
            raise LabError(
                "The lab fetches its files from Debian, but apt has no Debian mirror on this "
                f"host. Set {MIRROR_VARIABLE} to the URL of one, such as http://HOST/debian. "
                "Nothing is installed from it. Or copy the lab's cache from another host."
            )
        self._progress(f"Reading Debian's package lists ({', '.join(self._suites)})")
        (self._folder / "sources.list").write_text("\n".join(lines) + "\n")
        complaint = ""
        try:
            self._apt("apt-get", "update", "--error-on=any")
        except LabError as failure:  # One working mirror for each suite is enough.
            complaint = f"\n{failure}"
        # Without one of the suites, apt would quietly offer an older package from another.
        read = self._apt("apt-get", "indextargets", "--format=$(RELEASE)").split()
        if missing := [suite for suite in self._suites if suite not in read]:
            raise LabError(
                f"Cannot read the package list of Debian's {' or '.join(missing)}. Check the "
                "network, that the mirror carries that suite, and that debian-archive-keyring is "
                f"new enough to have its key.{complaint}"
            )

    def search(self, pattern: str) -> list[Package]:
        """Every version of the packages that match a name or one of apt-patterns(7)."""
        return self._show(pattern)

    def newest(self, *names: str) -> list[Package]:
        found = {package.name: package for package in self._show("--no-all-versions", *names)}
        if missing := [name for name in names if name not in found]:
            raise LabError(
                f"Found no package {missing[0]} in Debian's {' or '.join(self._suites)}."
            )
        return [found[name] for name in names]

    def closure(self, names: Iterable[str], follow: str) -> list[Package]:
        """The named packages, and their dependencies whose names match `follow`."""
        found: dict[str, Package] = {}
        while waiting := [name for name in dict.fromkeys(names) if name not in found]:
            found |= zip(waiting, self.newest(*waiting))
            needed = chain(*(package.depends for package in found.values()))
            names = [name for name in needed if follow and re.match(follow, name)]
        return list(found.values())

    def _show(self, *arguments: str) -> list[Package]:
        try:
            records = self._apt("apt-cache", "show", *arguments).split("\n\n")
        except LabError:  # Nothing matches.
            return []
        return [parse_package(record) for record in records if record.strip()]

    def download(self, packages: Sequence[Package], destination: Path) -> list[Path]:
        say = now_and_then(self._progress)
        arguments = ("download", "--quiet=2", "--option=APT::Status-Fd=1", *map(str, packages))
        try:
            for line in tool_lines("apt-get", *self._options(), *arguments, cwd=self._debs):
                if status := re.match(r"dlstatus:\d+:(\d+)", line):
                    say(f"  {status[1]}% of {size_of(packages)}")
        except LabError as failure:
            raise LabError(f"Check the network and free disk space: {failure}") from None
        destination.mkdir(parents=True, exist_ok=True)
        debs = sorted(self._debs.glob("*.deb"))
        return [deb.rename(destination / deb.name) for deb in debs]

    def unpack(self, packages: Sequence[Package], destination: Path) -> None:
        """Download packages and unpack their files into one tree."""
        for deb in self.download(packages, destination):
            run_tool("dpkg-deb", "--extract", deb, destination)
            deb.unlink()

    def unpack_source(self, name: str, destination: Path) -> None:
        """Download a source package, and unpack it with Debian's patches applied."""
        self._apt("apt-get", "source", "--download-only", name)
        [description] = self._debs.glob("*.dsc")
        run_tool("dpkg-source", "--no-copy", "--extract", description, destination)

    def _apt(self, program: str, *arguments: str) -> str:
        output = run_tool(program, *self._options(), *arguments, cwd=self._debs)
        return output.decode(errors="replace")

    def _options(self) -> list[str]:
        settings = {
            "Dir::State::lists": self._folder / "lists",
            "Dir::State::status": self._folder / "status",
            "Dir::Cache": self._folder / "cache",
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::sourcelist": self._folder / "sources.list",
            "Dir::Etc::sourceparts": self._folder / "empty",
            "Dir::Etc::preferences": self._folder / "preferences",
            "Dir::Etc::preferencesparts": self._folder / "empty",
            "APT::Architecture": "amd64",
            "Acquire::Retries": 3,
        }
        options = [f"--option={name}={value}" for name, value in settings.items()]
        return [f"--config-file={self._folder / 'apt.conf'}", *options]


def extract(folder: Path, destination: Path) -> None:
    """Unpack the files of all the packages in a folder into one tree."""
    destination.mkdir(parents=True, exist_ok=True)
    for deb in sorted(folder.glob("*.deb")):
        run_tool("dpkg-deb", "--extract", deb, destination)


@dataclass(frozen=True)
class DebianFiles:
    """Files of Debian's packages, which are unpacked into the cache and not installed."""

    name: str
    packages: Sequence[str]
    suites: Sequence[str] = BOOKWORM
    follow: str = ""  # A pattern for the names of the dependencies to unpack too.
    keep: Sequence[str] = ("*",)  # Patterns for the paths to keep.

    def fetch(self, progress: Callable[[str], None]) -> Path:
        def unpack(folder: Path, scratch: Path) -> None:
            archive = Archive(scratch / "apt", self.suites, progress)
            archive.update()
            packages = archive.closure(self.packages, self.follow)
            progress(f"Fetching {packages[0].name} {packages[0].version} ({size_of(packages)})")
            archive.unpack(packages, scratch / "all")
            for path in [path for each in self.keep for path in (scratch / "all").glob(each)]:
                place = folder / path.relative_to(scratch / "all")
                place.parent.mkdir(parents=True, exist_ok=True)
                path.rename(place)

        key = hashlib.sha256(repr(self).encode()).hexdigest()[:6]
        return cached(cache_folder() / f"{self.name}-{key}", unpack, progress)


def debian_files(name: str, packages: Sequence[str]) -> Path:
    """A folder of the cache that holds exactly these packages of Debian 12."""
    return DebianFiles(name, packages).fetch(print)
