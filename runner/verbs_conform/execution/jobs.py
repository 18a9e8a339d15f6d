"""A job is one case on one port. Jobs go to workers in batches."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Callable, NamedTuple, Optional

from verbs_conform_reports.model import RESPONDER, End

from ..catalogue.suite import Entry, is_parallel
from ..findings import shipped
from ..inventory.ports import PortUnderTest

CATALOGUE_ORDER_SEED = 1
# A known bug often makes a case wait until it gives up, which takes as long as many other cases.
_CASES_IN_A_WAIT = 25
_PART_WITH_WAITS = 0.7
# All cases share one multicast group and one scripted peer, so they would see each other's packets.
_EXCLUSIVE_NEEDS = frozenset({"exclusive_device", "multicast", "scripted_peer"})


class Job(NamedTuple):
    run: int
    """The index of the port's run in the results."""

    port: PortUnderTest
    entry: Entry
    variables: Mapping[str, str] = MappingProxyType({})
    is_rerun: bool = False
    """The case runs a second time, alone, to see whether it causes a kernel report."""

    alone_at: Optional[End] = None
    """The case runs in loopback at this end of a run with a peer."""

    @property
    def crosses(self) -> bool:
        return self.port.peer is not None and self.entry["far_end"] and not self.alone_at

    @property
    def is_parallel(self) -> bool:
        return is_parallel(self.entry)

    @property
    def needs_the_host(self) -> bool:
        """Whether no other case may run on the same kernel meanwhile."""
        needs, tags = self.entry["needs"], self.entry["tags"]
        return self.is_rerun or "disruptive" in tags or not _EXCLUSIVE_NEEDS.isdisjoint(needs)

    def ends(self) -> tuple[PortUnderTest, Optional[PortUnderTest]]:
        """The port that runs the case's body, and the port of the far end if that is another."""
        if self.port.peer and self.alone_at:
            return self.port.peer if self.alone_at is End.PEER else self.port, None
        if self.port.peer and self.port.role == RESPONDER:
            return self.port.peer, self.port
        return self.port, self.port.peer if self.crosses else None


def in_order(jobs: list[Job], seed: int) -> list[Job]:
    """Shuffles by hash, so that a seed orders two jobs alike whatever else is selected."""

    def place(job: Job) -> list[bytes]:
        names = (job.entry["binary"], job.entry["id"])
        return [hashlib.sha256(f"{seed} {job.port.name} {n}".encode()).digest() for n in names]

    return jobs if seed == CATALOGUE_ORDER_SEED else sorted(jobs, key=place)


def longest_first(jobs: list[Job]) -> list[Job]:
    """Orders the binaries by a guess at their time, so that no worker is left to finish alone.

    Those that may wait are spread among the others, so that the workers do not all wait at once.
    """
    lengths: Counter[str] = Counter()
    waiting = set()
    for entry in {job.entry["id"]: job.entry for job in jobs}.values():
        if may_wait := bool(shipped().of_case(entry["id"])):
            waiting.add(entry["binary"])
        lengths[entry["binary"]] += int(entry["deadline"]) * (_CASES_IN_A_WAIT if may_wait else 1)
    places = {}
    for waits, span in ((True, _PART_WITH_WAITS), (False, 1.0)):
        kind = [binary for binary, _ in lengths.most_common() if (binary in waiting) is waits]
        places.update({binary: span * rank / len(kind) for rank, binary in enumerate(kind)})
    return sorted(jobs, key=lambda job: places[job.entry["binary"]])


def in_batches(
    jobs: Iterable[Job], runs_alone: Callable[[Job], bool] = lambda job: False
) -> list[list[Job]]:
    """A batch is the cases of one binary on one port, since an agent keeps one binary loaded.

    Special cases go last, so that workers fall idle, or change their guest, only once. A port's
    parallel cases are one batch, so that their threads do not compete for CPUs with each other's.
    """
    batches: dict[tuple[bool, bool, int, str, Optional[End]], list[Job]] = {}
    for job in jobs:
        binary = "" if job.is_parallel else job.entry["binary"]
        key = (runs_alone(job), job.is_parallel, job.run, binary, job.alone_at)
        batches.setdefault(key, []).append(job)
    return [batches[key] for key in sorted(batches, key=lambda key: key[:3])]
