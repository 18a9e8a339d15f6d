"""What the agent says about its host, devices and ports."""

from dataclasses import dataclass, field
from typing import Any, Optional


@dataclass
class Gid:
    index: int
    type: str
    gid: str
    unreachable: Optional[str] = None
    """Why the port cannot reach itself through this GID, if the survey tried it and failed."""


@dataclass
class Port:
    port: int
    state: str
    transport: str
    mtu: Optional[int] = None
    lid: Optional[int] = None
    netdev: Optional[str] = None
    addresses: list[str] = field(default_factory=list)
    foreign_addresses: dict[str, str] = field(default_factory=dict)
    """Addresses that librdmacm resolves to another port, mapped to that port's name."""

    full_member: bool = True
    """False if the port is only a limited member of its InfiniBand partitions."""

    default_gid_index: Optional[int] = None
    gids: list[Gid] = field(default_factory=list)
    advertised: dict[str, Any] = field(default_factory=dict)
    """Each capability's limit, or whether the port has it. Empty unless the survey probed it."""

    @property
    def active(self) -> bool:
        return self.state == "IBV_PORT_ACTIVE"

    @property
    def default_address(self) -> Optional[str]:
        return next((each for each in self.addresses if each not in self.foreign_addresses), None)

    def scenario_flags(
        self, gid_index: Optional[str] = None, address: Optional[str] = None, prefix: str = "--"
    ) -> list[str]:
        """The flags that give a case the user's GID and address, or else those that the survey
        found to work. No flag is needed if the case would choose the same by default."""
        passed_over = self.foreign_addresses or any(gid.unreachable for gid in self.gids)
        if passed_over and address is None:
            if gid_index is None and self.default_gid_index is not None:
                gid_index = str(self.default_gid_index)
            if self.foreign_addresses:
                address = self.default_address or "none"
        values = {"gid-index": gid_index, "address": address}
        return [word for name, value in values.items() if value for word in (prefix + name, value)]


@dataclass
class Device:
    name: str
    obstacle: Optional[str] = None
    detail: str = ""
    provider: Optional[str] = None
    provider_library: Optional[str] = None
    driver: Optional[str] = None
    driver_version: Optional[str] = None
    bus_address: Optional[str] = None
    firmware: Optional[str] = None
    vendor_id: Optional[int] = None
    part_id: Optional[int] = None
    guid: Optional[str] = None
    ports: list[Port] = field(default_factory=list)

    @property
    def crashed(self) -> bool:
        """Whether the provider crashed or hung in the survey, which is a failure of the device."""
        return self.obstacle == "crashed"


@dataclass
class Library:
    name: str
    path: str
    sha256: Optional[str]

    def is_among(self, names: tuple[str, ...]) -> bool:
        return self.name in names or self.path.rpartition("/")[2] in names


@dataclass
class Host:
    name: str
    kernel: str
    architecture: str = ""
    boot_id: Optional[str] = None
    page_size: int = 4096
    rdma_core: Optional[str] = None
    uid: int = 0
    memlock: Optional[int] = None
    memlock_exempt: bool = False
    kernel_log: bool = False
    taint: Optional[int] = None
    rdma_cm: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    build_ids: dict[str, str] = field(default_factory=dict)
    """The build ids of the kernel and its RDMA modules. The backend fills these in."""

    libraries: Optional[list[Library]] = None
    """rdma-core's libraries, on a host that does not share the runner's files."""


@dataclass
class Survey:
    host: Host
    devices: list[Device]
