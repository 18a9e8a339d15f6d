"""The host's programs that the lab depends on."""

from __future__ import annotations

import ctypes.util
import os
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from .errors import LabError, last_lines

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_SECONDS_BETWEEN_MESSAGES = 5

_PACKAGE_OF = {
    "qemu-system-x86_64": "qemu-system-x86",
    "setpriv": "util-linux",
    "dpkg-deb": "dpkg",
    "xz": "xz-utils",
    "objcopy": "binutils",
    **dict.fromkeys(("ip", "tc", "rdma"), "iproute2"),
    **dict.fromkeys(("apt-get", "apt-cache"), "apt"),
    **{name: name for name in ("cpio", "tar", "zstd", "make", "gcc-12")},
}
# What only some flags need. A path names a file that is not a program.
_EXTRA_PACKAGE_OF = {
    "sh": "dash",
    "/usr/include/gelf.h": "libelf-dev",
    "/usr/include/libnl3/netlink/route/route.h": "libnl-route-3-dev",
    "dpkg-source": "dpkg-dev",
    "genhtml": "lcov",
    "ninja": "ninja-build",
    **{name: name for name in ("flex", "bison", "bc", "perl", "cmake", "pkg-config")},
}


def _find(program: str) -> str | None:
    # The system's folders come first: they hold Debian's builds, and a user's PATH lacks sbin.
    folders = ["/usr/sbin", "/usr/bin", "/sbin", "/bin", *os.get_exec_path()]
    return shutil.which(program, path=os.pathsep.join(folders))


def missing_tools() -> list[str]:
    """The Debian packages that the lab needs and the host lacks."""
    missing = {package for program, package in _PACKAGE_OF.items() if not _find(program)}
    if not DEBIAN_KEYRING.exists():
        missing.add("debian-archive-keyring")
    if not ctypes.util.find_library("elf"):  # The kernel's objtool loads it.
        missing.add("libelf1")
    return sorted(missing)


def lacking(packages: list[str], who: str = "The lab") -> LabError:
    if not _find("apt-get"):
        return LabError(
            f"{who} needs Debian's tools, and this host has no apt. Run the suite in a container "
            "of Debian, which needs no privileges."
        )
    names = " ".join(packages)
    return LabError(f"{who} needs packages that this host lacks. Run: apt-get install {names}")


def has_tool(name: str) -> bool:
    return os.path.exists(name) if os.path.isabs(name) else bool(_find(name))


def require_tools(flag: str, *names: str) -> None:
    """Names all the missing packages at once, before any long download or build."""
    package_of = {**_PACKAGE_OF, **_EXTRA_PACKAGE_OF}
    if missing := sorted({package_of[name] for name in names if not has_tool(name)}):
        raise lacking(missing, flag)


def tool(program: str) -> str:
    """The path of a program that the lab needs."""
    if not (found := _find(program)):
        raise lacking([{**_PACKAGE_OF, **_EXTRA_PACKAGE_OF}.get(program, program)])
    return found


def run_tool(
    program: str,
    *arguments: str | Path,
    cwd: Path | None = None,
    stdin: bytes = b"",
    variables: Mapping[str, str] = {},
) -> bytes:
    """Run a program to its end and return its output."""
    command, environment = [tool(program), *arguments], _environment(variables)
    done = subprocess.run(command, cwd=cwd, input=stdin, env=environment, capture_output=True)
    if done.returncode != 0:
        said = last_lines(done.stderr.decode(errors="replace"))
        raise LabError(f"{program} failed with status {done.returncode}:\n{said}")
    return done.stdout


def tool_lines(
    program: str, *arguments: str | Path, cwd: Path, variables: Mapping[str, str] = {}
) -> Iterator[str]:
    """Run a slow program, and yield each line of its output as it comes."""
    last: deque[str] = deque(maxlen=20)
    with subprocess.Popen(
        [tool(program), *arguments],
        cwd=cwd,
        env=_environment(variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                last.append(line)
                yield line
        except BaseException:
            process.terminate()
            raise
    if status := process.returncode:
        raise LabError(f"{program} failed with status {status}:\n{last_lines(''.join(last))}")


def now_and_then(progress: Callable[[str], None]) -> Callable[[str], None]:
    """Passes on one message every few seconds, and so none for work that is quick."""
    last = time.monotonic()

    def say(message: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_MESSAGES:
            last = time.monotonic()
            progress(message)

    return say


def _environment(variables: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, "LC_ALL": "C", **variables}
    environment.pop("MAKEFLAGS", None)
    return environment
