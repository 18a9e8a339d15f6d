"""Finds a case for each fault that has none, and a fault for each `must` that has none.

One survey shows which faults each case would meet, so only those pairs are tried.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Callable

from verbs_conform.backends.interposer import SURVEY, Behaviour
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.model import Outcome

from .bench import Bench, Guest, struck_in
from .effect import Effect, effect_of
from .pairs import Pairs
from .score import Score
from .spots import Spot, cheapest_spots

# A fault is sweeping if it breaks more than this many cases of the sample.
SWEEPING_LIMIT = 5
SAMPLE_SIZE = 20
_LIKELY_CASES = 10
_TURNS_FOR_A_FAULT = 2


def _words(text: str) -> set[str]:
    return {word[:6] for word in re.findall(r"[a-z0-9]{3,}", text.lower())}


def sample_of(bench: Bench) -> list[str]:
    """A stable sample of requirements, one case for each. A new case rarely changes it."""
    usual = {
        requirement_of(name): name
        for name, entry in bench.entries.items()
        if {"provisional", "disruptive", "soak", "parallel"}.isdisjoint(entry["tags"])
    }
    by_hash = sorted(usual, key=lambda name: hashlib.sha256(name.encode()).digest())
    return [usual[name] for name in by_hash[:SAMPLE_SIZE]]


class Search:
    def __init__(
        self, bench: Bench, faults: list[Behaviour], cases: list[str], pairs: Pairs, score: Score
    ) -> None:
        """The search adds its results to `pairs` and `score`."""
        self._bench, self._pairs, self._score = bench, pairs, score
        self._fault_words = {
            each.name: _words(f"{each.name} {each.description}") for each in faults
        }
        self._measured: set[str] = set().union(*pairs.faults_at.values())
        chosen = cheapest_spots(cases, bench.passes)
        devices = sorted({spot.device for spot in chosen})
        self._sample = [Spot(device, case) for case in sample_of(bench) for device in devices]
        self._met_at = bench.map_spots(self._faults_met, dict.fromkeys(chosen + self._sample))
        self.reach: dict[str, list[Spot]] = defaultdict(list)
        self._spots_of: dict[str, list[Spot]] = defaultdict(list)
        for spot in chosen:
            self._spots_of[spot.requirement].append(spot)
            for fault in self._met_at[spot]:
                self.reach[fault].append(spot)

    def catch(self, faults: list[str], exhaustive: bool) -> None:
        """Tries every fault's likely cases first, since one uncaught fault can take minutes."""
        self._catch_among(self._likely_spots, faults)
        if exhaustive:
            self._catch_among(self._other_spots, faults)

    def prove(self, requirements: Iterable[str], most_tries: int) -> None:
        first_spots = [self._spots_of[name][0] for name in requirements]
        self._bench.map_spots(
            lambda guest, spot: self._prove(guest, spot.requirement, most_tries), first_spots
        )

    def _faults_met(self, guest: Guest, spot: Spot) -> set[str]:
        case = guest.run(spot, SURVEY)
        if case.outcome in (Outcome.UNSUPPORTED, Outcome.SKIP):
            return set()
        return struck_in(case).intersection(self._fault_words)

    def _likeness(self, spot: Spot, fault: str) -> int:
        entry = self._bench.entries[spot.case]
        return len(_words(f"{spot.case} {entry['requirement']}") & self._fault_words[fault])

    def _likely_spots(self, fault: str) -> list[Spot]:
        ranked = sorted(self.reach[fault], key=lambda spot: self._likeness(spot, fault))
        best_of_each = {spot.requirement: spot for spot in ranked}
        likely = sorted(best_of_each.values(), key=lambda spot: -self._likeness(spot, fault))
        return likely[:_LIKELY_CASES]

    def _other_spots(self, fault: str) -> list[Spot]:
        others = set(self.reach[fault]).difference(self._likely_spots(fault))
        return sorted(others, key=lambda spot: (self._bench.job(spot).is_parallel, spot))

    def _catch_among(self, spots_for: Callable[[str], list[Spot]], faults: list[str]) -> None:
        def catch_one(guest: Guest, fault: str) -> None:
            for spot in spots_for(fault):
                if effect := effect_of(guest, spot, fault):
                    self._keep(guest, spot, fault, effect)
                    return

        self._bench.map(catch_one, [fault for fault in faults if fault not in self._score.caught])

    def _prove(self, guest: Guest, requirement: str, most_tries: int) -> None:
        tries = [(spot, f) for spot in self._spots_of[requirement] for f in self._met_at[spot]]
        # A fault that few cases reach is the most likely to be specific to this requirement.
        tries.sort(key=lambda t: (len(self.reach[t[1]]) / (1 + self._likeness(*t)) ** 3, t))
        turns: Counter[str] = Counter(dict.fromkeys(self._pairs.sweeping, _TURNS_FOR_A_FAULT))
        for spot, fault in tries:
            if most_tries == 0:
                return
            if (
                turns[fault] == _TURNS_FOR_A_FAULT
                or guest.control(spot).outcome is not Outcome.PASS
            ):
                continue
            turns[fault] += 1
            most_tries -= 1
            effect = effect_of(guest, spot, fault)
            if effect is Effect.OWN_CHECK_FAILED and not self._is_sweeping(guest, spot, fault):
                self._keep(guest, spot, fault, effect)
                return

    def _keep(self, guest: Guest, spot: Spot, fault: str, effect: Effect) -> None:
        sweeping = self._is_sweeping(guest, spot, fault)
        self._pairs.faults_at[spot].add(fault)
        self._score.count(spot, fault, effect, sweeping)

    def _is_sweeping(self, guest: Guest, at: Spot, fault: str) -> bool:
        if fault not in self._measured:
            left = [x for x in self._sample if x.device == at.device and fault in self._met_at[x]]
            broken = 0
            while broken <= SWEEPING_LIMIT < broken + len(left):
                broken += self._breaks(guest, left.pop(), fault)
            if broken > SWEEPING_LIMIT:
                self._pairs.sweeping.add(fault)
            self._measured.add(fault)
        return fault in self._pairs.sweeping

    @staticmethod
    def _breaks(guest: Guest, spot: Spot, fault: str) -> bool:
        passes = guest.control(spot).outcome is Outcome.PASS
        return passes and guest.run(spot, fault).outcome is not Outcome.PASS
