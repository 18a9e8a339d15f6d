"""Hands jobs to workers. All decisions are made on the calling thread, so they need no locks."""

import asyncio
from collections import deque
from typing import Any, Callable, Optional, Protocol, TypeVar

from verbs_conform_reports.model import Case, Harm, Outcome

from ..backends.base import Backend
from ..support.errors import Unavailable
from .attribution import Attribution
from .canary import Canary
from .jobs import Job, in_batches
from .judge import Result
from .pool import Workers
from .worker import Worker

T = TypeVar("T")

# The kernel frees much in work queues, so a warning can come a little after the last case.
SECONDS_FOR_LATE_REPORTS = 0.25


class Listener(Protocol):
    stopped: bool
    """Set when no further case may start."""

    def admit(self, job: Job, withheld: Optional[Result]) -> bool:
        """Called just before a job starts. Returns False if the listener recorded a result itself.

        `withheld` is the job's result if the scheduler will not run the job.
        """

    def case_ended(self, job: Job, result: Result) -> None: ...
    def guest_torn_down(self, case: Case) -> None: ...
    def kernel_complained(self, case: Case) -> None: ...


class WorkQueue:
    """The batches that are left for the workers of one host."""

    def __init__(self, jobs: list[Job], shares_a_kernel: bool) -> None:
        self.shares_a_kernel = shares_a_kernel
        self.waiting = deque(in_batches(jobs, self.runs_alone))
        self.closed = False
        self._in_flight: list[Job] = []
        self._changed = asyncio.Event()

    def runs_alone(self, job: Job) -> bool:
        return self.shares_a_kernel and job.needs_the_host

    async def take(self) -> Optional[list[Job]]:
        """Waits for a batch that the caller may run. None means that there will be no more."""
        # A batch in flight may yet come back, if its worker is lost.
        while not self.closed and (self.waiting or self._in_flight):
            if self.waiting and self._may_start(self.waiting[0][0]):
                self._in_flight.append(self.waiting[0][0])
                return self.waiting.popleft()
            self._changed.clear()
            await self._changed.wait()
        return None

    def release(self, batch: list[Job], done: int) -> None:
        """Ends a batch, and requeues the jobs after the first `done` for other workers."""
        self._in_flight = [job for job in self._in_flight if job is not batch[0]]
        if batch[done:]:
            self.waiting.appendleft(batch[done:])
        self._changed.set()

    def _may_start(self, job: Job) -> bool:
        return not (self._in_flight and any(map(self.runs_alone, [job, *self._in_flight])))


class Scheduler:
    def __init__(self, workers: Workers, listener: Listener) -> None:
        self._workers = workers
        self._listener = listener
        self.notices: list[str] = []
        self.cut_short = False

    def run(self, jobs: list[Job]) -> None:
        self._canary = Canary()  # Its locks belong to this call's event loop.
        by_host: dict[Optional[str], list[Job]] = {}
        for job in jobs:
            by_host.setdefault(job.port.remote, []).append(job)

        async def serve_every_host() -> None:
            busy = [backend for backend in self._workers.pools if backend.host in by_host]
            await asyncio.gather(*(self._serve_host(each, by_host[each.host]) for each in busy))

        try:
            asyncio.run(serve_every_host())
        except OSError as error:
            self._end_early(f"The run could not go on: {error}")

    async def _serve_host(self, backend: Backend, jobs: list[Job]) -> None:
        pool = self._workers.pools[backend]
        queue = WorkQueue(jobs, shares_a_kernel=len(pool) > 1 and not backend.disposable)
        attribution = Attribution(backend.host)
        try:
            await asyncio.gather(*(self._serve(worker, queue, attribution) for worker in pool))
            if not backend.disposable:
                await asyncio.sleep(SECONDS_FOR_LATE_REPORTS)
                for worker in pool:
                    attribution.suspect(await self._call(worker.check_kernel, jobs[-1].port))
        finally:
            for case in attribution.unexplained():
                self._listener.kernel_complained(case)

    async def _serve(self, worker: Worker, queue: WorkQueue, attribution: Attribution) -> None:
        while batch := await queue.take():
            done = 0
            try:
                for job in batch:
                    queue.closed |= self._listener.stopped
                    if not queue.closed:
                        await self._run(job, worker, queue, attribution)
                        done += 1
            except Unavailable as error:
                self.notices.append(f"A worker was lost: {error}")
                return
            finally:
                queue.release(batch, done)
        if teardown := await self._call(worker.tear_down):
            self._listener.guest_torn_down(teardown)

    async def _run(
        self, job: Job, worker: Worker, queue: WorkQueue, attribution: Attribution
    ) -> None:
        if not worker.is_ready_for(job):
            if teardown := await self._call(worker.match_cpu_count, job):
                self._listener.guest_torn_down(teardown)
            await self._call(worker.start, job.port)
        if queue.runs_alone(job):
            attribution.suspect(await self._call(worker.check_kernel, job.port))
        if not (result := await self._attempt(job, worker, queue)):
            return

        had_company = queue.shares_a_kernel and not queue.runs_alone(job)
        if had_company and not result.spoiled and attribution.suspect(result.case):
            queue.waiting.append([job._replace(is_rerun=True)])
            return
        if had_company and _may_be_a_bystander(result.case):
            result = attribution.suspect_of_damage(job.entry, result.case)
        attribution.explain(result.case)
        self._listener.case_ended(job, result)
        if worker.host_is_unfit and not queue.closed:
            where = f"the tests of {job.port.remote}" if job.port.remote else "the run"
            self._end_early(
                f"During {job.entry['id']} {worker.host_is_unfit}, so {where} ended. "
                "Reboot the host before you test it again."
            )
            queue.closed = True

    async def _attempt(self, job: Job, worker: Worker, queue: WorkQueue) -> Optional[Result]:
        def is_admitted(withheld: Optional[Result]) -> bool:
            is_over = queue.closed or self._listener.stopped
            return not is_over and self._listener.admit(job, withheld)

        if worker.is_disposable:  # A guest needs no protection.
            return await self._call(worker.run, job) if is_admitted(None) else None
        async with self._canary.turn(job):
            if not is_admitted(self._canary.withheld(job)):
                return None
            result = await self._call(worker.run, job)
            self._canary.note(job, result)
            return result

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._workers.threads.submit(function, *arguments))

    def _end_early(self, why: str) -> None:
        self.notices.append(why)
        self.cut_short = True


def _may_be_a_bystander(case: Case) -> bool:
    """An oops kills the process that causes it, but the loss of a host ends every case alike."""
    return case.harm is Harm.HOST_LOST or bool(case.harm and case.outcome is not Outcome.CRASH)
