"""Lab guests that run single cases, each with its own faults or variations."""

import queue
import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import Callable, NamedTuple, Optional, TypeVar

from verbs_conform.backends.interposer import PASSIVE
from verbs_conform.baseline import read_baseline
from verbs_conform.catalogue.suite import Suite, current_ids
from verbs_conform.config.port_names import PortName
from verbs_conform.config.settings import Placement
from verbs_conform.execution.jobs import Job, in_batches
from verbs_conform.execution.pool import open_workers
from verbs_conform.execution.worker import Worker
from verbs_conform.inventory.ports import PortUnderTest
from verbs_conform_reports.model import INTERPOSE_VARIABLE, Case

from .spots import BASELINE, Spot, passes_in

Item = TypeVar("Item")
Result = TypeVar("Result")


def struck_in(case: Case) -> set[str]:
    """The behaviours that changed something in this case, or would have in a survey."""
    return set(re.findall(r"interposer: (\w+)$", case.output, re.MULTILINE))


class Lab(NamedTuple):
    ports: dict[str, PortUnderTest]
    workers: list[Worker]
    """One for each Guest. It boots when it gets its first case."""


class Guest:
    """One machine at a time, which is replaced when a case needs other devices."""

    def __init__(self, bench: "Bench", number: int) -> None:
        self._bench = bench
        self._number = number
        self._worker: Optional[Worker] = None

    def run(self, spot: Spot, behaviours: str) -> Case:
        worker = self._bench.lab_for(spot).workers[self._number]
        if self._worker and self._worker is not worker:
            self._worker.stop()
        self._worker = worker
        job = self._bench.job(spot)._replace(variables={INTERPOSE_VARIABLE: behaviours})
        return worker.run(job).case

    def is_parallel(self, spot: Spot) -> bool:
        return self._bench.job(spot).is_parallel

    def control(self, spot: Spot) -> Case:
        """The result with every call wrapped and nothing changed."""
        if spot not in self._bench.controls:
            self._bench.controls[spot] = self.run(spot, PASSIVE)
        return self._bench.controls[spot]


class Bench:
    def __init__(self, suite: Suite, guests: int, cleanup: ExitStack) -> None:
        self._suite, self._size, self._cleanup = suite, guests, cleanup
        self._labs: dict[tuple[str, ...], Lab] = {}
        self._opening = threading.Lock()
        self._idle: queue.SimpleQueue[Guest] = queue.SimpleQueue()
        for number in range(guests):
            self._idle.put(Guest(self, number))
        catalogue = suite.catalogue()
        self.entries = {entry["id"]: entry for entry in catalogue}
        self.baseline = read_baseline(BASELINE, current_ids(catalogue))
        self.passes = passes_in(self.baseline)
        self.controls: dict[Spot, Case] = {}

    def lab_for(self, spot: Spot) -> Lab:
        with self._opening:
            if spot.lab not in self._labs:
                self._labs[spot.lab] = self._open(spot.lab)
            return self._labs[spot.lab]

    def job(self, spot: Spot) -> Job:
        return Job(0, self.lab_for(spot).ports[spot.device], self.entries[spot.case])

    def map(self, work: Callable[[Guest, Item], Result], items: Iterable[Item]) -> list[Result]:
        def on_an_idle_guest(item: Item) -> Result:
            guest = self._idle.get()
            try:
                return work(guest, item)
            finally:
                self._idle.put(guest)

        pool = ThreadPoolExecutor(self._size)
        try:
            return list(pool.map(on_an_idle_guest, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def map_spots(
        self, work: Callable[[Guest, Spot], Result], spots: Iterable[Spot]
    ) -> dict[Spot, Result]:
        def work_on_batch(guest: Guest, batch: list[Job]) -> dict[Spot, Result]:
            spots = (Spot(job.port.device.name, job.entry["id"]) for job in batch)
            return {spot: work(guest, spot) for spot in spots}

        by_lab = groupby(sorted(set(spots)), key=lambda spot: spot.lab)
        batches = [batch for _, some in by_lab for batch in in_batches(map(self.job, some))]
        return {k: v for done in self.map(work_on_batch, batches) for k, v in done.items()}

    def _open(self, devices: tuple[str, ...]) -> Lab:
        placement = Placement(lab=True, interpose="", devices=list(map(PortName, devices)))
        workers = self._cleanup.enter_context(open_workers(self._suite, placement))
        ports = {port.device.name: port for port in workers.inventory.ports}
        (backend,) = workers.pools
        return Lab(ports, workers.grow(backend, self._size))


@contextmanager
def open_bench(suite: Suite, guests: int) -> Iterator[Bench]:
    with ExitStack() as cleanup:
        yield Bench(suite, guests, cleanup)
