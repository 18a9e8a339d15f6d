"""Finds which end is at fault, by running each problem of a run with a peer again in loopback.

This follows the run, so that nothing that happens here can change or lose an outcome.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Optional

from verbs_conform_reports import account
from verbs_conform_reports.model import (
    PROBLEMS,
    STRAY_REPORT_ID,
    AtFault,
    Case,
    End,
    Harm,
    Outcome,
    Rerun,
    Run,
    Verdict,
)
from verbs_conform_reports.text import counted

from ..config.settings import Placement
from ..execution.jobs import Job
from ..execution.judge import Result
from ..execution.pool import Workers
from ..execution.scheduler import Scheduler
from ..findings import shipped
from ..findings.symptoms import KERNEL_CHECKS
from .progress import Display
from .recorder import Recorder

# In loopback such a case either skips or, in the lab, moves its far end to another device.
_NEEDS_A_LINK = frozenset({"impaired_link", "second_guest"})


class Loopback:
    """A listener for the scheduler that keeps its results apart from the run's."""

    stopped = False

    def __init__(
        self, runs: list[Run], jobs: list[Job], placement: Placement, recorder: Recorder
    ) -> None:
        """`runs` has the results so far, and `jobs` one job for each of their cases."""
        self._runs = runs
        self._placement = placement
        self._recorder = recorder
        self._reruns: dict[tuple[object, ...], Rerun] = {}
        self._harmful: set[str] = set()
        """The cases that may not run again. A guest needs no such protection."""
        if not placement.lab:
            self._harmful = {case.id for run in runs for case in run.cases if _may_harm(case)}
        problems = {
            (index, case.id): case
            for index, run in enumerate(runs)
            for case in run.cases
            if run.peer and self._is_open(case)
        }
        self._open: dict[str, list[tuple[Job, Case]]] = {}
        for job in jobs:
            if not (case := problems.get((job.run, job.entry["id"]))):
                continue
            if settled := self._without_a_rerun(job, case):
                self._record(job, *settled)
            else:
                self._open.setdefault(case.id, []).append((job, case))

    def run(self, workers: Workers, display: Display) -> list[str]:
        """Returns the scheduler's notices."""
        if not self._open:
            return []
        display.say(f"Running {counted(len(self._open), 'case')} again in loopback at each end")
        scheduler = Scheduler(workers, self)
        for next_jobs in (self._alone, self._together_again):
            # Both roles share the result of an end alone.
            jobs = list({_key(job): job for job in next_jobs()}.values())
            if jobs and not scheduler.cut_short:
                workers.replace_guests()
                scheduler.run(jobs)
        return scheduler.notices

    def admit(self, job: Job, withheld: Optional[Result]) -> bool:
        if withheld or job.entry["id"] in self._harmful:
            self._note(job, Rerun(Outcome.SKIP, "Withheld, because it harmed a host"))
            return False
        self._note(job, Rerun(Outcome.NOTRUN, "The run ended while it was running"))
        return True

    def case_ended(self, job: Job, result: Result) -> None:
        case, run = result.case, self._runs[job.run]
        if job.alone_at:
            facts = run.peer_environment if job.alone_at is End.PEER else run.environment
            run = replace(run, environment={**facts, "peer": None})
        shipped().attribute(case, run)
        if (case.harm or case.peer_harm) and not self._placement.lab:
            self._harmful.add(case.id)
            at_the_peer = job.alone_at is End.PEER and self._placement.peer_has_its_own_host
            if case.harm and not at_the_peer:
                why = f"When {case.id} ran again, to tell which end is at fault: {case.message}"
                self.kernel_complained(replace(case, id=STRAY_REPORT_ID, message=why))
        checks = [each.check for each in case.failed_checks]
        findings = [each.id for each in case.finding]
        harm = case.harm or case.peer_harm
        self._note(job, Rerun(case.outcome, account.gist(case), checks, findings, harm))

    def guest_torn_down(self, case: Case) -> None:
        """The run's own teardown is the one that counts."""

    def kernel_complained(self, case: Case) -> None:
        self._recorder.kernel_complained(case)

    def _is_open(self, case: Case) -> bool:
        expected = case.gate is not None and case.gate.verdict is Verdict.KNOWN
        if case.outcome not in PROBLEMS or expected:
            return False
        if not (earlier := case.at_fault):
            return True
        cut_off = earlier.end is End.UNKNOWN and _lack_one(*earlier.reruns)
        return cut_off and case.id not in self._harmful

    def _without_a_rerun(self, job: Job, case: Case) -> Optional[tuple[End, str]]:
        if not job.crosses:
            return End.OURS, "The case has no far end"
        if case.harm and self._placement.peer_has_its_own_host:
            return End.OURS, "Its kernel reported a fault, or its host was lost"
        if case.peer_harm is Harm.HOST_LOST:
            return End.PEER, "Its host was lost"
        if case.id in self._harmful:
            return End.UNKNOWN, "The case harmed a host, so it was not run again"
        if _NEEDS_A_LINK.intersection(job.entry["needs"]):
            return End.UNKNOWN, "The case needs a link, so it cannot run in loopback"
        return None

    def _alone(self) -> Iterator[Job]:
        for job, _ in (each for problems in self._open.values() for each in problems):
            yield from (job._replace(alone_at=end, is_rerun=True) for end in (End.OURS, End.PEER))

    def _together_again(self) -> Iterator[Job]:
        """A failure that comes and goes would otherwise pass for one of interoperability."""
        for job, _ in (each for problems in self._open.values() for each in problems):
            if all(each and each.outcome is Outcome.PASS for each in self._reruns_of(job)[:2]):
                yield job._replace(is_rerun=True)

    def _reruns_of(self, job: Job) -> list[Optional[Rerun]]:
        ends = (End.OURS, End.PEER, None)
        return [self._reruns.get(_key(job._replace(alone_at=end))) for end in ends]

    def _note(self, job: Job, rerun: Rerun) -> None:
        self._reruns[_key(job)] = rerun
        for each, case in self._open[job.entry["id"]]:
            self._record(each, *_conclusion(case, *self._reruns_of(each)))

    def _record(self, job: Job, end: End, why: str) -> None:
        self._recorder.end_at_fault(job, AtFault(end, why, *self._reruns_of(job)))


def _key(job: Job) -> tuple[object, ...]:
    return job.entry["id"], job.port.name, job.alone_at or job.port.role


def _may_harm(case: Case) -> bool:
    """A rerun that never ended may have brought its host down."""
    reruns = filter(None, case.at_fault.reruns if case.at_fault else ())
    suspect = any(each.harm or each.outcome is Outcome.NOTRUN for each in reruns)
    return bool(case.harm or case.peer_harm or suspect)


def _lack_one(*reruns: Optional[Rerun]) -> bool:
    ours, peers, together = (each.outcome if each else Outcome.NOTRUN for each in reruns)
    both_pass = ours is Outcome.PASS and peers is Outcome.PASS
    return Outcome.NOTRUN in (ours, peers) or (both_pass and together is Outcome.NOTRUN)


def _conclusion(case: Case, *reruns: Optional[Rerun]) -> tuple[End, str]:
    if _lack_one(*reruns):
        return End.UNKNOWN, "The run ended before the reruns did"
    ours, peers, together = (_fails_again(case, each) for each in reruns)
    if ours is None or peers is None:
        return End.UNKNOWN, "An end could not be judged in loopback"
    if ours and peers:
        return End.BOTH, "Each end fails by itself"
    if ours or peers:
        return End.OURS if ours else End.PEER, "Only that end fails by itself"
    if together:
        return End.TOGETHER, "Each end passes by itself, and together they failed twice"
    return End.UNKNOWN, "Each end passes by itself, but the failure did not come again"


def _fails_again(case: Case, rerun: Optional[Rerun]) -> Optional[bool]:
    """None if the rerun does not tell: it was not judged, or had a mishap of another kind."""
    if rerun is None or rerun.outcome not in PROBLEMS | {Outcome.PASS}:
        return None
    if rerun.outcome is Outcome.ERROR and case.outcome is not Outcome.ERROR:
        return None
    if rerun.harm and not case.harm and KERNEL_CHECKS.issuperset(rerun.checks):
        return None
    return rerun.outcome is not Outcome.PASS
