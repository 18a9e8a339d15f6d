"""What the lab needs to know about a device."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from ..archive import DebianFiles
from .vfio_user import ModelCard


@dataclass(frozen=True)
class LabDevice:
    folder: Path  # The guest gets every file in it but the Python ones.
    names: tuple[str, ...]  # A run tests the first, unless it names another.
    provider: str  # As in /etc/libibverbs.d.
    driver: str  # A kernel without this module cannot have the device.
    kernel_options: tuple[str, ...]
    unreachable_address: str
    multicast_group: str = "233.252.0.1"
    # For each name, the interface or address where the script of a wire case runs.
    scripted_peers: Mapping[str, str] = field(default_factory=dict, hash=False)
    # If a device's traffic to itself bypasses its link: for each name, the one at the other end.
    across: Mapping[str, str] = field(default_factory=dict, hash=False)
    by_default: bool = False
    needed_modules: tuple[str, ...] = ()  # Beside the driver and what that depends on.
    optional_modules: tuple[str, ...] = ()
    source_folder: str = ""  # The driver's, in the kernel's source. --coverage builds it.
    # For a driver that Debian's kernels leave out: its folder in the kernel's source.
    build_from: Optional[str] = None
    module_parameters: tuple[str, ...] = ()  # As MODULE.NAME=VALUE.
    programs: Optional[DebianFiles] = None  # guest.sh finds them in `programs`, beside itself.
    qemu: Optional[DebianFiles] = None  # In place of the host's QEMU.
    qemu_arguments: tuple[str, ...] = ()  # Only for what a snapshot can hold.
    cards: tuple[ModelCard, ...] = ()  # No snapshot can hold these, so they are plugged in later.
