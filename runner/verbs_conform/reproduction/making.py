"""Writes, compiles and runs reproducers, and keeps the smallest that shows the bug."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Optional

from verbs_conform_reports.model import Case, Run

from ..execution.judge import kernel_checks
from ..execution.kernel_log import find_reports
from ..execution.shell import MachineLost
from ..execution.worker import Worker
from ..inventory.ports import PortUnderTest
from ..support.errors import Unavailable
from .c_file import Runtime, libraries_of, program_text, with_heading
from .investigation import Evidence
from .loops import with_loops
from .program import CannotReproduce, Program, Role, Statement, as_c
from .reductions import reductions, still_defined
from .shrinking import Shrinker, without_a_run
from .translation import translated
from .witness import Subject

BUG_IS_THERE = 1
_SECONDS_TO_RUN = 60.0
_ROUNDS_OF_A_RACE = 30
_MOST_TRIES = 8
_MOST_LINES = 3000
_REARM_WARNINGS = "echo 1 >/sys/kernel/debug/clear_warn_once"

_Statements = tuple[Statement, ...]


class Ending(NamedTuple):
    """How a run of a reproducer ended."""

    status: Optional[int]
    """None if it hung, or took its guest down."""

    output: str
    kernel_reports: frozenset[str]

    @property
    def verdict(self) -> list[str]:
        """What it expected and saw, in its last round."""
        return self.output.strip().splitlines()[-2:]

    def __str__(self) -> str:
        lines = self.verdict
        if self.status is None:
            return (
                f"brings the guest down ({min(self.kernel_reports)})"
                if self.kernel_reports
                else "hangs"
            )
        return f"exits with {self.status}" + (
            f" ({'; '.join(' '.join(each.split()) for each in lines)})" if lines else ""
        )


@dataclass
class Reproducer:
    name: str
    source: str
    program: Path
    ending: Ending
    statements: _Statements

    @property
    def lines(self) -> int:
        return self.source.count("\n")


def compile_c(source: str, program: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, "-Wall", "-pipe", "-xc", "-", "-o", str(program), *libraries_of(source)]
    try:
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    except OSError as error:
        raise Unavailable(f"cannot run the C compiler {compiler[0]}: {error.strerror}") from None
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if "error" in line] or [done.stderr]
        raise CannotReproduce(f"its C file does not compile: {errors[0]}")


def run_program(
    worker: Worker,
    port: PortUnderTest,
    program: Path,
    watches_kernel: bool,
    variables: Mapping[str, str] = {},
) -> Ending:
    words = [f"./{program.name}", port.device.name, str(port.port.port)]
    rearms = watches_kernel and worker.is_disposable
    try:
        command = f"{_REARM_WARNINGS}; exec {shlex.join(words)}" if rearms else words
        seconds = _SECONDS_TO_RUN * worker.settings.timeout_scale
        done = worker.shell(program.parent).run(command, variables=variables, seconds=seconds)
    except MachineLost as loss:
        return Ending(None, "", frozenset(each.name for each in find_reports([loss.console])))
    reports = frozenset(each.name for each in find_reports(done.kernel_log))
    return Ending(done.status, done.output, reports)


class Maker:
    def __init__(
        self,
        worker: Worker,
        port: PortUnderTest,
        run: Run,
        suite_folder: Path,
        scratch: Path,
        variables: Mapping[str, str],
    ) -> None:
        self._variables = variables
        self._worker = worker
        self._port = port
        self._run = run
        self._runtime = Runtime(suite_folder, "replay", "wire")
        self._scratch = scratch
        self._compiled = 0

    def make(self, evidence: Evidence, name: str) -> Reproducer:
        witness = evidence.witness
        program = translated(evidence.events, witness, evidence.site, self._runtime)
        endings: list[Ending] = []
        obstacles: list[str] = []

        def attempt(statements: _Statements) -> Optional[Reproducer]:
            obstacles.extend(each.obstacle for each in statements if each.obstacle)
            if any(each.obstacle for each in statements):
                return None
            source = self.source(program, statements, evidence.case, name)
            if source.count("\n") > _MOST_LINES:
                obstacles.append(f"the program would have more than {_MOST_LINES} lines")
                return None
            self._compiled += 1
            binary = self._scratch / f"{name}-{self._compiled}"
            compile_c(source, binary)
            watches_kernel = witness.subject is Subject.KERNEL_LOG
            endings.append(
                run_program(self._worker, self._port, binary, watches_kernel, self._variables)
            )
            shows = self._shows(endings[-1], evidence)
            return Reproducer(name, source, binary, endings[-1], statements) if shows else None

        shrinker: Shrinker[_Statements, Reproducer] = Shrinker(
            attempt, lambda each: each.lines, lambda: len(endings) < _MOST_TRIES
        )
        needs_data = witness.subject in (Subject.BYTES, Subject.PACKET) or any(
            "_wr_atomic" in line.lower() for each in program.statements for line in each.lines
        )
        smaller = [tuple(each) for each in reductions(program, needs_data, witness.expects_refusal)]
        if not any(map(shrinker.improves, smaller)) and endings and endings[-1].status == 0:
            shrinker.improves((Statement([f"repeat({_ROUNDS_OF_A_RACE});"]), *smaller[0]))
        if not shrinker.found:
            raise CannotReproduce(
                f"the program with the case's calls does not show the bug: it {endings[-1]}"
                if not obstacles
                else obstacles[0]
            )
        if witness.subject is Subject.KERNEL_LOG and self._worker.is_disposable:
            # No call may make the kernel warn, so here any deletion keeps the meaning.
            shrinker.exhaust(_without_the_last_actions)
        return shrinker.found[-1]

    def _shows(self, ending: Ending, evidence: Evidence) -> bool:
        if evidence.witness.subject is not Subject.KERNEL_LOG:
            return ending.status == BUG_IS_THERE
        is_the_same = not ending.kernel_reports.isdisjoint(
            each.seen for each in kernel_checks(evidence.case)
        )
        return is_the_same and ending.status in (BUG_IS_THERE, None)

    def source(self, program: Program, statements: _Statements, case: Case, name: str) -> str:
        main, before_main = as_c(program.variables, with_loops(statements))
        facts = self._run.environment
        model = ", on a model of the device" * self._run.is_model
        distorted = f", distorted by {self._run.interposed}" * bool(self._run.interposed)
        paragraphs = [
            f"The rule: {case.requirement}. It does not hold on {facts['provider']}{model}"
            f"{distorted}, with Linux {facts['kernel']} and rdma-core {facts['rdma_core']}.",
            f"Made from verbs-conform's case {case.id}.",
        ]
        end = "It exits with 1 if the bug is there, 0 if it is not, and 2 if its set-up fails."
        text = program_text(self._runtime, main, before_main)
        return with_heading(text, name, paragraphs, "DEVICE [PORT]", end)


def _without_the_last_actions(reproducer: Reproducer) -> Iterator[_Statements]:
    """Only from the end: without the start, little else would work."""
    statements = reproducer.statements
    actions = [each for each in statements if each.role is not Role.JUDGES][1:]
    for length in (len(actions) // 4, len(actions) // 16):
        gone = set(actions).difference(next(without_a_run(actions, max(1, length)), []))
        yield tuple(still_defined([each for each in statements if each not in gone]))


def file_stem(name: str) -> str:
    """For a finding's id, or a case's."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name.rpartition("/")[2]).strip("-")[:100]
