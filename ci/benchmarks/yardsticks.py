"""What the suite is measured against, in guests like its own."""

import os
import re
import shlex
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shell_program import write_program

from verbs_conform import lab
from verbs_conform.lab.archive import debian_files

from .process import BUILD


def bare_fork_seconds(scratch: Path) -> float:
    """With a guest on each core, as in a run of the suite."""
    command = shlex.quote(str(BUILD / "lib/bare_fork"))
    folders = [scratch / f"fork-{number}" for number in os.sched_getaffinity(0)]
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(lambda folder: _output_in_a_guest(command, folder), folders)
        return statistics.median(float(line) for output in outputs for line in output.split())


def upstream_tests(scratch: Path) -> tuple[int, float]:
    """How many of rdma-core's Python tests execute on rxe, and their seconds without the start."""
    root = debian_files("rdma-core-tests", ["rdma-core", "python3-pyverbs"])
    output = _output_in_a_guest(
        f"cp -r {shlex.quote(str(root))}/usr/share/doc/rdma-core/tests . && gunzip -rf tests\n"
        f"PYTHONPATH={shlex.quote(str(root))}/usr/lib/python3/dist-packages "
        "/usr/bin/python3 tests/run_tests.py --dev rxe0",
        scratch / "upstream",
    )
    ran = re.search(r"^Ran (\d+) tests in ([\d.]+)s", output, re.MULTILINE)
    skipped = re.search(r"skipped=(\d+)", output)
    if not ran:
        raise SystemExit(f"rdma-core's tests did not run:\n{output[-2000:]}")
    return int(ran[1]) - int(skipped[1] if skipped else 0), float(ran[2])


def _output_in_a_guest(script: str, folder: Path) -> str:
    write_program(folder / "agent", f'exec >"$4" 2>&1\necho\n{script}\nsleep 1')
    with lab.Guest(lab.prepare(lab.DEFAULT_KERNEL, print), folder, folder / "log") as guest:
        return guest.start().makefile(errors="replace").read()
