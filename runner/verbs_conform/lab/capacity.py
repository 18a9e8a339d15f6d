"""How many guests this process may run at once, within the limits of its container."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROC = Path("/proc")
# A guest's 1 GiB, and what QEMU needs beside it.
_BYTES_PER_GUEST = 1280 << 20
_BYTES_FOR_THE_RUNNER = 256 << 20


def guests_that_fit(proc: Path = _PROC, on_each_cpu: int = 1) -> int:
    """Each guest needs its share of a CPU, and its memory. The answer is at least 1."""
    cpus = [float(len(os.sched_getaffinity(0)))]
    free = re.findall(r"^MemAvailable: +(\d+) kB", (proc / "meminfo").read_text(), re.MULTILINE)
    memory = [int(kibibytes) << 10 for kibibytes in free]
    for group in _control_groups(proc):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            if len(quota := _numbers(group, *files)) == 2:
                cpus.append(quota[0] / quota[1])
        for file in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            memory += _numbers(group, file)
    by_memory = [(each - _BYTES_FOR_THE_RUNNER) // _BYTES_PER_GUEST for each in memory]
    return max(1, min([math.floor(min(cpus) * on_each_cpu), *by_memory]))


def _numbers(group: Path, *files: str) -> list[int]:
    """The limits in these files. "No limit" is "max" in cgroup v2, and -1 or huge in v1."""
    with suppress(OSError):
        words = " ".join((group / file).read_text() for file in files).split()
        return [int(word) for word in words if word.isdigit()]
    return []


def _control_groups(proc: Path) -> Iterator[Path]:
    """The folders of this process's groups and of their parents, whose limits bind it too."""
    with suppress(OSError):
        groups = [line.split(":", 2) for line in (proc / "self/cgroup").read_text().splitlines()]
        for mount in (proc / "self/mountinfo").read_text().splitlines():
            root, place = mount.split()[3:5]
            kind, *_, options = mount.partition(" - ")[2].split()
            for _, controllers, path in groups:
                in_v1 = kind == "cgroup" and controllers.split(",")[0] in options.split(",")
                if in_v1 or (kind == "cgroup2" and not controllers):
                    inside = Path(path.removeprefix(root.rstrip("/")).lstrip("/"))
                    yield from (place / each for each in [inside, *inside.parents])
