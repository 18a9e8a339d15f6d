"""The commands that need no device, and the build."""

import os
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Union

from .process import ROOT, RUNNER, Row, cost_of

_UNCACHED = {"CCACHE_DISABLE": "1"}


def commands(scratch: Path) -> Iterator[Row]:
    for word in ("--help", "list"):
        seconds = statistics.median(cost_of([RUNNER, word]).seconds for _ in range(9))
        yield f"verbs-conform {word}, median of 9", f"{seconds:.2f} s"


def build(scratch: Path) -> Iterator[Row]:
    """Times ./bootstrap in a fresh clone of the last commit, without ccache."""
    clone, out = scratch / "clone", scratch / "results"
    folder = clone / "build"
    cost_of(["git", "clone", "--quiet", ROOT, clone])
    smoke = ["--lab", "--tag", "smoke", "--out"]
    cost_of([RUNNER, *smoke, scratch / "warm"], exit_codes=(0, 1))  # Fills the lab's cache.
    run = _cpu_of([RUNNER, *smoke, scratch / "again"], exit_codes=(0, 1))

    verdict, end = _first_run([clone / "bootstrap", "run", *smoke, out], folder, out)
    tests = _cpu_of(["cmake", "-B", folder, "-S", clone, "-DBUILD_TESTING=ON"])
    make = ["cmake", "--build", str(folder), "--parallel", str(len(os.sched_getaffinity(0)))]
    tests += _cpu_of(make)
    suite = end - run
    yield "A clean build, in CPU time", f"{suite:.0f} s"
    yield "The same with the project's own tests", f"{suite + tests:.0f} s"
    yield "A fresh clone to the smoke cases' verdict", f"{verdict:.0f} s"
    yield "That against a clean build without the tests", f"{verdict / suite:.2f}"
    yield "That against a clean build with the tests", f"{verdict / (suite + tests):.2f}"
    # Delete the object file to simulate an edit without changing the checkout.
    next(folder.glob("CMakeFiles/conform.semantics.transfer.send.dir/**/send.cc.o")).unlink()
    yield "Building again after editing one case", f"{cost_of(make, _UNCACHED).seconds:.1f} s"


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_of(command: Sequence[Union[str, Path]], exit_codes: Sequence[int] = (0,)) -> float:
    before = _children_cpu()
    cost_of(command, _UNCACHED, exit_codes)
    return _children_cpu() - before


def _first_run(command: Sequence[Union[str, Path]], folder: Path, out: Path) -> tuple[float, float]:
    """The CPU seconds that ./bootstrap's children have used by the verdict, and by the end."""
    before = _children_cpu()
    child = subprocess.Popen(command, env={**os.environ, **_UNCACHED}, stdout=subprocess.DEVNULL)
    # A child's time counts once it has ended. The marker goes after the runner has.
    while not (out / "results.json").exists() or (folder / "only-smoke").exists():
        if child.poll() is not None:
            raise SystemExit(f"./bootstrap exited with {child.returncode} before a verdict")
        time.sleep(0.2)
    ticks = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    if child.wait() not in (0, 1) or not (folder / "lib/verbs-conform/catalogue.json").exists():
        raise SystemExit("./bootstrap did not finish the build")
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), _children_cpu() - before
