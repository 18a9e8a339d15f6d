"""Asks the exploring scenario, through any agent, to run and print sequences."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Optional, Union

from verbs_conform_reports.model import Case, Outcome, Run

from ..catalogue.suite import Entry
from ..execution.jobs import Job
from ..execution.judge import TEARDOWN
from ..execution.worker import Worker
from ..inventory.ports import PortUnderTest
from ..reproduction.c_file import Runtime, as_string, names_in, program_text
from ..support.errors import Unavailable

BINARY = "explorer/driver"
PATIENCE_MS = 3000
# For the calls themselves, beyond one wait that runs out.
_SECONDS_TO_RUN = 4.0
_EVERY_ACTION = 2**31

Source = Union[int, str]
"""A sequence's number under the seed, or its steps."""


@dataclass(frozen=True)
class Trial:
    """One run of one sequence."""

    steps: str
    operations: frozenset[str]
    calls: int
    """Up to the failure, where that is known."""

    rule: Optional[str] = None
    """What was broken, in words that are the same each time."""

    detail: str = ""
    action: int = _EVERY_ACTION
    steps_made: Optional[int] = None
    log: str = ""


class Driver:
    def __init__(self, worker: Worker, port: PortUnderTest, description: Run) -> None:
        self.worker = worker
        self.description = description
        self.port = port
        self._settings: dict[str, object] = {"SEED": worker.settings.seed}

    def probe(self) -> list[str]:
        """Learns what the port offers, and from then on uses all of it."""
        case = self._ask("probe", 30.0)
        if case.outcome is not Outcome.PASS:
            raise Unavailable(f"{self.port.name} cannot be explored: {case.message}")
        self._settings.update({name.upper(): it for name, it in case.observations.items()})
        return case.observations["operations"].split(",")

    def use_only(self, operations: Collection[str]) -> None:
        self._settings["OPERATIONS"] = ",".join(operations)

    def run(self, source: Source, patience_ms: int = PATIENCE_MS) -> Trial:
        seconds = _SECONDS_TO_RUN + patience_ms / 1000 * 4
        case = self._ask("run", seconds, PATIENCE=patience_ms, **_named(source))
        if case.outcome in (Outcome.ERROR, Outcome.SKIP, Outcome.UNSUPPORTED):
            raise Unavailable(f"{self.port.name} cannot run a sequence: {case.message}")
        seen = case.observations
        if "steps" not in seen:  # They were lost with the machine.
            seen = self._print(source, _EVERY_ACTION, 0).observations
        steps, operations = seen["steps"], frozenset(filter(None, seen["operations"].split(",")))
        if case.outcome is not Outcome.PASS:
            log = [*case.backtrace, *(case.kernel_log or []), case.console_log, case.output]
            rule, calls = _rule_of_mishap(case), int(seen["calls"])
            return Trial(steps, operations, calls, rule, case.message, log="\n".join(log).strip())
        if "rule" not in seen:
            return Trial(steps, operations, int(seen["calls"]))
        calls, action = int(seen["calls made"]), int(seen["action"])
        steps_made = int(seen["steps made"])
        return Trial(steps, operations, calls, seen["rule"], seen["detail"], action, steps_made)

    def c_source(self, trial: Trial) -> str:
        """The C file, without its heading."""
        runtime = Runtime(self.worker.suite_folder, "exploration")
        statements = self._c_statements(trial)
        needed = names_in(runtime.for_code(statements))
        device, port, gid_index, pkey_index, *address = str(self._settings["PLACE"]).split()
        settings = {
            "gid_index": f"argc > 3 ? atoi(argv[3]) : {int(gid_index)}",
            "pkey_index": int(pkey_index),
            "ip_address": f"argc > 3 ? argv[3] : {as_string(''.join(address).encode())}",
        }
        opening = [
            "alarm(60); /* A call that hangs ends the program. */",
            f"port_number = argc > 2 ? atoi(argv[2]) : {int(port)};",
            *(f"{name} = {value};" for name, value in settings.items() if name in needed),
            f"open_port(argc > 1 ? argv[1] : {as_string(device.encode())});",
        ]
        ending = ['puts("passed");', "return 0;"]
        return program_text(runtime, [*opening, "", *statements.splitlines(), "", *ending])

    def _c_statements(self, trial: Trial) -> str:
        source = ""
        while True:
            page = self._print(trial.steps, trial.action, len(source))
            source += page.output
            if len(source) >= int(page.observations["bytes"]) or not page.output:
                return source

    def _print(self, source: Source, last: int, offset: int) -> Case:
        case = self._ask("print", 30.0, LAST=last, OFFSET=offset, **_named(source))
        if "bytes" not in case.observations:
            raise Unavailable(f"cannot print a sequence: {case.message}")
        return case

    def _ask(self, request: str, seconds: float, **arguments: object) -> Case:
        variables = {f"EXPLORE_{k}": str(v) for k, v in {**self._settings, **arguments}.items()}
        job = Job(0, self.port, _entry_for(request, seconds), variables)
        return self.worker.run(job).case


def _entry_for(request: str, seconds: float) -> Entry:
    """The exploring scenario is in no catalogue."""
    entry = TEARDOWN.copy()
    entry["id"], entry["binary"], entry["deadline"] = f"{BINARY}/{request}", BINARY, seconds
    entry["requirement"] = ""
    return entry


def _named(source: Source) -> dict[str, object]:
    return {"NUMBER" if isinstance(source, int) else "STEPS": source}


def _rule_of_mishap(case: Case) -> str:
    if case.failed_checks:
        return f"the kernel stays sound ({case.failed_checks[0].seen})"
    if case.outcome is Outcome.TIMEOUT:
        return "no call hangs"
    return f"no call crashes ({case.signal or 'the host was lost'})"
