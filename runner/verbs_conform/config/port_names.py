"""How the user names a port, and gives it a setting."""

from typing import NamedTuple, Optional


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
WHOLE_LAB = PortName("all")


class PortSetting(NamedTuple):
    """A value for the ports that `scope` covers, or for every port."""

    scope: Optional[PortName]
    value: str


def setting_for(port: PortName, settings: list[PortSetting]) -> Optional[str]:
    """The setting with the narrowest scope wins, and of those the last."""
    hosts, numbers = (port.host, None), (port.port, None)
    for scope in [*(PortName(port.device, n, host) for host in hosts for n in numbers), None]:
        for setting in reversed(settings):
            if setting.scope == scope:
                return setting.value
    return None
