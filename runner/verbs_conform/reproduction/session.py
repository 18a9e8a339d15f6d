"""From the name of a case or a finding to a reproducer, on the right device."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, Optional

from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.model import Case, Run

from ..catalogue.selection import select
from ..catalogue.suite import Entry, Suite
from ..config.port_names import PortName
from ..config.settings import CaseSettings, Placement
from ..execution.pool import open_workers
from ..findings import Finding, names_a_finding, shipped
from ..lab import DEFAULT_DEVICES
from ..lab.devices import ALL_DEVICES
from ..session.environment import Describer
from ..support.errors import UsageError
from .investigation import Evidence, Investigator, NotShown
from .making import Maker, Reproducer, file_stem
from .program import CannotReproduce

_CASES_TRIED = 3


@dataclass
class Bug:
    """What the user named: one case, or a finding with its cases."""

    name: str
    entries: list[Entry]
    finding: Optional[Finding] = None

    @classmethod
    def named(cls, word: str, catalogue: list[Entry]) -> "Bug":
        if names_a_finding(word):
            bug = cls.of(shipped().named(word), catalogue)
            if not bug.entries:
                raise UsageError(f"no case shows {bug.name} by itself, so it has no reproducer")
            return bug
        entries = select(catalogue, [word])
        if len(entries) > 1:
            examples = ", ".join(each["id"] for each in entries[:2])
            raise UsageError(f"{word} names {len(entries)} cases. Name one, such as {examples}")
        return cls(file_stem(entries[0]["id"]), entries)

    @classmethod
    def of(cls, finding: Finding, catalogue: list[Entry]) -> "Bug":
        """The cases that show it alone and most simply come first, and one of each requirement."""
        by_id = {each["id"]: each for each in catalogue}
        signatures = [each for each in finding.signatures if each.case in by_id]
        signatures.sort(key=lambda each: (bool(each.also), _effort(by_id[each.case])))
        ids = list(dict.fromkeys(each.case for each in signatures))
        firsts = list({requirement_of(each): each for each in reversed(ids)}.values())
        ids.sort(key=lambda each: each not in firsts)
        return cls(finding.id, [by_id[each] for each in ids], finding)


def _effort(entry: Entry) -> int:
    """A guess at how much a case does that a reproducer would have to repeat."""
    sweeps = (
        "semantics/geometry/",
        "semantics/combinations/",
        "semantics/pairwise/",
        "semantics/load/",
    )
    needs_the_lab = not {"lab", "impaired_link"}.isdisjoint(entry["needs"])
    return 4 * needs_the_lab + 2 * entry["id"].startswith(sweeps) + entry["id"].startswith("wire/")


@dataclass
class Reproduction:
    """`case` is None if the bug did not show. `reproducer` is None if `reasons` say why."""

    run: Optional[Run] = None
    case: Optional[Case] = None
    reproducer: Optional[Reproducer] = None
    evidence: Optional[Evidence] = None
    reasons: list[str] = field(default_factory=list)


class Bench:
    """One port, on which any number of bugs can be reproduced."""

    def __init__(
        self, suite: Suite, placement: Placement, settings: CaseSettings, say: Callable[[str], None]
    ) -> None:
        with contextlib.ExitStack() as stack:
            scratch = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="verbs-conform-"))
            )
            workers = stack.enter_context(open_workers(suite, placement, settings, say=say))
            self.worker, self.port = workers.only_worker(), workers.only_port()
            self.run = Describer(suite, placement, settings).describe(self.port)
            self.variables: dict[str, str] = {}
            """Added to the environment of the cases and of the programs."""
            self.investigator = Investigator(self.worker, self.port, self.run, self.variables)
            self.maker = Maker(
                self.worker, self.port, self.run, suite.folder, scratch, self.variables
            )
            self.close = stack.pop_all().close

    def reproduce(self, bug: Bug, may_oops: bool) -> Reproduction:
        result, shown = Reproduction(self.run), 0
        for entry in bug.entries[: 2 * _CASES_TRIED]:
            if not may_oops and (harmful := shipped().harmful(entry["id"], self.run)):
                raise UsageError(
                    f"{entry['id']} is known to cause a kernel fault ({harmful.id}). "
                    "Use --lab, or let it run on this host with --allow-oops"
                )
            self.investigator.failed_case = None
            try:
                evidence = self.investigator.investigate(entry, bug.finding)
                if evidence.case.harm and not may_oops:
                    raise CannotReproduce(
                        "its program would harm this host's kernel again: use --lab or --allow-oops"
                    )
                reproducer = self.maker.make(evidence, bug.name)
                return Reproduction(self.run, evidence.case, reproducer, evidence, result.reasons)
            except CannotReproduce as obstacle:
                result.case = result.case or self.investigator.failed_case
                result.reasons.insert(
                    len(result.reasons) if isinstance(obstacle, NotShown) else shown, str(obstacle)
                )
                shown += not isinstance(obstacle, NotShown)
            if shown == _CASES_TRIED or self.worker.host_is_unfit:
                break
        return result


@contextlib.contextmanager
def reproduced(
    bug: Bug,
    suite: Suite,
    placement: Placement,
    settings: CaseSettings,
    allow_oops: bool,
    say: Callable[[str], None],
) -> Iterator[Reproduction]:
    """The reproducer's compiled program lasts as long as the context."""
    if len(placement.devices) > 1:
        raise UsageError("this command takes one --device")
    reasons = []
    for place in _places(bug, placement):
        with contextlib.closing(Bench(suite, place, settings, say)) as bench:
            result = bench.reproduce(bug, placement.lab or allow_oops)
            if result.case:
                yield result
                return
            reasons += result.reasons[:1]
    yield Reproduction(reasons=reasons)


def _places(bug: Bug, placement: Placement) -> list[Placement]:
    """Without --device, the lab's devices that may have the bug."""
    if placement.devices or not placement.lab:
        return [placement]
    finding = bug.finding or next(iter(shipped().of_case(bug.entries[0]["id"])), None)
    firsts = {each.names[0]: each.provider for each in ALL_DEVICES}
    names = (
        sorted(firsts, key=lambda name: name not in DEFAULT_DEVICES)
        if bug.finding
        else list(DEFAULT_DEVICES)
    )
    own = [name for name, provider in firsts.items() if finding and provider == finding.provider]
    names = own if own and bug.finding else list(dict.fromkeys([*own, *names]))
    return [replace(placement, devices=[PortName(name)]) for name in names]
