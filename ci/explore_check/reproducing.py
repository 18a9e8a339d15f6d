"""Compiles reproducers as their headings say, and runs them in the lab."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Optional

from verbs_conform.catalogue.suite import Suite
from verbs_conform.config.port_names import PortName
from verbs_conform.config.settings import Placement
from verbs_conform.execution.pool import open_workers
from verbs_conform.execution.shell import MachineLost
from verbs_conform_reports.model import INTERPOSE_VARIABLE

PASSED = "passed"

Run = Callable[[Path, str], str]
"""Runs a program with a fault, or with "" for none. Returns PASSED, or the rule that it broke."""


def compile_strictly(source: Path) -> Path:
    program = source.with_suffix("")
    libraries = re.findall(r" (-l\w+)", source.read_text().partition("*/")[0])
    flags = ["-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "-o", str(program), str(source), *libraries], check=True)
    return program


@contextmanager
def guest(device: str, logs: Path, rdma_core: Optional[Path] = None) -> Iterator[Run]:
    placement = Placement(lab=True, interpose="", rdma_core=rdma_core, devices=[PortName(device)])

    def run(program: Path, fault: str) -> str:
        shell = workers.only_worker().shell()
        try:
            done = shell.run([program], variables={INTERPOSE_VARIABLE: fault}, seconds=90)
        except MachineLost as loss:
            return str(loss)
        said = re.search(r"^FAILED: (.*?): ", done.output + done.errors, re.MULTILINE)
        return PASSED if done.status == 0 else said[1] if said else f"status {done.status}"

    with open_workers(Suite.locate(), placement, logs=logs) as workers:
        yield run
