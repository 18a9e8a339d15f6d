"""Compares each result with the baseline, and writes it to the journal."""

from pathlib import Path
from typing import Optional

from verbs_conform_reports.model import PROBLEMS, TEARDOWN_ID, AtFault, Attempt, Case, Outcome, Run

from ..baseline.gate import Expectation, compare
from ..execution.jobs import Job
from ..execution.judge import Result
from ..findings import shipped
from ..store.attempts import combined_teardown
from ..store.captures import keep_capture
from ..store.journal import DECLARED, Journal

_LEFT_OUT_OF_END_RECORDS = frozenset(DECLARED) - {"id", "level"}


class Recorder:
    def __init__(
        self,
        journal: Journal,
        folder: Path,
        runs: list[Run],
        expected: Optional[list[dict[str, Expectation]]],
        durable: bool,
    ) -> None:
        """`expected` has the baseline's entries for each run.

        `durable` says that a case may crash this host, so each start must reach the disk first.
        """
        self._journal = journal
        self.folder = folder
        self._runs = runs
        self._expected = expected
        self._teardown = journal.replay.teardown
        self.durable = durable

    def case_started(self, job: Job) -> None:
        self._journal.append("start", {"run": job.run, "id": job.entry["id"]}, self.durable)

    def record(self, job: Job, result: Result, final: bool = False) -> None:
        """`final` bars further attempts at the case."""
        case = result.case
        if result.for_the_teardown:
            self.guest_torn_down(result.for_the_teardown)
        if result.withdrawn:
            self._journal.append("withdrawn", {"run": job.run, "id": case.id})
            return
        if case.outcome is not Outcome.SKIP:  # A withheld case already names its finding.
            known_owner = case.owner
            shipped().attribute(case, self._runs[job.run])
            case.owner = known_owner or case.owner
        if self._expected is not None:
            case.gate = compare(case, self._expected[job.run].get(case.id))
        if result.pcap and (result.keep_pcap or case.outcome in PROBLEMS):
            keep_capture(self.folder, self._runs[job.run], case, result.pcap)
        members = {
            name: value
            for name, value in vars(case).items()
            if name not in _LEFT_OUT_OF_END_RECORDS and (value or name == "kernel_log")
        }
        if final:
            members["final"] = True
        self._journal.append("end", {"run": job.run, **members})

    def end_at_fault(self, job: Job, at_fault: AtFault) -> None:
        members = {"run": job.run, "id": job.entry["id"], **vars(at_fault)}
        self._journal.append("at_fault", members, self.durable)

    def kernel_complained(self, case: Case) -> None:
        shipped().attribute(case, None)
        self._journal.append("stray_report", vars(case))

    def guest_torn_down(self, case: Case) -> None:
        """All teardowns make one result, so that the result does not depend on --jobs."""
        case.attempts = [Attempt(case.outcome, case.seconds, case.message)]
        self._teardown = combined_teardown(self._teardown, case) if self._teardown else case
        shipped().attribute(self._teardown, None)
        if self._expected is not None:
            self._teardown.gate = compare(self._teardown, _teardown_expectation(self._expected))
        self._journal.append("teardown", vars(self._teardown))


def _teardown_expectation(expected: list[dict[str, Expectation]]) -> Expectation:
    """A guest holds every device, so it may show what any tested device's section lists."""
    entries = [each[TEARDOWN_ID] for each in expected if TEARDOWN_ID in each]
    return Expectation(
        tuple(dict.fromkeys(o for entry in entries for o in entry.outcomes)) or (Outcome.PASS,),
        frozenset().union(*(way for entry in entries for way in (entry.symptoms, *entry.variants))),
        tuple(dict.fromkeys(name for entry in entries for name in entry.findings)),
        "; ".join(dict.fromkeys(entry.reason for entry in entries if entry.reason)),
    )
