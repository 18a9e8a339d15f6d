"""What the user asked for, split by the layer that needs it."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Optional, TypeVar

from verbs_conform_reports.model import EVERY_DEVICE, ROLES

from ..support.errors import UsageError
from .hosts import allocated_nodes
from .port_names import SECOND_GUEST, WHOLE_LAB, PortName, PortSetting

T = TypeVar("T")

DEBUG_KERNEL = "debug"
_TIMEOUT_SCALE_OF_THE_DEBUG_KERNEL = 4.0


def from_flags(kind: type[T], flags: Namespace) -> T:
    """Fills each field from the flag of the same name. A command may lack some of the flags."""
    dataclass_type: Any = kind
    given = {each.name: getattr(flags, each.name, None) for each in fields(dataclass_type)}
    kernels = (getattr(flags, name, None) for name in ("kernel", "peer_kernel"))
    if kind is CaseSettings and DEBUG_KERNEL in kernels:
        given["timeout_scale"] = given["timeout_scale"] or _TIMEOUT_SCALE_OF_THE_DEBUG_KERNEL
    return kind(**{name: value for name, value in given.items() if value is not None})


@dataclass
class CaseSelection:
    """Which cases run, and how often."""

    patterns: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    applications: list[str] = field(default_factory=list)
    allow_oops: bool = False
    shard: Optional[tuple[int, int]] = None
    repeat: int = 1


@dataclass
class CaseSettings:
    """Each field is a flag of the runner and of every scenario binary, with the same meaning."""

    seed: int = 1
    timeout_scale: float = 1.0
    history: str = "drawn"
    no_garbage: bool = False
    plain_data: bool = False
    trace: bool = False
    peer_in: str = "process"
    unprivileged: bool = False
    impaired_link: bool = False
    unreachable_address: Optional[str] = None
    multicast_group: Optional[str] = None
    scripted_peer: Optional[str] = None

    def flags(self) -> list[str]:
        words = []
        for name, value in asdict(self).items():
            if name == "seed" or value != getattr(CaseSettings, name):
                words += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
        return words


@dataclass(frozen=True)
class Counters:
    """What the guests of a run with --coverage need."""

    size: int = 0
    variables: Mapping[str, str] = field(default_factory=dict)
    module_flags: tuple[str, ...] = ()  # For the compiler.


@dataclass
class Placement:
    """Where cases run: the hosts or the lab, the software under test, the ports and the peer."""

    lab: bool = False
    kernel: Optional[str] = None
    modules: list[Path] = field(default_factory=list)
    module_sources: list[Path] = field(default_factory=list)
    lab_cpus: Optional[int] = None
    newer_qemu: bool = False
    """Boots the QEMU that the models use, for a program that needs cmpxchg16b."""

    rdma_core: Optional[Path] = None
    interpose: Optional[str] = None
    coverage: bool = False
    counters: Optional[Counters] = None  # The session sets it, after it has built for --coverage.
    hosts: list[str] = field(default_factory=list)
    slurm: bool = False
    host_wait: float = 600.0
    jobs: Optional[int] = None
    devices: list[PortName] = field(default_factory=list)
    whole_lab: bool = False
    """Set by `--lab --device all`, which leaves `devices` empty."""

    gid_indexes: list[PortSetting] = field(default_factory=list)
    addresses: list[PortSetting] = field(default_factory=list)
    peer: Optional[PortName] = None
    peer_kernel: Optional[str] = None
    peer_gid_index: Optional[int] = None
    peer_address: Optional[str] = None
    role: Optional[str] = None

    def __post_init__(self) -> None:
        self._check_lab()
        self._settle_hosts()
        self._check_peer()
        # Each job needs its own login to each host, and a fleet works in parallel anyway.
        if self.slurm or len(self.hosts) > 1 or (self.peer_has_its_own_host and not self.lab):
            self.jobs = self.jobs or 1

    @property
    def roles(self) -> tuple[Optional[str], ...]:
        return ROLES if self.peer and not self.role else (self.role,)

    @property
    def probed_devices(self) -> list[str]:
        """A probe creates objects, so it leaves alone the devices that the run does not test."""
        return sorted({name.device for name in self.devices}) or [EVERY_DEVICE]

    @property
    def may_crash_this_host(self) -> bool:
        return not (self.lab or self.hosts)

    @property
    def peer_has_its_own_host(self) -> bool:
        peer = self.peer
        return peer == SECOND_GUEST or bool(peer and peer.host and peer.host not in self.hosts)

    def _check_lab(self) -> None:
        if self.kernel == "":
            raise UsageError("--kernel is empty")
        if self.kernel and not self.lab:
            raise UsageError("--kernel chooses the lab's kernel, so it needs --lab")
        if self.modules and not self.lab:
            raise UsageError("--module needs --lab. On this host, load the module with insmod")
        if self.module_sources and not self.lab:
            raise UsageError("--module-source builds for the lab's kernel, so it needs --lab")
        if self.coverage and not self.lab:
            raise UsageError("--coverage loads drivers that count their lines, so it needs --lab")
        if self.lab_cpus and not self.lab:
            raise UsageError("--lab-cpus needs --lab")
        if self.lab and WHOLE_LAB in self.devices:
            if set(self.devices) != {WHOLE_LAB}:
                raise UsageError("--device all names every lab device, so give no other --device")
            self.devices, self.whole_lab = [], True
        if self.lab:  # The second port serves as the far end, and is tested only when named.
            self.devices = [name._replace(port=name.port or 1) for name in self.devices]

    def _settle_hosts(self) -> None:
        if self.lab and (self.hosts or self.slurm):
            raise UsageError("--lab runs on this host, so it does not go with --host or --slurm")
        if (self.hosts or self.slurm) and (self.rdma_core or self.interpose is not None):
            raise UsageError(
                "--rdma-core and --interpose load files of this host, so they do not go with "
                "--host or --slurm. Set LD_LIBRARY_PATH in the remote user's environment"
            )
        self.hosts = list(dict.fromkeys(allocated_nodes(self.hosts) if self.slurm else self.hosts))
        scopes = [setting.scope for setting in self.gid_indexes + self.addresses]
        for name in [*self.devices, *scopes]:
            if name and name.host and name.host not in self.hosts:
                raise UsageError(f"{name} is on a host that this run does not test: add --host")

    def _check_peer(self) -> None:
        peer = self.peer
        if self.peer_kernel is not None and not (self.peer_kernel and peer == SECOND_GUEST):
            raise UsageError("--peer-kernel names the second guest's kernel, with --lab --peer lab")
        if peer is None:
            if self.role or self.peer_address or self.peer_gid_index is not None:
                raise UsageError("--role, --peer-address and --peer-gid-index need --peer")
        elif peer == SECOND_GUEST and not self.lab:
            raise UsageError("--peer lab is a second guest, so it needs --lab")
        elif peer.host and self.lab:
            raise UsageError("the lab has no route out: use --peer lab, or a device of the guest")
        elif peer.host and len(self.hosts) > 1:
            raise UsageError(
                f"--peer {peer} cannot serve several hosts at once: name one with --host, "
                "or give each a peer of its own with --peer DEVICE"
            )


@dataclass
class Output:
    """Where the results go, and what makes them red."""

    out: Optional[Path] = None
    resume: bool = False
    baseline: Optional[Path] = None
    allow_fixed: bool = False
    strict_gate: bool = False
    fail_fast: bool = False

    def __post_init__(self) -> None:
        if self.allow_fixed and not self.baseline:
            raise UsageError("--allow-fixed needs --baseline")
        if self.resume and not self.out:
            raise UsageError("--resume needs --out, with the folder of the run to finish")


@dataclass
class Debugging:
    """How to look into the cases while they run."""

    gdb: bool = False
    wrap: list[str] = field(default_factory=list)
    dyndbg: Optional[str] = None
    """A query for the kernel's dynamic debug. An empty one stands for all of RDMA's messages."""

    pcap: bool = False

    @property
    def is_attached(self) -> bool:
        """Whether a case runs under a program that writes to the user's terminal."""
        return self.gdb or bool(self.wrap)

    @property
    def is_on(self) -> bool:
        return self.is_attached or self.pcap or self.dyndbg is not None

    def fit(self, placement: Placement) -> None:
        """Refuses what cannot work. Cases that share a terminal or a kernel must run in turn."""
        if self.gdb and self.wrap:
            raise UsageError("--gdb and --wrap both say what a case runs under: give one")
        if self.is_attached and (placement.peer_has_its_own_host or len(placement.hosts) > 1):
            raise UsageError("--gdb and --wrap work on one host or guest, so a peer must be there")
        if self.is_attached or (self.is_on and not placement.lab):
            if placement.jobs not in (None, 1):
                raise UsageError("these debugging flags need one case at a time: leave --jobs out")
            placement.jobs = 1


@dataclass
class RunSettings:
    selection: CaseSelection
    cases: CaseSettings
    placement: Placement
    output: Output
    debugging: Debugging

    @classmethod
    def from_flags(cls, flags: Namespace) -> "RunSettings":
        settings = cls(*(from_flags(each.type, flags) for each in fields(cls)))
        if settings.placement.peer and settings.cases.peer_in != "process":
            raise UsageError("--peer and --peer-in both say where the far end lives: give one")
        settings.debugging.fit(settings.placement)
        return settings
