"""What a certification found. Each dataclass is one object of certificate.json."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Optional

from .applications import Prognosis
from .model import Capability, End, Outcome, Owner

DISCLAIMER = (
    "This result is self-attested: whoever ran the suite made it, and nobody else has checked it. "
    "It claims no endorsement by the InfiniBand Trade Association (IBTA) or the OpenFabrics "
    "Alliance (OFA)."
)


def driver_version(environment: dict[str, Any]) -> str:
    """A driver that states no version of its own has the kernel's."""
    return str(environment.get("driver_version") or environment.get("kernel") or "")


class Standing(str, Enum):
    """The verdict on a set of cases, worst first. The last two are for optional sets alone."""

    NOT_CONFORMANT = "not conformant"
    INCOMPLETE = "incomplete"
    WITH_WAIVERS = "conformant with waivers"
    CONFORMANT = "conformant"
    NOT_OFFERED = "not offered"
    NOT_TESTED = "not tested"


class Role(str, Enum):
    CORE = "core"
    OPTIONAL = "optional"
    LIBRARY = "library"


class FaultKind(str, Enum):
    """What goes wrong in a case that was not met, gravest first."""

    LOST_PROTECTION = "lost_protection"
    WRONG_DATA = "wrong_data"
    CRASH = "crash"
    MISSING_FEATURE = "missing_feature"
    WRONG_STATUS = "wrong_status"
    NOT_JUDGED = "not_judged"


@dataclass
class Fault:
    """The cases of one requirement that were not met in the same way."""

    requirement: str
    kinds: list[FaultKind]
    outcome: Outcome
    expected: str
    seen: str
    owner: Optional[Owner]
    findings: list[str]
    end: Optional[End]
    cases: list[str] = field(default_factory=list)


@dataclass
class Prediction:
    name: str
    title: str
    version: str
    prognosis: Prognosis
    checked: bool
    """Whether such predictions are checked against the real program."""

    reasons: list[str]


@dataclass
class Waiver:
    case: str
    vendor_id: int
    part_id: int
    reason: str
    link: str
    title: str = ""
    cases: list[str] = field(default_factory=list)
    versions: dict[str, list[str]] = field(default_factory=dict)
    """The firmware, driver_version and rdma_core that it is bound to, if any."""

    @property
    def names(self) -> list[str]:
        return [self.case, *self.cases] if self.case else self.cases


@dataclass
class WaiverUse:
    waiver: Waiver
    for_this_device: bool
    cases: list[str]
    other_version: str = ""
    """Which of the waiver's versions the device does not have."""

    kinds: list[FaultKind] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def effect(self) -> str:
        if not self.for_this_device:
            return "for another device"
        return f"waives {len(self.cases)}" if self.cases else "not needed"


@dataclass
class SetResult:
    """Each of the set's cases is in one of the lists."""

    name: str
    title: str
    role: Role
    standing: Standing = Standing.INCOMPLETE
    met: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    waived: list[str] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)
    inapplicable: list[str] = field(default_factory=list)
    not_the_devices: list[str] = field(default_factory=list)
    """The cases that failed through a bug in libibverbs, librdmacm or the kernel's core."""


@dataclass
class Certificate:
    vendor: str
    product: str
    profile: str
    profile_sha256: str
    profile_released: bool
    verdict: Standing
    why: str
    library_verdict: Standing
    conditions: list[str]
    sets: list[SetResult]
    waivers: list[WaiverUse]
    blockers: list[str] = field(default_factory=list)
    """What rules out a conformant verdict, whatever the sets' results: an oops, for example."""

    # Bundles have the rest from format 3 on.
    waived_kinds: list[FaultKind] = field(default_factory=list)
    failures: list[Fault] = field(default_factory=list)
    unjudged: list[Fault] = field(default_factory=list)
    host_faults: list[Fault] = field(default_factory=list)
    applications: list[Prediction] = field(default_factory=list)
    capabilities: dict[str, Capability] = field(default_factory=dict)
    driver_version: str = ""
    resumed: bool = False

    @property
    def has_grave_waivers(self) -> bool:
        return not {FaultKind.WRONG_STATUS, FaultKind.NOT_JUDGED}.issuperset(self.waived_kinds)

    @property
    def conformant(self) -> bool:
        return self.verdict in (Standing.CONFORMANT, Standing.WITH_WAIVERS)

    def counts(self, result: SetResult) -> dict[str, int]:
        """A set's row in the table, by the columns' titles."""
        counts = {
            "met": len(result.met),
            "failed": len(result.failed),
            "waived": len(result.waived),
            "not judged": len(result.unjudged),
            "not applicable": len(result.inapplicable),
        }
        if any(each.not_the_devices for each in self.sets):
            counts["not the device's"] = len(result.not_the_devices)
        return counts

    def profile_words(self) -> str:
        mark = "" if self.profile_released else " (not a released profile)"
        return f"profile {self.profile}{mark}"

    def waived(self) -> set[str]:
        return {name for each in self.sets for name in each.waived}
