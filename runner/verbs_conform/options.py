"""The flags of a run, declared once for `verbs-conform` and for pytest."""

import ipaddress
import re
from argparse import ArgumentTypeError, Namespace
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional

from verbs_conform_reports.model import ROLES

from .errors import UsageError
from .remote.routes import allocated_nodes, host_name


class PortName(NamedTuple):
    device: str
    port: Optional[int] = None
    host: Optional[str] = None

    def __str__(self) -> str:
        return f"{self.host}/{self.on_its_host}" if self.host else self.on_its_host

    @property
    def on_its_host(self) -> str:
        return self.device if self.port is None else f"{self.device}:{self.port}"

    def covers(self, other: "PortName") -> bool:
        return (
            self.device == other.device
            and self.port in (None, other.port)
            and self.host in (None, other.host)
        )


SECOND_GUEST = PortName("lab")


class PortSetting(NamedTuple):
    """A value for the ports that `scope` covers, or for every port."""

    scope: Optional[PortName]
    value: str


@dataclass
class Options:
    patterns: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    devices: list[PortName] = field(default_factory=list)
    gid_indexes: list[PortSetting] = field(default_factory=list)
    addresses: list[PortSetting] = field(default_factory=list)
    lab: bool = False
    kernel: Optional[str] = None
    modules: list[Path] = field(default_factory=list)
    lab_cpus: Optional[int] = None
    rdma_core: Optional[Path] = None
    hosts: list[str] = field(default_factory=list)
    slurm: bool = False
    host_wait: float = 600.0
    peer: Optional[PortName] = None
    peer_kernel: Optional[str] = None
    peer_gid_index: Optional[int] = None
    peer_address: Optional[str] = None
    role: Optional[str] = None
    jobs: Optional[int] = None
    shard: Optional[tuple[int, int]] = None
    repeat: int = 1
    seed: int = 1
    timeout_scale: float = 1.0
    peer_in: str = "process"
    interpose: Optional[str] = None
    unprivileged: bool = False
    impaired_link: bool = False
    unreachable_address: Optional[str] = None
    multicast_group: Optional[str] = None
    out: Optional[Path] = None
    resume: bool = False
    baseline: Optional[Path] = None
    allow_fixed: bool = False
    fail_fast: bool = False
    strict_gate: bool = False
    every_case: bool = False

    @classmethod
    def from_flags(cls, flags: Namespace) -> "Options":
        given = {each.name: getattr(flags, each.name, None) for each in fields(cls)}
        values: dict[str, Any] = {name: each for name, each in given.items() if each is not None}
        options = cls(**values)
        if options.kernel == "":
            raise UsageError("--kernel is empty")
        if options.kernel and not options.lab:
            raise UsageError("--kernel chooses the lab's kernel, so it needs --lab")
        if options.modules and not options.lab:
            raise UsageError("--module needs --lab. On this host, load the module with insmod")
        if options.lab_cpus and not options.lab:
            raise UsageError("--lab-cpus needs --lab")
        if options.allow_fixed and not options.baseline:
            raise UsageError("--allow-fixed needs --baseline")
        if options.resume and not options.out:
            raise UsageError("--resume needs --out, with the folder of the run to finish")
        options._settle_hosts()
        options._check_peer()
        return options

    @property
    def roles(self) -> tuple[Optional[str], ...]:
        return ROLES if self.peer and not self.role else (self.role,)

    @property
    def may_crash_this_host(self) -> bool:
        return not (self.lab or self.hosts)

    @property
    def peer_has_its_own_host(self) -> bool:
        peer = self.peer
        return peer == SECOND_GUEST or bool(peer and peer.host and peer.host not in self.hosts)

    def _settle_hosts(self) -> None:
        if self.lab and (self.hosts or self.slurm):
            raise UsageError("--lab runs on this host, so it does not go with --host or --slurm")
        if (self.hosts or self.slurm) and (self.rdma_core or self.interpose is not None):
            raise UsageError(
                "--rdma-core and --interpose load files of this host, so they do not go with "
                "--host or --slurm. Set LD_LIBRARY_PATH in the remote user's environment"
            )
        if self.slurm:
            self.hosts = allocated_nodes(self.hosts)
        self.hosts = list(dict.fromkeys(self.hosts))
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
        elif self.peer_in != "process":
            raise UsageError("--peer and --peer-in both say where the far end lives: give one")
        elif peer == SECOND_GUEST and not self.lab:
            raise UsageError("--peer lab is a second guest, so it needs --lab")
        elif peer.host and self.lab:
            raise UsageError("the lab has no route out: use --peer lab, or a device of the guest")
        elif peer.host and len(self.hosts) > 1:
            raise UsageError(
                f"--peer {peer} cannot serve several hosts at once: name one with --host, "
                "or give each a peer of its own with --peer DEVICE"
            )

    def case_flags(self) -> list[str]:
        """The flags that mean the same to the runner and to a scenario binary."""
        flags = ["--seed", str(self.seed)]
        if self.timeout_scale != 1:
            flags += ["--timeout-scale", str(self.timeout_scale)]
        if self.peer_in != "process":
            flags += ["--peer-in", self.peer_in]
        if self.unprivileged:
            flags.append("--unprivileged")
        if self.impaired_link:
            flags.append("--impaired-link")
        if self.unreachable_address:
            flags += ["--unreachable-address", self.unreachable_address]
        if self.multicast_group:
            flags += ["--multicast-group", self.multicast_group]
        return flags


def setting_for(port: PortName, settings: list[PortSetting]) -> Optional[str]:
    """The setting with the narrowest scope wins, and of those the last."""
    hosts, numbers = (port.host, None), (port.port, None)
    for scope in [*(PortName(port.device, n, host) for host in hosts for n in numbers), None]:
        for setting in reversed(settings):
            if setting.scope == scope:
                return setting.value
    return None


def _port_name(text: str) -> PortName:
    host, slash, port = text.rpartition("/")
    match = re.fullmatch(r"([^:\s-][^:\s]*)(?::([1-9][0-9]{0,3}))?", port)
    if not match:
        raise ArgumentTypeError(f"{text!r} is not NAME or NAME:PORT; ports count from 1")
    return PortName(
        match[1], int(match[2]) if match[2] else None, host_name(host) if slash else None
    )


def number_from(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise ArgumentTypeError(f"{text!r} is not {noun} from {least} to {most}")

    return parse


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not an IPv4 or IPv6 address") from None


def _multicast_address(text: str) -> str:
    address = _address(text)
    if not ipaddress.ip_address(address).is_multicast:
        raise ArgumentTypeError(f"{text!r} is not a multicast address")
    return address


def _per_port(parse_value: Callable[[str], object]) -> Callable[[str], PortSetting]:
    def parse(text: str) -> PortSetting:
        scope, equals, value = text.rpartition("=")
        return PortSetting(_port_name(scope) if equals else None, str(parse_value(value)))

    return parse


AddFlag = Callable[..., object]


def _repeatable(add: AddFlag, flag: str, dest: str, metavar: str, **rest: object) -> None:
    add(flag, dest=dest, metavar=metavar, action="append", **rest)


def add_selection_flags(add: AddFlag) -> None:
    _repeatable(
        add, "--tag", "tags", "TAG", help="only cases with this tag; repeat for any of them"
    )
    _repeatable(add, "--exclude", "excludes", "PATTERN", help="leave these cases out")


def add_lab_flags(add: AddFlag) -> None:
    add("--lab", action="store_true", help="use rxe0 and siw0 in a QEMU guest, not this host")
    add(
        "--kernel",
        metavar="6.1|6.12|latest|DIR",
        help="the lab's kernel: Debian's, a build tree or unpacked packages (default: 6.12)",
    )
    _repeatable(
        add,
        "--module",
        "modules",
        "FILE.ko",
        type=Path,
        help="load this module in place of the lab kernel's own; repeat for several",
    )
    add(
        "--lab-cpus",
        type=int,
        choices=(1, 2),
        help="the guest's CPUs (default: 2 for cases tagged `parallel`, otherwise 1)",
    )
    add(
        "--rdma-core",
        type=Path,
        metavar="DIR",
        help="load libibverbs, librdmacm and the providers from this build tree or prefix",
    )


def add_host_flags(add: AddFlag) -> None:
    _repeatable(
        add,
        "--host",
        "hosts",
        "HOST",
        type=host_name,
        help="run there, through ssh; repeat for a fleet",
    )
    add("--slurm", action="store_true", help="run on the nodes of this allocation, through srun")
    add(
        "--host-wait",
        type=number_from(float, 0, 86400),
        metavar="SECONDS",
        help="how long a host that died may take to come back (default: 600)",
    )


def add_peer_flags(add: AddFlag) -> None:
    add(
        "--peer",
        type=_port_name,
        metavar="[HOST/]NAME[:PORT]|lab",
        help="put the far end on this other port, or in a second guest",
    )
    add("--peer-kernel", metavar="KERNEL", help="the second guest's kernel (default: --kernel)")
    add("--peer-gid-index", type=number_from(int, 0, 255), metavar="N", help="the peer's GID")
    add("--peer-address", type=_address, metavar="IP", help="the peer's address")
    add("--role", choices=ROLES, help="test the device in this role only (default: in both)")


def add_port_flags(add: AddFlag) -> None:
    _repeatable(
        add,
        "--device",
        "devices",
        "NAME[:PORT]",
        type=_port_name,
        help="test this device; repeat for several (default: every active port)",
    )
    _repeatable(
        add,
        "--gid-index",
        "gid_indexes",
        "[NAME[:PORT]=]N",
        type=_per_port(number_from(int, 0, 65535)),
        help="use this GID, not the one found by scanning",
    )
    _repeatable(
        add,
        "--address",
        "addresses",
        "[NAME[:PORT]=]IP",
        type=_per_port(_address),
        help="use this address of the port, not the one found by scanning",
    )
    add("--impaired-link", action="store_true", help="the link loses or reorders packets")
    add(
        "--unreachable-address",
        type=_address,
        metavar="IP",
        help="let cases send to this address, where nothing answers",
    )
    add(
        "--multicast-group", type=_multicast_address, metavar="IP", help="let cases join this group"
    )


def add_execution_flags(add: AddFlag) -> None:
    add(
        "--jobs",
        type=number_from(int, 1, 256),
        metavar="N",
        help="cases in flight (default: up to one guest a core in the lab, otherwise 1)",
    )
    add("--shard", type=_shard, metavar="I/N", help="run only part I of N; `merge` joins them")
    add("--repeat", type=number_from(int, 1, 10000), metavar="N", help="run each case N times")
    add(
        "--seed",
        type=number_from(int, 0, 2**32 - 1),
        metavar="N",
        help="seeds data and the order of cases (default: 1, the catalogue's order)",
    )
    add(
        "--timeout-scale",
        type=number_from(float, 0.001, 1000),
        metavar="X",
        help="multiply every deadline",
    )
    add(
        "--peer-in", choices=("process", "child"), help="where the far end lives (default: process)"
    )
    add("--unprivileged", action="store_true", help="if started as root, run the cases as nobody")
    add(
        "--interpose",
        metavar="NAME,...",
        help="distort the provider with these faults or variations of the self-check",
    )
    add("--fail-fast", action="store_true", help="stop at the first case that makes the run red")


def add_result_flags(add: AddFlag, strict_flag: str = "--strict") -> None:
    add("--out", type=Path, metavar="DIR", help="default: a new dated folder under results/")
    add("--resume", action="store_true", help="finish the run in --out; give its flags again")
    add("--baseline", type=Path, metavar="FILE", help="be red for any difference from this file")
    add("--allow-fixed", action="store_true", help="a known failure that passes is only a notice")
    add(
        strict_flag,
        dest="strict_gate",
        action="store_true",
        help="be red for an untested port, or a skip that no baseline lists",
    )
