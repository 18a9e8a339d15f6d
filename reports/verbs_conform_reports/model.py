"""The results of a run. Each dataclass is one object of results.json, field for field."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Optional

from .text import storable

FORMAT = 1
INTERPOSE_VARIABLE = "VERBS_CONFORM_INTERPOSE"
TEARDOWN_ID = "lab/teardown"
STRAY_REPORT_ID = "kernel/stray_report"
EVERY_DEVICE = "*"

TRANSPORT_NAMES = {"infiniband": "InfiniBand", "roce": "RoCE", "iwarp": "iWARP"}
TRANSPORTS = (*TRANSPORT_NAMES, "other")
ROLES = REQUESTER, RESPONDER = ("requester", "responder")
# The prefix of an `unsupported` or `skip` message: as the harness sends it, and as it is stored.
AT_THE_PEER = "at the peer, "
_WARNED = 1 << 7 | 1 << 9  # The taints D and W.


class Outcome(str, Enum):
    """What happened to a case. A baseline never changes it."""

    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    SKIP = "skip"
    NOTRUN = "notrun"


FAILURES = frozenset({Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT, Outcome.ERROR})
PROBLEMS = FAILURES | {Outcome.WARN}
JUDGED = frozenset({Outcome.PASS, Outcome.WARN, Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT})
WORST_FIRST = (
    Outcome.CRASH,
    Outcome.TIMEOUT,
    Outcome.FAIL,
    Outcome.ERROR,
    Outcome.WARN,
    Outcome.SKIP,
    Outcome.UNSUPPORTED,
    Outcome.PASS,
    Outcome.NOTRUN,
)


class Verdict(str, Enum):
    """How an outcome compares with the baseline."""

    EXPECTED = "expected"
    KNOWN = "known"
    NEW = "new"
    NEW_FAILURE = "new_failure"
    CHANGED = "changed"
    FIXED = "fixed"
    MISSING = "missing"


class Status(str, Enum):
    """How the run ended."""

    COMPLETE = "complete"
    FAIL_FAST = "fail_fast"
    INTERRUPTED = "interrupted"
    INCOMPLETE = "incomplete"


class Owner(str, Enum):
    """Whose bug a problem is. The device includes its provider library and its kernel driver."""

    DEVICE = "device"
    LIBIBVERBS = "libibverbs"
    LIBRDMACM = "librdmacm"
    KERNEL = "kernel"


class Harm(str, Enum):
    """What a case did to the machine that it ran on."""

    KERNEL_REPORT = "kernel_report"
    TAINT = "taint"
    HOST_LOST = "host_lost"


class Effect(str, Enum):
    """What goes wrong in a problem, gravest first. A crash includes a hang and a kernel fault."""

    LOST_PROTECTION = "lost_protection"
    WRONG_DATA = "wrong_data"
    CRASH = "crash"
    WRONG_STATUS = "wrong_status"

    @property
    def is_grave(self) -> bool:
        return self is not Effect.WRONG_STATUS

    @property
    def words(self) -> str:
        phrases = {Effect.CRASH: "a crash or a hang", Effect.WRONG_STATUS: "a wrong status"}
        return phrases.get(self, self.value.replace("_", " "))


class End(str, Enum):
    """Which end of a run with a peer is at fault. TOGETHER is a failure to interoperate."""

    OURS = "ours"
    PEER = "peer"
    BOTH = "both"
    TOGETHER = "together"
    UNKNOWN = "unknown"


@dataclass
class Rerun:
    outcome: Outcome
    message: str = ""
    checks: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    harm: Optional[Harm] = None


@dataclass
class AtFault:
    end: End
    why: str = ""
    ours: Optional[Rerun] = None
    peer: Optional[Rerun] = None
    together: Optional[Rerun] = None

    @property
    def reruns(self) -> tuple[Optional[Rerun], Optional[Rerun], Optional[Rerun]]:
        return self.ours, self.peer, self.together


class Kind(str, Enum):
    """What a row of the capability sheet is. A transport here is a type of QP."""

    TRANSPORT = "transport"
    FEATURE = "feature"
    LIMIT = "limit"


class Support(str, Enum):
    """What the cases show of a capability. A caveat is a `should` that does not hold."""

    HELD = "held"
    CAVEAT = "caveat"
    BROKEN = "broken"
    UNTESTED = "untested"
    ABSENT = "absent"


@dataclass
class Capability:
    title: str = ""
    kind: Kind = Kind.FEATURE
    advertised: Optional[bool] = None
    """None if neither a flag nor a probe tells."""

    limit: Optional[int] = None
    standing: Support = Support.UNTESTED
    judged: int = 0
    failed: int = 0
    warned: int = 0


@dataclass
class MatchedFinding:
    """A known bug whose failed checks are those of the case."""

    id: str
    title: str = ""
    reason: str = ""
    fix: str = ""


@dataclass
class Gate:
    verdict: Verdict
    expected: list[Outcome] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    reason: str = ""
    differences: list[str] = field(default_factory=list)
    changed_observations: list[str] = field(default_factory=list)
    finding_sizes: dict[str, int] = field(default_factory=dict)


@dataclass
class FailedCheck:
    check: str
    expected: str = ""
    seen: str = ""
    detail: str = ""
    file: str = ""
    line: int = 0


@dataclass
class Basis:
    kind: str
    source: str = ""
    gist: str = ""


@dataclass
class Attempt:
    outcome: Outcome
    seconds: float = 0.0
    message: str = ""


@dataclass
class Case:
    id: str
    requirement: str
    level: str
    outcome: Outcome
    message: str = ""
    seconds: float = 0.0
    observations: dict[str, str] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    checks_evaluated: int = 0
    failed_checks: list[FailedCheck] = field(default_factory=list)
    signal: Optional[str] = None
    backtrace: list[str] = field(default_factory=list)
    output: str = ""
    output_truncated: bool = False
    kernel_log: Optional[list[str]] = None
    console_log: str = ""
    notices: list[str] = field(default_factory=list)
    basis: list[Basis] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    former_ids: list[str] = field(default_factory=list)
    file: str = ""
    line: int = 0
    gate: Optional[Gate] = None
    owner: Optional[Owner] = None
    finding: list[MatchedFinding] = field(default_factory=list)
    harm: Optional[Harm] = None
    capture: str = ""
    """The pcap of a wire case that had a problem, as a path within the results folder."""

    not_requested: bool = False
    """A wire case in a run that did not ask for wire cases. Gates and exit codes ignore it."""

    needs: list[str] = field(default_factory=list)
    capabilities: list[str] = field(default_factory=list)
    """The rows of the capability sheet that the case tests."""

    effects: list[Effect] = field(default_factory=list)
    peer_harm: Optional[Harm] = None
    at_fault: Optional[AtFault] = None

    @property
    def provisional(self) -> bool:
        return "provisional" in self.tags

    @property
    def is_not_the_devices(self) -> bool:
        """Whether the problem is a bug of a library or of the kernel's core."""
        return self.owner not in (None, Owner.DEVICE)

    @property
    def is_the_peers(self) -> bool:
        """Whether the problem is the peer's alone, and so says nothing of the tested device."""
        return self.at_fault is not None and self.at_fault.end is End.PEER

    @property
    def peer_lacks(self) -> bool:
        """For `unsupported` and `skip`: whether only the peer lacks what the case needs."""
        return self.message.startswith(AT_THE_PEER)


@dataclass
class Run:
    """The cases of one port, in one role."""

    device: str
    port: int
    transport: str
    host: str = ""
    peer: Optional[str] = None
    role: Optional[str] = None
    environment: dict[str, Any] = field(default_factory=dict)
    rerun: list[str] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    capabilities: dict[str, Capability] = field(default_factory=dict)

    @property
    def port_name(self) -> str:
        return f"{self.device}:{self.port}"

    @property
    def tested_end(self) -> str:
        return (f"{self.host}/" if self.environment.get("remote") else "") + self.port_name

    @property
    def name(self) -> str:
        """A name that is unique among the runs of one set of results."""
        return self.tested_end + (f" as {self.role}" if self.role else "")

    def answers_to(self, name: str) -> bool:
        """Whether `--device` names this run, as [HOST/]NAME[:PORT] or in full."""
        ports = (self.device, self.port_name)
        return name in (self.name, *ports, *(f"{self.host}/{port}" for port in ports))

    @property
    def peer_environment(self) -> dict[str, Any]:
        facts = self.environment.get("peer")
        return facts if isinstance(facts, dict) else {}

    @property
    def is_model(self) -> bool:
        return self.environment.get("model") is True

    @property
    def interposed(self) -> str:
        """The self-check's faults or variations. With any, the results are not the device's."""
        variables = self.environment.get("variables")
        return str(variables.get(INTERPOSE_VARIABLE, "")) if isinstance(variables, dict) else ""

    @property
    def provider(self) -> str:
        """The provider's name, as baselines and findings spell it."""
        return storable(str(self.environment.get("provider"))).strip().lower()

    @property
    def tainted_at_start(self) -> bool:
        """Whether the host had already warned or oopsed, so once-only warnings will not repeat."""
        taint = self.environment.get("taint")
        return not self.environment.get("lab") and isinstance(taint, int) and bool(taint & _WARNED)

    @property
    def may_miss_warnings(self) -> bool:
        return self.tainted_at_start or self.environment.get("kernel_log") is False

    def counts(self) -> "Counter[Outcome]":
        return Counter(case.outcome for case in self.cases)


@dataclass
class UntestedPort:
    device: str
    port: Optional[int]
    cause: str
    host: str = ""
    by_choice: bool = False
    remote: bool = False
    crashed: bool = False

    @property
    def name(self) -> str:
        port = self.device if self.port is None else f"{self.device}:{self.port}"
        return f"{self.host}/{port}" if self.remote else port

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


@dataclass
class Dependency:
    """One thing that an application asks of a device: one of some transports, a capability, or
    the behaviour that some cases check."""

    text: str
    seen: str
    """The place in the application's source."""

    otherwise: str = ""
    setting: str = ""
    """What the user loses without it, and the setting that then makes the application work.
    With neither, the application does not work at all."""

    only_on: list[str] = field(default_factory=list)
    transports: list[str] = field(default_factory=list)
    capability: str = ""
    at_least: int = 0
    cases: list[str] = field(default_factory=list)


@dataclass
class Application:
    name: str
    title: str
    version: str
    checked_with: str = ""
    """The program that the predictions are checked against. Empty if the source was only read."""

    note: str = ""
    dependencies: list[Dependency] = field(default_factory=list)


@dataclass
class Finding:
    title: str
    reason: str = ""


@dataclass
class BaselineUsed:
    file: str
    findings: dict[str, Finding] = field(default_factory=dict)
    sha256: str = ""


@dataclass
class Policy:
    """The flags that decide which outcomes and verdicts are red."""

    strict: bool = False
    allow_fixed: bool = False
    library_under_test: bool = False


@dataclass
class Shard:
    """The selected cases are dealt out in turn, `stretch` at a time."""

    index: int
    count: int
    stretch: int
    sha256: str


@dataclass
class Selection:
    patterns: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    repeat: int = 1
    shard: Optional[Shard] = None
    findings: list[str] = field(default_factory=list)
    devices_named: bool = False
    applications: list[str] = field(default_factory=list)


@dataclass
class SuiteVersion:
    version: str
    commit: Optional[str] = None
    modified: Optional[bool] = None


@dataclass
class Results:
    format: int
    suite: SuiteVersion
    started: str = ""
    seconds: float = 0.0
    status: Status = Status.COMPLETE
    notices: list[str] = field(default_factory=list)
    selection: Selection = field(default_factory=Selection)
    policy: Policy = field(default_factory=Policy)
    baseline: Optional[BaselineUsed] = None
    untested_ports: list[UntestedPort] = field(default_factory=list)
    teardown: Optional[Case] = None
    runs: list[Run] = field(default_factory=list)
    stray_reports: list[Case] = field(default_factory=list)
    applications: list[Application] = field(default_factory=list)

    @property
    def missed_ports(self) -> list[UntestedPort]:
        """The untested ports that the user did not choose to leave out."""
        return [port for port in self.untested_ports if not port.by_choice]

    def cases_of_no_run(self) -> dict[str, list[Case]]:
        """The teardown and stray kernel reports, keyed by their heading in the reports."""
        groups = {"lab": [self.teardown] if self.teardown else [], "kernel": self.stray_reports}
        return {name: cases for name, cases in groups.items() if cases}
