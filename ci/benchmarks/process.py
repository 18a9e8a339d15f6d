"""What one command costs."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Union

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VERBS_CONFORM_BUILD", ROOT / "build"))
RUNNER = BUILD / "bin/verbs-conform"
Row = tuple[str, str]


class Cost(NamedTuple):
    seconds: float
    own_cpu_seconds: float
    own_megabytes: float
    idle_share: float
    """The part of the CPUs' time in which nothing on this machine had work to do."""


def cost_of(
    command: Sequence[Union[str, Path]],
    variables: Mapping[str, str] = {},
    exit_codes: Container[int] = (0,),
) -> Cost:
    """Samples the runner's own process, since rusage at exit would include the guests."""
    began, cpu, peak = time.monotonic(), 0.0, 0.0
    idle_before = _idle_seconds()
    child = subprocess.Popen(command, env={**os.environ, **variables}, stdout=subprocess.DEVNULL)
    while child.poll() is None:
        with contextlib.suppress(OSError):
            ticks = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            cpu = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            if high := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                peak = int(high[1]) * 1024 / 1e6
        time.sleep(min(0.05, (time.monotonic() - began) / 50))
    if child.returncode not in exit_codes:
        raise SystemExit(f"{' '.join(map(str, command))} exited with {child.returncode}")
    seconds = time.monotonic() - began
    return Cost(seconds, cpu, peak, (_idle_seconds() - idle_before) / seconds)


def _idle_seconds() -> float:
    """The mean over the CPUs."""
    return float(Path("/proc/uptime").read_text().split()[1]) / os.sysconf("SC_NPROCESSORS_ONLN")
