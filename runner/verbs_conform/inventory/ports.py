"""Decides which ports of one host a run tests, and with which GID and address."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from verbs_conform_reports.model import UntestedPort

from ..agent.survey import Device, Gid, Host, Port, Survey
from ..config.port_names import PortName, PortSetting, setting_for
from ..support.errors import Unavailable, UsageError
from .diagnostics import NO_DEVICE, device_obstacle, why_untestable


class RunName(NamedTuple):
    port: PortName
    role: Optional[str] = None

    def __str__(self) -> str:
        return f"{self.port}+{self.role}" if self.role else str(self.port)


@dataclass
class PortUnderTest:
    host: Host
    device: Device
    port: Port
    remote: Optional[str] = None
    """The user's name for the port's host, if that is another host."""

    overrides: dict[str, str] = field(default_factory=dict)
    """The user's "gid-index" and "address" for this port."""

    peer: Optional["PortUnderTest"] = None
    role: Optional[str] = None
    is_model: bool = False
    """The device is one of the lab's models, not hardware."""

    @property
    def name(self) -> PortName:
        return PortName(self.device.name, self.port.port, self.remote)

    @property
    def run_name(self) -> RunName:
        return RunName(self.name, self.role)

    @property
    def gid_index(self) -> Optional[int]:
        given = self.overrides.get("gid-index")
        return int(given) if given else self.port.default_gid_index

    @property
    def gid(self) -> Optional[Gid]:
        return next((gid for gid in self.port.gids if gid.index == self.gid_index), None)

    def is_active_in(self, survey: Survey) -> bool:
        ports = (p for each in survey.devices if each.name == self.device.name for p in each.ports)
        return any(port.port == self.port.port and port.active for port in ports)

    def flags(self, prefix: str = "--") -> list[str]:
        """The flags that make a scenario binary use this port."""
        given = self.overrides.get("gid-index"), self.overrides.get("address")
        return [f"{prefix}device", self.name.on_its_host, *self.port.scenario_flags(*given, prefix)]

    def left_out(self, cause: str) -> UntestedPort:
        return _untested(self.name, self.host, cause, by_choice=True)


def choose_ports(
    survey: Survey,
    named: Sequence[PortName],
    overrides: dict[str, list[PortSetting]],
    remote: Optional[str] = None,
) -> tuple[list[PortUnderTest], list[UntestedPort]]:
    """The ports in `named` or, if it is empty, every port that can be tested; and the others."""
    wanted = [name for name in named if name.host in (None, remote)]
    if not survey.devices:
        missing = "".join(f"no device is called {name.device}: " for name in wanted[:1])
        raise Unavailable(missing + NO_DEVICE)
    for name in wanted:
        _require_known(name, survey)

    tested, untested = [], []
    for device in survey.devices:
        ports: list[Optional[Port]] = [*device.ports]
        for port in ports or [None]:
            name = PortName(device.name, port.port if port else None, remote)
            named_by = (each if port else each._replace(port=None) for each in wanted)
            if wanted and not any(each.covers(name) for each in named_by):
                continue  # The results must not reveal the host's other devices.
            given = {k: v for k in overrides if (v := setting_for(name, overrides[k]))}
            obstacle = why_untestable(port, bool(given)) if port else device_obstacle(device)
            if port and not obstacle:
                tested.append(PortUnderTest(survey.host, device, port, remote, given))
            else:
                untested.append(
                    _untested(name, survey.host, str(obstacle or "it has no port"), False)
                )
                untested[-1].crashed = device.crashed
    for name in wanted:
        if not any(name.covers(each.name) for each in tested):
            # A crash is a failure of the device, so the run goes on and records it.
            failed = next(each for each in untested if each.device == name.device)
            if not failed.crashed:
                raise Unavailable(str(failed))
    if not (tested or any(each.crashed for each in untested)):
        causes = "".join(f"\n  {port}" for port in untested)
        raise Unavailable(
            f"no port can be tested:{causes}\nTo test the software providers instead, add --lab."
        )
    _check_overrides(tested, [each for settings in overrides.values() for each in settings])
    return tested, untested


def _untested(name: PortName, host: Host, cause: str, by_choice: bool) -> UntestedPort:
    where = name.host or host.name
    return UntestedPort(name.device, name.port, cause, where, by_choice, remote=bool(name.host))


def _require_known(name: PortName, survey: Survey) -> None:
    device = next((each for each in survey.devices if each.name == name.device), None)
    if device is None:
        known = ", ".join(each.name for each in survey.devices)
        raise Unavailable(f"no device is called {name.device}. The devices are: {known}.")
    if device.ports and name.port not in (None, *(port.port for port in device.ports)):
        known = ", ".join(str(port.port) for port in device.ports)
        raise Unavailable(f"{name.device} has no port {name.port}. Its ports are: {known}.")


def _check_overrides(tested: list[PortUnderTest], settings: list[PortSetting]) -> None:
    for scope, value in settings:
        here = scope and tested and scope.host in (None, tested[0].remote)
        if scope and here and not any(scope.covers(each.name) for each in tested):
            raise UsageError(f"{scope}={value} is for a port that this run does not test")
    for each in tested:
        if "gid-index" in each.overrides and not each.gid:
            known = ", ".join(str(gid.index) for gid in each.port.gids) or "none"
            raise UsageError(
                f"{each.name} has no GID at index {each.gid_index}. Its GID indexes are: "
                f"{known}. `verbs-conform doctor` shows them."
            )
