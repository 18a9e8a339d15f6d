"""Tries the stored pairs, and counts the faults caught and the requirements shown able to fail."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from verbs_conform.baseline import read_baseline
from verbs_conform.catalogue.suite import Entry, current_ids
from verbs_conform.findings.symptoms import KERNEL_LOG_CHECK
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.model import Outcome

from .bench import Bench, Guest, Spot
from .effect import Effect, effect_of
from .pairs import Pairs

BASELINE = Path(__file__).parent.parent / "baselines/lab.toml"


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


def failed_by_real_bugs(catalogue: list[Entry]) -> set[str]:
    """The requirements that a real bug in the lab fails, in the case's own check or call."""
    return {
        requirement_of(case)
        for section in read_baseline(BASELINE, current_ids(catalogue)).sections
        for case, known in section.entries.items()
        if {Outcome.FAIL, Outcome.WARN, Outcome.CRASH}.intersection(known.outcomes)
        and any(check not in (KERNEL_LOG_CHECK, "guard bytes") for check, _ in known.symptoms)
    }


def try_pairs(bench: Bench, pairs: Pairs, spots: Iterable[Spot]) -> Score:
    def try_its_faults(guest: Guest, spot: Spot) -> dict[str, Effect]:
        return {fault: effect_of(guest, spot, fault) for fault in sorted(pairs.faults_at[spot])}

    score = Score()
    for spot, effects in bench.map_spots(try_its_faults, spots).items():
        for fault, effect in effects.items():
            score.count(spot, fault, effect, fault in pairs.sweeping)
    return score
