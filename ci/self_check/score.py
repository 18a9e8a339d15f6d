"""Tries the stored pairs, and counts the faults caught and the requirements shown able to fail."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from verbs_conform.baseline.model import Baseline
from verbs_conform.catalogue.suite import Entry
from verbs_conform.findings.symptoms import KERNEL_LOG_CHECK
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.model import Outcome

from .bench import Bench, Guest
from .effect import Effect, effect_of
from .pairs import Pairs
from .spots import Spot


@dataclass
class Score:
    caught: set[str] = field(default_factory=set)
    proved: set[str] = field(default_factory=set)
    stale: list[tuple[Spot, str]] = field(default_factory=list)
    """Stored pairs in which the case did not fail."""

    def count(self, spot: Spot, fault: str, effect: Effect, sweeping: bool) -> None:
        if effect is Effect.NONE:
            self.stale.append((spot, fault))
            return
        self.caught.add(fault)
        if effect is Effect.OWN_CHECK_FAILED and not sweeping:
            self.proved.add(spot.requirement)


def musts_of(entries: Iterable[Entry]) -> set[str]:
    return {
        requirement_of(entry["id"])
        for entry in entries
        if entry["level"] == "must" and "provisional" not in entry["tags"]
    }


def failed_by_real_bugs(baseline: Baseline) -> set[str]:
    """The requirements that a real bug in the lab fails, in the case's own check or call."""
    return {
        requirement_of(case)
        for section in baseline.sections
        for case, known in section.entries.items()
        if {Outcome.FAIL, Outcome.WARN, Outcome.CRASH}.intersection(known.outcomes)
        and any(check not in (KERNEL_LOG_CHECK, "guard bytes") for check, _ in known.symptoms)
    }


def try_pairs(bench: Bench, pairs: Pairs, spots: Collection[Spot]) -> Score:
    """A guest probes the device again whenever its fault changes, which costs several cases.

    So all the controls run first, and then the cases of each fault together.
    """
    score = Score()

    def try_fault(guest: Guest, fault: str, its_spots: list[Spot]) -> None:
        for spot in its_spots:
            score.count(spot, fault, effect_of(guest, spot, fault), fault in pairs.sweeping)

    for _, in_one_lab in groupby(sorted(spots), key=lambda spot: spot.lab):
        some = list(in_one_lab)
        bench.map_spots(Guest.control, some)
        turns: dict[tuple[bool, str], list[Spot]] = defaultdict(list)
        for spot in some:
            for fault in pairs.faults_at[spot]:
                turns[bench.job(spot).is_parallel, fault].append(spot)
        bench.map(lambda guest, turn: try_fault(guest, turn[0][1], turn[1]), sorted(turns.items()))
    score.stale.sort()
    return score
