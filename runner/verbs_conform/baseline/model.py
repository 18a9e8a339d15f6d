"""A baseline in memory, and which of its sections apply to a run."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Optional

from verbs_conform_reports.model import Finding, Run
from verbs_conform_reports.text import clipped, counted

from ..support.errors import UsageError
from ..support.toml import Source
from .gate import Expectation

FORMAT = 1
VERSION_KEYS = ("kernel", "rdma_core")
LIMIT_KEYS = ("part_id", *VERSION_KEYS, "role", "peer_provider", "peer_kernel")
# As a kernel's limit, it fits a release that ends in -debug or +debug.
DEBUG_FLAVOUR = "debug"
RECORDED_KEYS = ("part_id", *VERSION_KEYS)
# Real rdma-core providers with similar names, which must not be reported as typos.
_SIMILAR_PROVIDERS = frozenset({"mlx4", "mlx5", "erdma", "irdma", "ocrdma", "vmw_pvrdma"})


@dataclass
class Section:
    index: int
    provider: str
    transport: str
    limits: dict[str, list[str]] = field(default_factory=dict)
    """Maps some of LIMIT_KEYS to their allowed values. A run must match one value of each."""

    recorded_with: dict[str, str] = field(default_factory=dict)
    """Maps some of RECORDED_KEYS to their values in the run that this section was made from."""

    entries: dict[str, Expectation] = field(default_factory=dict)
    """Keyed by the case's current id."""

    written_ids: dict[str, str] = field(default_factory=dict)
    """The id that the file uses for each entry, which may be a former one."""

    def matches(self, run: Run) -> bool:
        return (self.provider, self.transport) == (run.provider, run.transport) and all(
            any(fits_limit(value, fact(run, key)) for value in values)
            for key, values in self.limits.items()
        )

    def scope(self) -> object:
        """A key that is equal for sections that apply to the same runs."""
        limits = frozenset((key, frozenset(values)) for key, values in self.limits.items())
        return self.provider, self.transport, limits

    def narrowness(self) -> tuple[int, int, int]:
        """A sort key: the number of limits, then the versions' precision, then file order."""
        parts = sum(min(value.count(".") for value in values) for values in self.limits.values())
        return len(self.limits), parts, self.index


def fact(run: Run, key: str) -> str:
    """The run's value for one of LIMIT_KEYS."""
    if key.startswith("peer_"):
        return str(run.peer_environment.get(key.removeprefix("peer_")))
    return str(run.role if key == "role" else run.environment.get(key))


def _misspelt(word: str, providers: set[str]) -> Optional[str]:
    if word in providers or word in _SIMILAR_PROVIDERS:
        return None
    within = [name for name in sorted(providers) if name and name in word]
    return next(iter(within or get_close_matches(word[:200], providers, n=1)), None)


def fits_limit(wanted: str, actual: str) -> bool:
    """6.1 fits 6.1.0-13-amd64, but not 6.12."""
    if wanted == DEBUG_FLAVOUR:
        return re.search(rf"(^|[-+]){DEBUG_FLAVOUR}$", actual) is not None
    return re.match(re.escape(wanted) + r"(?![0-9])", actual) is not None


@dataclass
class Baseline:
    source: Source
    require_reasons: bool = False
    shipped_findings: bool = False
    """Whether entries may take their findings, and those findings' checks, from the suite."""

    findings: dict[str, Finding] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)

    def sections_for(self, run: Run) -> list[Section]:
        """The sections that match the run, widest first. Narrower ones override wider ones."""
        return sorted((each for each in self.sections if each.matches(run)), key=Section.narrowness)

    def expectations(self, run: Run) -> dict[str, Expectation]:
        sections = self.sections_for(run)
        if not sections:
            keys = ("provider", "part_id", *VERSION_KEYS)
            facts = ", ".join(f"{key} {run.environment.get(key)}" for key in keys)
            present = dict.fromkeys(f"{one.provider} on {one.transport}" for one in self.sections)
            typos = "".join(f"{remark}\n" for _, remark in self.near_misses([run]))
            raise UsageError(
                f"{self.source.path} has no section for {run.name} (transport {run.transport}, "
                f"{facts}).\nIts sections are for: {', '.join(present) or 'nothing'}.\n"
                f"{typos}Run without --baseline, then add one with "
                f"`verbs-conform baseline RESULTS --out {self.source.path}`."
            )
        entries = {name: entry for section in sections for name, entry in section.entries.items()}
        steady = (entry for entry in entries.values() if len(entry.outcomes) == 1)
        sizes = Counter(name for entry in steady for name in entry.findings)
        for name, entry in entries.items():
            if entry.findings or entry.symptoms:
                entries[name] = replace(
                    entry,
                    finding_sizes={each: sizes[each] for each in entry.findings},
                    may_miss_warnings=run.may_miss_warnings,
                )
        return entries

    def near_misses(self, runs: list[Run]) -> list[tuple[str, str]]:
        """Likely typos of a tested provider's name, each as that provider and a message."""
        tested = {run.provider for run in runs}
        peers = {fact(run, "peer_provider") for run in runs if run.peer_environment}
        found = []
        for section in self.sections:
            written = [("provider", section.provider, tested)]
            written += [
                ("peer_provider", e, peers) for e in section.limits.get("peer_provider", [])
            ]
            for key, word, names in written:
                if name := _misspelt(word, names):
                    place = self.source.place(key, section.index)
                    found.append((name, f'{place}: is "{clipped(word)}" a typo for {name}?'))
        return found

    def notices(self, runs: list[Run]) -> list[str]:
        return [f"{remark} The section was not used." for _, remark in self.near_misses(runs)]

    def unexplained(self) -> list[str]:
        """The entries that need a reason and have none, each with its place."""
        return [
            f"{self.source.place(section.written_ids[name], section.index)}: {name}"
            for section in self.sections
            for name, entry in section.entries.items()
            if entry.lacks_reason
        ]

    def unused_findings(self) -> list[str]:
        entries = (entry for section in self.sections for entry in section.entries.values())
        used = {name for entry in entries for name in entry.findings}
        return [name for name in self.findings if name not in used]

    def check_reasons(self) -> None:
        if self.require_reasons and (places := self.unexplained()):
            raise UsageError(
                f"the baseline sets require_reasons, but gives no `finding` or `reason` for "
                f"{counted(len(places), 'case')}:\n  " + "\n  ".join(places[:20])
            )
