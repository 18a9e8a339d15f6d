"""What every backend offers. A backend starts machines, and each machine runs one agent."""

import contextlib
import socket
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional, Protocol

from ..agent.survey import Host
from ..config.port_names import PortName

# Starting another worker pays only when there is this much work for it.
CASES_PER_WORKER = 50
_MOST_JOBS_ON_A_HOST = 4


class Machine(Protocol):
    def start(self) -> socket.socket: ...
    def stop(self) -> None: ...
    def alive(self) -> bool: ...
    def outside_failure(self) -> Optional[str]:
        """Why the machine was lost, if the cause is known to lie outside that machine."""

    def console_size(self) -> int: ...
    def console_since(self, offset: int) -> str: ...
    def build_ids(self) -> dict[str, str]: ...
    def scenario_args(self, device: str) -> list[str]: ...


class Backend(ABC):
    host: Optional[str] = None
    """The name that the user gave, if this is another host."""

    disposable = False
    """True if each machine has its own kernel and devices, and can be thrown away."""

    seconds_to_return = 0.0
    """How long a machine that was lost may take to come back."""

    default_ports: Optional[Sequence[PortName]] = None
    """The ports to test if the user names none, where they are known without a survey."""

    missing_devices: Sequence[str] = ()
    """Those that it should have, but whose drivers could not be built."""

    @abstractmethod
    def machine(self, console_log: Path, parallel: bool = False, plug: Any = None) -> Machine:
        """`parallel` asks for a second CPU. `plug` is one end of this backend's cable()."""

    def prepare(self) -> None:  # noqa: B027
        """Does the slow work, such as downloading, that must come before the first machine."""

    def cable(self) -> contextlib.AbstractContextManager[Sequence[Any]]:
        """The two ends of a link between a machine and its peer. Real hosts need none."""
        return contextlib.nullcontext((None, None))

    def worker_count(self, cases: int) -> int:
        """The default for --jobs."""
        return max(1, min(_MOST_JOBS_ON_A_HOST, cases // CASES_PER_WORKER))

    def entering(self, folder: Optional[Path]) -> list[str]:
        """What to put before a command, so that it runs in this folder of the machine."""
        return ["env", *([f"--chdir={folder}"] if folder else []), "--"]

    def kernel_symbols(self) -> Mapping[str, Path]:
        """For "vmlinux" and for each module, a local file that may hold its debug information."""
        return {}

    def device_across_the_link(self, device: str) -> Optional[str]:
        """Another device to talk to, for one whose traffic to itself does not reach its link."""
        return None

    def is_model(self, device: str) -> bool:
        return False

    def describe(self, machine: Machine, host: Host) -> None:
        """Adds to an agent's survey what only the machine knows."""
        host.build_ids = machine.build_ids()
