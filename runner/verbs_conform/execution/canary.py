"""Keeps a case that kills a host away from the rest of a fleet."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Optional

from verbs_conform_reports.model import Harm, Outcome

from .jobs import Job
from .judge import Result, runners_result


class Canary:
    """One host of each kind tries a case first, while the others of that kind wait."""

    def __init__(self) -> None:
        self._first_tries: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._survived: set[tuple[object, ...]] = set()
        self._killed: dict[str, str] = {}

    @contextlib.asynccontextmanager
    async def turn(self, job: Job) -> AsyncIterator[None]:
        if _trial(job) not in self._survived:
            async with self._first_tries[job.entry["id"]]:
                if _trial(job) not in self._survived:
                    yield
                    return
        yield

    def withheld(self, job: Job) -> Optional[Result]:
        if host := self._killed.get(job.entry["id"]):
            return runners_result(job, Outcome.SKIP, f"Withheld, because it crashed {host}")
        return None

    def note(self, job: Job, result: Result) -> None:
        if result.spoiled or result.case.harm is Harm.HOST_LOST:
            self._killed[job.entry["id"]] = job.port.remote or job.port.host.name
        else:
            self._survived.add(_trial(job))


def _trial(job: Job) -> tuple[object, ...]:
    """The case, and the kind of host that it runs on."""
    host, device = job.port.host, job.port.device
    hardware = (device.driver, device.part_id, device.firmware, job.port.port.transport)
    return job.entry["id"], job.port.role, host.kernel, host.rdma_core, *hardware
