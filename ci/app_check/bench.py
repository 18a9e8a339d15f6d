"""Gets a prediction for a lab device, and runs a program on that device."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from verbs_conform.backends.interposer import Interposer
from verbs_conform.catalogue.suite import Suite
from verbs_conform.config.port_names import PortName
from verbs_conform.config.settings import Placement
from verbs_conform.execution.pool import open_workers
from verbs_conform.execution.shell import MachineLost, Shell
from verbs_conform_reports.applications import Assessment
from verbs_conform_reports.codec import decode

from .programs import FILES, PROGRAMS, Target, prelude


class Attempt(NamedTuple):
    works: bool
    ending: str
    seconds: float


def predict(
    device: str, names: Sequence[str], out: Path, flags: Sequence[str] = ()
) -> dict[str, Assessment]:
    """Asks the command, as a user would."""
    command = [sys.executable, "-m", "verbs_conform", "apps", "--json", "--lab", "--jobs", "1"]
    command += ["--device", device, "--out", str(out), *flags, *(f"--app={each}" for each in names)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(f"`apps` gave no verdict for {device}:\n{done.stderr}")
    [port] = json.loads(done.stdout)["ports"]
    return {each["name"]: decode(Assessment, each) for each in port["applications"]}


class Bench:
    """One guest, in which programs run one after another. Each leaves a log in `logs`."""

    def __init__(self, shell: Shell, target: Target, logs: Path) -> None:
        self._shell = shell
        self._target = target
        self._logs = logs
        self._prelude = prelude(FILES.fetch(print))

    def attempt(
        self, name: str, label: str, seconds: float, variables: Mapping[str, str]
    ) -> Attempt:
        program, began = PROGRAMS[name], time.monotonic()
        line = f"exec 2>&1; {self._prelude}; {program.line(self._target)}"
        try:
            done = self._shell.run(line, variables=variables, seconds=seconds)
            output = done.output
            ending = "hangs" if done.status is None else "fails"
            if done.status == 0 and re.search(program.result, output):
                ending = "works"
        except MachineLost as loss:
            output, ending = str(loss), "brings the guest down"
        log = self._logs / f"{self._target.device}-{name}-{label}.log"
        log.write_text(f"{dict(variables)}\n{line}\n\n{output}")
        return Attempt(ending == "works", ending, time.monotonic() - began)


def interposed(behaviour: str) -> dict[str, str]:
    return Interposer(Suite.locate()).variables(behaviour)


@contextmanager
def open_bench(device: str, logs: Path) -> Iterator[Bench]:
    placement = Placement(lab=True, devices=[PortName(device)], newer_qemu=True)  # For Open MPI.
    with open_workers(Suite.locate(), placement) as workers:
        port = workers.only_port().port
        target = Target(device, port.transport, port.default_address or "", port.netdev or "")
        yield Bench(workers.only_worker().shell(), target, logs)
