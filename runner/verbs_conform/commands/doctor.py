"""`verbs-conform doctor`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator

from rich.text import Text

from verbs_conform_reports.capabilities import from_survey
from verbs_conform_reports.capability_table import capability_table
from verbs_conform_reports.conclusion import ExitCode
from verbs_conform_reports.console import open_console, plain_table
from verbs_conform_reports.text import counted, one_line

from ..agent.survey import Device, Host, Port
from ..catalogue.suite import Suite
from ..config.flags import add_host_flags, add_lab_flags, borrow_flags
from ..config.settings import Placement, from_flags
from ..execution.pool import open_workers
from ..inventory.diagnostics import (
    NO_DEVICE,
    Obstacle,
    device_obstacle,
    host_obstacles,
    port_obstacles,
    why_untestable,
)
from ..support.errors import Unavailable


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "exit codes:\n  0   some port can be tested\n"
        "  1   there are devices, but no port can be tested\n"
        "  69  there is no RDMA device at all, the host is unreachable, or the lab did not boot"
    )
    add_lab_flags(parser.add_argument)
    add_host_flags(parser.add_argument)
    own_help = {"--device": "look only at this device; repeat for several"}
    borrow_flags(parser.add_argument, "--device", own_help)


def main(flags: Namespace) -> int:
    placement = from_flags(Placement, flags)
    with open_workers(Suite.locate(), placement) as workers:
        survey, _ = workers.only_worker().survey(placement.probed_devices)
        [backend] = workers.pools
    if named := {port.device for port in placement.devices}:
        if unknown := named - {device.name for device in survey.devices}:
            raise Unavailable(f"no device is called {min(unknown)}")
        survey.devices = [device for device in survey.devices if device.name in named]
    _print(_host_lines(survey.host))
    if not survey.devices:
        print(f"\nNothing can be tested: {NO_DEVICE}")
        return ExitCode.UNAVAILABLE
    _print(_obstacle_lines(host_obstacles(survey.host), "  "))
    for device in survey.devices:
        _print(_device_lines(device))
        if backend.is_model(device.name):
            print("  This device is a model. The driver and the libraries above it are real.")
    _print_capabilities(survey.devices)
    ready = [f"{d.name}:{p.port}" for d in survey.devices for p in d.ports if not why_untestable(p)]
    names = f": {', '.join(ready)}" if ready else ""
    _print(["", f"{counted(len(ready), 'port')} can be tested{names}."])
    return ExitCode.GREEN if ready else ExitCode.RED


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(one_line(line))


def _print_capabilities(devices: list[Device]) -> None:
    sheets = capability_table(
        (f"{device.name}:{port.port}", from_survey(port.advertised))
        for device in devices
        for port in device.ports
    )
    if not sheets.columns:
        return
    table = plain_table()
    table.add_column("Advertised (a run tests it)")
    table.add_column("name", style="dim")
    for label in sheets.columns:
        table.add_column(Text(one_line(label)), justify="right", overflow="fold")
    for heading, lines in sheets.sections.items():
        table.add_row(heading, style="bold")
        for line in lines:
            table.add_row(f"  {line.title}", line.name, *(cell.advertised for cell in line.cells))
    console = open_console()
    console.print()
    console.print(table, soft_wrap=False)


def _host_lines(host: Host) -> Iterator[str]:
    memlock = "unlimited" if host.memlock is None else f"{host.memlock >> 10} KiB"
    system = f"Linux {host.kernel} on {host.architecture}"
    yield f"Host {host.name}: {system}, rdma-core {host.rdma_core or 'of unknown version'}"
    yield f"  uid {host.uid}, memlock {memlock}{' (not enforced)' if host.memlock_exempt else ''}"
    yield from (f"  {name}={value}" for name, value in host.variables.items())


def _device_lines(device: Device) -> Iterator[str]:
    driver = " ".join(filter(None, (device.driver, device.driver_version)))
    facts = {"provider": device.provider, "driver": driver, "firmware": device.firmware}
    yield ""
    yield f"{device.name}: " + ", ".join(f"{key} {each}" for key, each in facts.items() if each)
    if device.vendor_id is not None:  # Waivers and baseline sections match on these ids.
        yield f"  vendor_id {device.vendor_id:#06x}, part_id {device.part_id}"
    if device.provider_library:
        yield f"  library {device.provider_library}"
    if obstacle := device_obstacle(device):
        yield from _obstacle_lines([obstacle], "  ")
    for port in device.ports:
        yield from _port_lines(port)


def _port_lines(port: Port) -> Iterator[str]:
    facts = {"MTU": port.mtu, "LID": port.lid, "netdev": port.netdev}
    words = [port.transport, port.state, *(f"{key} {each}" for key, each in facts.items() if each)]
    yield f"  port {port.port}: {', '.join(words + port.addresses)}"
    for gid in port.gids:
        default = "  (default)" if gid.index == port.default_gid_index else ""
        yield f"    GID {gid.index:<3} {gid.type:<8} {gid.gid}{default}"
    yield from _obstacle_lines(port_obstacles(port), "    ")


def _obstacle_lines(obstacles: Iterable[Obstacle], indent: str) -> Iterator[str]:
    for obstacle in obstacles:
        yield f"{indent}problem: {obstacle.problem}"
        yield f"{indent}remedy:  {obstacle.remedy}"
