"""What stands in the way of a run, and the remedy for each."""

from collections.abc import Iterator
from typing import NamedTuple, Optional

from ..agent.survey import Device, Host, Port
from ..support.taints import fault_taints

# With 4 KiB pages: what the harness asks for in every case, and enough for the largest case.
_CASE_BUDGET, _ROOM_FOR_QUEUES, _ENOUGH_MEMLOCK = 4 << 20, 2 << 20, 64 << 20
NO_DEVICE = (
    "this host has no RDMA device. If it should have one, load its driver and check `rdma link`.\n"
    "To test the software providers rxe and siw in a virtual machine instead, add --lab."
)


class Obstacle(NamedTuple):
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.problem}. {self.remedy}"


_DEVICE_OBSTACLES = {
    "no_uverbs": Obstacle(
        "the device has no user-space interface",
        "Load it with `modprobe ib_uverbs`; in a container, pass /dev/infiniband in.",
    ),
    "no_provider": Obstacle(
        "no provider library claims the device",
        "Install ibverbs-providers (Debian), libibverbs (RHEL) or the vendor's library.",
    ),
    "permission": Obstacle(
        "this user has no permission to open the device",
        "Give the user read and write access to /dev/infiniband/uverbs*, as rdma-core's udev "
        "rules do.",
    ),
    "open_failed": Obstacle(
        "the device does not open",
        "Look for the cause in `dmesg`, and check that provider and driver versions match.",
    ),
    "crashed": Obstacle(
        "the provider crashed or hung while the device was opened",
        "This is a bug in the provider or its driver. `ibv_devinfo` under gdb may show where.",
    ),
}


def device_obstacle(device: Device) -> Optional[Obstacle]:
    if device.obstacle is None:
        return None
    problem, remedy = _DEVICE_OBSTACLES.get(device.obstacle, _DEVICE_OBSTACLES["open_failed"])
    return Obstacle(f"{problem} ({device.detail})" if device.detail else problem, remedy)


def why_untestable(port: Port, gid_given: bool = False) -> Optional[Obstacle]:
    """`gid_given` says that the user has chosen the port's GID, by its index or its address."""
    netdev = port.netdev or "NETDEV"
    if not port.active:
        if port.transport == "infiniband":
            remedy = "Check the cable, and that a subnet manager such as opensm runs on the fabric."
        else:
            remedy = f"Check the cable, and run `ip link set {netdev} up`."
        return Obstacle(f"the port is down ({port.state})", remedy)
    if not port.full_member:
        return Obstacle(
            "the port is only a limited member of its partitions, so it cannot talk to itself",
            "Have the subnet manager make it a full member of one.",
        )
    if port.default_gid_index is None and not gid_given and (failures := _gid_failures(port)):
        return Obstacle(
            f"the port cannot reach itself through any GID ({failures})",
            f"Give {netdev} an IP address with a local route, outside a VRF, or pass --gid-index.",
        )
    return None


def port_obstacles(port: Port) -> Iterator[Obstacle]:
    netdev = port.netdev or ("IPOIB_NETDEV" if port.transport == "infiniband" else "NETDEV")
    if untestable := why_untestable(port):
        yield untestable
    elif failures := _gid_failures(port):
        yield Obstacle(
            f"GID {port.default_gid_index} is used, since the port cannot reach itself through a "
            f"better one ({failures})",
            f"Give {netdev} an IP address with a local route, outside a VRF.",
        )
    if port.transport == "other":
        return  # librdmacm does not serve it, so it needs no address.
    cases = "all connected cases" if port.transport == "iwarp" else "librdmacm cases"
    if not port.addresses:
        yield Obstacle(
            f"the port has no IP address, so {cases} will skip",
            f"Add one with `ip address add ADDRESS/PREFIX dev {netdev}`.",
        )
    elif port.default_address is None:
        address = port.addresses[0]
        owner = port.foreign_addresses[address]
        yield Obstacle(
            f"librdmacm takes the address {address} for that of {owner}, so {cases} will skip",
            f"Two RDMA ports share {netdev}, or it is in a VRF. Move one, or leave the VRF.",
        )


def _gid_failures(port: Port) -> str:
    return "; ".join(f"GID {gid.index}: {gid.unreachable}" for gid in port.gids if gid.unreachable)


def _memlock_obstacle(host: Host) -> Optional[Obstacle]:
    # A small buffer locks a whole page, so larger pages need a higher limit.
    scale = max(1, host.page_size // 4096)
    if host.memlock is None or host.memlock_exempt or host.memlock >= _ENOUGH_MEMLOCK * scale:
        return None
    least = _CASE_BUDGET * scale + _ROOM_FOR_QUEUES
    cases = "cases that register more" if host.memlock >= least else "nearly all cases"
    return Obstacle(
        f"memlock is {host.memlock >> 10} KiB, so {cases} will skip",
        "Raise it with `ulimit -l unlimited`, or in /etc/security/limits.conf.",
    )


def host_obstacles(host: Host) -> Iterator[Obstacle]:
    if memlock := _memlock_obstacle(host):
        yield memlock
    if taints := fault_taints(host.taint or 0):
        yield Obstacle(
            f"an earlier fault has tainted the kernel with {', '.join(taints)}, so a warning "
            "that fires once, or a second fault of that kind, may go unseen",
            "Look for the fault in `dmesg`, and reboot before a run that matters.",
        )
    if not host.rdma_cm:
        yield Obstacle(
            "/dev/infiniband/rdma_cm does not open, so librdmacm and iWARP cases will skip",
            "Load it with `modprobe rdma_ucm`, and give this user access to it.",
        )
    if not host.kernel_log:
        yield Obstacle(
            "the kernel log is unreadable, so kernel warnings will go unseen",
            "Run as root, or set the sysctl kernel.dmesg_restrict to 0.",
        )
