"""Collects the ports to test from all the hosts of a run."""

import contextlib
from collections.abc import Iterator
from typing import Callable, Optional

from verbs_conform_reports.model import EVERY_DEVICE, UntestedPort

from ..agent.survey import Survey
from ..backends.base import Backend
from ..config.port_names import PortName
from ..config.settings import Placement
from ..support.errors import CommandError, Unavailable
from .peers import pair
from .ports import PortUnderTest, RunName, choose_ports


def predicted_runs(backend: Backend, placement: Placement) -> Optional[list[RunName]]:
    """The runs of a backend that knows its ports, so that listing them starts no machine."""
    if backend.default_ports is None:
        return None
    named = placement.devices or backend.default_ports
    ports = dict.fromkeys(PortName(name.device, name.port or 1) for name in named)
    return [RunName(port, role) for port in ports for role in placement.roles]


class Inventory:
    def __init__(self, placement: Placement, say: Callable[[str], None]) -> None:
        self._placement = placement
        self._say = say
        self.ports: list[PortUnderTest] = []
        self.untested: list[UntestedPort] = []
        self.lost_hosts: list[UntestedPort] = []

    def add(self, backend: Backend, survey: Survey, peer_survey: Optional[Survey]) -> None:
        placement = self._placement
        overrides = {"gid-index": placement.gid_indexes, "address": placement.addresses}
        named = placement.devices or backend.default_ports or []
        ports, untested = choose_ports(survey, named, overrides, backend.host)
        cause = "its driver could not be built for this kernel"
        untested += [UntestedPort(name, 1, cause) for name in backend.missing_devices]
        for port in ports:
            port.is_model = backend.is_model(port.device.name)
        if placement.peer and ports:
            ports, unpaired = pair(ports, peer_survey or survey, placement)
            untested += unpaired
        self.ports += ports
        self.untested += untested

    @contextlib.contextmanager
    def tolerate_host_failure(self, host: Optional[str]) -> Iterator[None]:
        """A fleet goes on without a host that fails, unless that host is the last one."""
        try:
            yield
        except CommandError as error:
            fleet_size = len(self._placement.hosts)
            if not host:
                raise
            if fleet_size == 1:
                raise type(error)(f"{host}: {error}") from None
            self.lost_hosts.append(UntestedPort(EVERY_DEVICE, None, str(error), host, remote=True))
            if len(self.lost_hosts) == fleet_size:
                causes = "".join(f"\n  {each.host}: {each.cause}" for each in self.lost_hosts[:20])
                raise Unavailable(f"no host can be tested:{causes}") from None
            self._say(f"Going on without {host}: {error}")
