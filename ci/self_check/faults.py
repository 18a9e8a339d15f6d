"""The half of the self-check that breaks the provider."""

import fnmatch
from argparse import Namespace

from verbs_conform.backends.interposer import Behaviour
from verbs_conform.catalogue.selection import select
from verbs_conform_reports.case_ids import requirement_of

from . import pairs as stored
from .bench import Bench
from .score import Score, failed_by_real_bugs, musts_of, try_pairs
from .search import Search
from .spots import SOFTWARE_DEVICES

PROVED_TARGET = 0.95
_QUICK_STRIDE = 25


def check(bench: Bench, faults: list[Behaviour], quick: bool) -> bool:
    pairs = stored.read()
    pairs.keep_only({fault.name for fault in faults}, bench.entries)
    spots = pairs.spots()
    if quick:
        # Booting the models would add half to the time of the sample.
        cheap = [spot for spot in spots if spot.lab == SOFTWARE_DEVICES]
        tried = try_pairs(bench, pairs, cheap[::_QUICK_STRIDE])
        _list_stale(tried)
        unpaired = {fault.name for fault in faults}.difference(*pairs.faults_at.values())
        _list("no stored pair for the fault", unpaired)
        print(f"sampled pairs: {len(tried.caught)} faults caught, {len(tried.stale)} missed")
        return bool(tried.caught) and not tried.stale and not unpaired
    score = try_pairs(bench, pairs, spots)
    _list_stale(score)
    return _report(bench, score, faults, musts_of(bench.entries.values()))


def search(bench: Bench, faults: list[Behaviour], flags: Namespace) -> bool:
    catalogue = list(bench.entries.values())
    entries = [
        e for e in select(catalogue, flags.patterns) if not {"provisional", "soak"} & {*e["tags"]}
    ]
    cases = [entry["id"] for entry in entries]
    names = {fault.name for fault in faults}
    pairs = stored.read()
    pairs.keep_only(names, bench.entries)
    selected = set(cases)
    score = try_pairs(bench, pairs, [spot for spot in pairs.spots() if spot.case in selected])
    for spot, fault in score.stale:
        pairs.faults_at[spot].remove(fault)
    before = {spot: set(its_faults) for spot, its_faults in pairs.faults_at.items()}
    score.caught.update(*pairs.faults_at.values())
    score.proved |= failed_by_real_bugs(bench.baseline)

    wanted = [fault for fault in faults if fnmatch.fnmatchcase(fault.name, flags.faults)]
    musts = set() if flags.only == "faults" else musts_of(entries)
    if flags.only == "cases":
        wanted = []
    if score.caught.issuperset(fault.name for fault in wanted):
        cases = [case for case in cases if requirement_of(case) in musts - score.proved]
    try:
        found = Search(bench, faults, cases, pairs, score)
        found.catch([fault.name for fault in wanted], flags.exhaustive)
        found.prove(sorted(musts - score.proved), flags.tries)
    finally:
        with stored.updating() as latest:
            latest.sweeping |= pairs.sweeping
            for spot, fault in score.stale:
                latest.faults_at[spot].discard(fault)
            for spot, its_faults in pairs.faults_at.items():
                latest.faults_at[spot] |= its_faults - before.get(spot, set())
            if not flags.patterns:
                latest.keep_only(names, bench.entries)
    _list(
        "no selected case meets", {f.name for f in wanted if not found.reach[f.name]} - score.caught
    )
    return _report(bench, score, wanted, musts)


def _report(bench: Bench, score: Score, faults: list[Behaviour], musts: set[str]) -> bool:
    survivors = {fault.name for fault in faults} - score.caught
    unproved = musts - score.proved - failed_by_real_bugs(bench.baseline)
    _list("not caught", survivors)
    _list("never shown to fail", unproved)
    if faults:
        kinds = {fault.detail for fault in faults}
        print(f"faults caught: {_all_but(survivors, len(faults))}, of {len(kinds)} kinds")
    if musts:
        print(f"`must` requirements shown able to fail: {_all_but(unproved, len(musts))}")
    return not survivors and len(unproved) <= (1 - PROVED_TARGET) * len(musts)


def _all_but(missing: set[str], whole: int) -> str:
    part = whole - len(missing)
    return f"{part} of {whole} ({100 * part / whole:.1f}%)"


def _list_stale(score: Score) -> None:
    for spot, fault in score.stale:
        print(f"{fault} no longer fails {spot.case} on {spot.device}")


def _list(label: str, names: set[str]) -> None:
    for name in sorted(names):
        print(f"{label}: {name}")
