"""Chooses the section that a run's results are written to.

Results from one kernel, rdma-core or device model must not become the expectation for all others.
"""

import re

from verbs_conform_reports.model import Run

from .model import DEBUG_FLAVOUR, RECORDED_KEYS, Baseline, Section, fact, fits_limit

# The part of each value that identifies a set-up. A kernel's stable updates count as one set-up.
_SERIES = {"part_id": r"[0-9]+", "kernel": r"[0-9]+\.[0-9]+", "rdma_core": r"[0-9]+"}


def recorded_facts(run: Run) -> dict[str, str]:
    facts = {key: _series(run, key) for key in RECORDED_KEYS}
    return {key: value for key, value in facts.items() if value}


def section_for(baseline: Baseline, run: Run) -> Section:
    """The narrowest matching section, or a new one (index -1) if that is of another set-up."""
    sections = baseline.sections_for(run)
    narrowest = sections[-1]
    recorded = {key: value for each in sections for key, value in each.recorded_with.items()}
    if not recorded:
        return narrowest
    differing = {
        key: value
        for key, value in recorded_facts(run).items()
        if key in recorded
        and not fits_limit(recorded[key], value if value == DEBUG_FLAVOUR else fact(run, key))
    }
    limits = {key: [value] for key, value in {**differing, **_peer_facts(run)}.items()}
    if limits.keys() <= narrowest.limits.keys():
        return narrowest
    return Section(-1, narrowest.provider, narrowest.transport, {**limits, **narrowest.limits})


def _peer_facts(run: Run) -> dict[str, str]:
    """The role, and whatever sets the peer apart from the tested port."""
    facts = {"role": run.role or ""}
    if run.peer_environment:
        if fact(run, "peer_provider") != run.provider:
            facts["peer_provider"] = fact(run, "peer_provider")
        if _series(run, "peer_kernel") != _series(run, "kernel"):
            facts["peer_kernel"] = _series(run, "peer_kernel")
    return {key: value for key, value in facts.items() if value}


def _series(run: Run, key: str) -> str:
    if fits_limit(DEBUG_FLAVOUR, fact(run, key)):  # It reports faults that others overlook.
        return DEBUG_FLAVOUR
    match = re.match(_SERIES[key.removeprefix("peer_")], fact(run, key))
    return match[0] if match else ""
