"""One run from start to end: select, plan, execute, record and report."""

import contextlib
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Optional

from verbs_conform_reports.conclusion import is_red
from verbs_conform_reports.files import write_reports
from verbs_conform_reports.model import RESPONDER, Case, Outcome, Results, Run, Status

from ..catalogue.suite import Entry, Suite
from ..config.settings import Output, RunSettings
from ..execution.instruments import account_of, check_instruments
from ..execution.jobs import CATALOGUE_ORDER_SEED, Job, in_order, longest_first
from ..execution.judge import Result, runners_result
from ..execution.lacks import Lacks
from ..execution.pool import Workers, open_workers
from ..execution.scheduler import Scheduler
from ..execution.wire import settled_wire_case
from ..findings import shipped
from ..inventory.hosts import predicted_runs
from ..inventory.ports import RunName
from ..store.folders import claim_folder, make_folder
from ..store.journal import JOURNAL_FILE, Journal
from ..support.signals import signals_as_interrupts
from ..tracing.events import read_trace
from ..tracing.printing import trace_lines
from .coverage import Coverage
from .environment import Describer
from .loopback import Loopback
from .plan import Plan, begin_journal
from .progress import Display
from .recorder import Recorder
from .resume import jobs_left, reopen_journal, resume, unused_log_folder

Wanted = tuple[RunName, Entry]


class Observer:
    """Lets the driver of a session, such as pytest, take part in each case."""

    wants_to_stop = False

    def case_starting(self, job: Job) -> Optional[Result]:
        """May return a result, which then takes the place of running the case."""
        return None

    def case_ended(self, job: Job, case: Case) -> None:
        pass


@contextlib.contextmanager
def open_session(
    settings: RunSettings, display: Display, list_only: bool = False
) -> Iterator["Session"]:
    """Opens a session, checking the settings first. `list_only` makes no results folder."""
    suite, placement = Suite.locate(), settings.placement
    plan, coverage = Plan(suite, settings), None
    if placement.coverage and not list_only:
        coverage = Coverage(placement, display.say)
        placement = coverage.placement
    describer = Describer(suite, settings.placement, settings.cases, placement.rdma_core)
    claim = contextlib.nullcontext((None, None)) if list_only else _results_folder(settings.output)
    with contextlib.ExitStack() as stack:
        folder, logs = stack.enter_context(claim)
        opening = open_workers(
            suite, placement, settings.cases, logs, display.say, settings.debugging
        )
        workers = stack.enter_context(opening)
        yield Session(settings, plan, describer, workers, folder, display, coverage)


@contextlib.contextmanager
def _results_folder(output: Output) -> Iterator[tuple[Optional[Path], Optional[Path]]]:
    """Yields the results and log folders. If the run never starts, empty logs are removed."""
    if output.resume and output.out:
        reopen_journal(output.out).close()
    with claim_folder(output.out, output.resume) as folder:
        logs = make_folder(unused_log_folder(folder))
        try:
            yield folder, logs
        finally:
            explains = any(log.stat().st_size for log in logs.iterdir())
            if not (explains or (folder / JOURNAL_FILE).exists()):
                shutil.rmtree(logs)


class Session:
    def __init__(
        self,
        settings: RunSettings,
        plan: Plan,
        describer: Describer,
        workers: Workers,
        folder: Optional[Path],
        display: Display,
        coverage: Optional[Coverage],
    ) -> None:
        self._began = time.monotonic()
        self._coverage = coverage
        self._settings = settings
        self._describer = describer
        self._folder = folder
        self._display = display
        self.plan = plan
        self.workers = workers

    def candidates(self) -> list[Wanted]:
        """Each selected case on each port, in each role. This boots no guest."""
        names = predicted_runs(next(iter(self.workers.pools)), self._settings.placement)
        if names is None:
            names = [port.run_name for port in self.workers.inventory.ports]
        entries = self.plan.entries
        return [(n, e) for e in entries for n in names if n.role != RESPONDER or e["far_end"]]

    def execute(self, wanted: list[Wanted], observer: Observer) -> Results:
        folder, resuming = self._folder, self._settings.output.resume
        assert folder
        with signals_as_interrupts(), contextlib.closing(self.workers):
            self._size_pools(wanted)
            heading, jobs = self._place(wanted)
            if self._settings.debugging.is_on:
                check_instruments(self._settings.debugging, jobs)
            baseline = self.plan.baseline
            expected = [baseline.expectations(run) for run in heading.runs] if baseline else None
            journal = reopen_journal(folder) if resuming else begin_journal(folder, heading, jobs)
            with contextlib.closing(journal):
                durable = self._settings.placement.may_crash_this_host
                recorder = Recorder(journal, folder, heading.runs, expected, durable)
                if resuming:
                    resume(journal, recorder, folder, heading, jobs)
                listener = _Listener(heading, recorder, self._display, observer, self._settings)
                results = self._run(heading.runs, jobs, journal, recorder, listener)
        try:
            write_reports(results, folder)
        except OSError as error:
            results.status = Status.INCOMPLETE
            results.notices.append(f"The reports could not be written: {error}")
        self._display.summarise(results, folder)
        if self._coverage:
            self._display.say(self._coverage.write_page(folder))
        return results

    def _size_pools(self, wanted: list[Wanted]) -> None:
        placement, repeat = self._settings.placement, self._settings.selection.repeat
        cases = Counter(name.port.host for name, _ in wanted)
        batches = Counter(name.port.host for name, _ in {(n, e["binary"]) for n, e in wanted})
        for backend in self.workers.pools:
            most = placement.jobs or backend.worker_count(cases[backend.host] * repeat)
            self.workers.grow(backend, min(most, batches[backend.host]))

    def _place(self, wanted: list[Wanted]) -> tuple[Results, list[Job]]:
        """Puts the wanted cases on the ports that the survey found."""
        inventory, names = self.workers.inventory, {name for name, _ in wanted}
        ports = [port for port in inventory.ports if port.run_name in names]
        busy = {port.name for port in ports}
        idle = {port.name: port for port in inventory.ports if port.name not in busy}
        untested = inventory.lost_hosts + inventory.untested
        untested += [port.left_out("no case was selected for it") for port in idle.values()]
        runs = [self._describer.describe(port) for port in ports]
        places = {port.run_name: (index, port) for index, port in enumerate(ports)}
        jobs = [Job(*places[name], entry) for name, entry in wanted if name in places]
        return replace(self.plan.heading, runs=runs, untested_ports=untested), jobs

    def _run(
        self,
        runs: list[Run],
        planned: list[Job],
        journal: Journal,
        recorder: Recorder,
        listener: "_Listener",
    ) -> Results:
        settings, scheduler = self._settings, Scheduler(self.workers, listener)
        seed, side_by_side = settings.cases.seed, any(p[1:] for p in self.workers.pools.values())
        free_order = side_by_side and seed == CATALOGUE_ORDER_SEED
        jobs = longest_first(planned) if free_order else in_order(planned, seed)
        jobs = jobs_left(journal, jobs * settings.selection.repeat)
        try:
            with self._display.running(len(jobs)):
                scheduler.run(jobs)
            whole = listener.ended == len(jobs) and not self.workers.inventory.lost_hosts
            status = Status.COMPLETE if whole else Status.INCOMPLETE
            status = Status.FAIL_FAST if listener.stopped else status
            if settings.placement.peer and not scheduler.cut_short:
                loopback = Loopback(journal.results().runs, planned, settings.placement, recorder)
                scheduler.notices += loopback.run(self.workers, self._display)
        except KeyboardInterrupt:
            status = Status.INTERRUPTED
        notices = self.plan.baseline.notices(runs) if self.plan.baseline else []
        end = {
            "status": Status.INCOMPLETE if scheduler.cut_short else status,
            "seconds": round(time.monotonic() - self._began, 3),
            "notices": notices + scheduler.notices,
        }
        with contextlib.suppress(OSError):  # The results in memory are whole without this record.
            journal.append("finish", end, durable=settings.placement.may_crash_this_host)
        return journal.results()


class _Listener:
    """Passes each scheduler event to the journal first, then to the display and the observer."""

    def __init__(
        self,
        heading: Results,
        recorder: Recorder,
        display: Display,
        observer: Observer,
        settings: RunSettings,
    ) -> None:
        self._heading = heading
        self._recorder = recorder
        self._display = display
        self._observer = observer
        self._debugging = settings.debugging
        self._fail_fast = settings.output.fail_fast
        self._may_oops = settings.placement.lab or settings.selection.allow_oops
        self._has_a_script = settings.placement.lab or bool(settings.cases.scripted_peer)
        self._lacks = Lacks()
        self.stopped = False
        self.ended = 0

    def admit(self, job: Job, withheld: Optional[Result]) -> bool:
        settled = None if job.is_rerun else self._observer.case_starting(job)
        settled = settled or settled_wire_case(job, self._has_a_script)
        if result := settled or withheld or self._known_to_oops(job) or self._lacks.settled(job):
            self.case_ended(job, result)
            return False
        self._recorder.case_started(job)
        return True

    def case_ended(self, job: Job, result: Result) -> None:
        self._lacks.note(job, result)
        self._recorder.record(job, result)
        self.ended += 1
        if result.trace:
            lines = trace_lines(read_trace(result.trace))
            self._display.traced(self._heading.runs[job.run], result.case, lines)
        self._display.case_ended(self._heading.runs[job.run], result.case)
        if self._debugging.is_on:
            for line in account_of(self._debugging, result.case, self._recorder.folder):
                self._display.say(line)
        self._observer.case_ended(job, result.case)
        failed = self._fail_fast and is_red(result.case, self._heading.policy)
        self.stopped |= failed or self._observer.wants_to_stop

    def guest_torn_down(self, case: Case) -> None:
        self._recorder.guest_torn_down(case)

    def kernel_complained(self, case: Case) -> None:
        self._recorder.kernel_complained(case)

    def _known_to_oops(self, job: Job) -> Optional[Result]:
        finding = shipped().harmful(job.entry["id"], self._heading.runs[job.run])
        if self._may_oops or not finding:
            return None
        why = f"Withheld, because it is known to cause a kernel fault ({finding.id})"
        result = runners_result(job, Outcome.SKIP, f"{why}. --allow-oops lets it run")
        result.case.owner, result.case.finding = finding.owner, [finding.as_matched()]
        return result
