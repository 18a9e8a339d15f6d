"""What a device needs if its PCI card is a model: a program that QEMU talks to over vfio-user."""

from typing import NamedTuple, Optional

from ..archive import BACKPORTS, DebianFiles

# Debian 12's own QEMU is too old for vfio-user.
QEMU_FILES = DebianFiles(
    "qemu",
    packages=("qemu-system-x86",),
    suites=BACKPORTS,
    follow=r"lib|zlib|qemu-system-data|seabios",
    keep=(
        *("usr/bin/qemu-system-x86_64", "usr/lib/*-gnu/*.so.*", "usr/share/seabios/bios-256k.bin"),
        *(f"usr/share/qemu/{name}.bin" for name in ("pvh", "kvmvapic", "linuxboot_dma")),
    ),
)

# A model maps the guest's memory, to read and write it as a card does.
QEMU_ARGUMENTS = (
    *("-object", "memory-backend-memfd,id=ram,size=1G,share=on"),
    *("-machine", "memory-backend=ram"),
)


class ModelCard(NamedTuple):
    """Each card is behind a PCI bridge of its own, so the guest chooses when to discover it."""

    slot: int  # The bridge's, on bus 0.
    program: str  # In the suite's models folder. It also gets `--socket FD`.
    arguments: tuple[str, ...] = ()
    # The id of a QEMU netdev that the card is cabled to. The model then also gets `--cable FD`.
    netdev: Optional[str] = None

    @property
    def far_end(self) -> str:
        """The guest's own card at the other end of the cable. Its MAC address ends in the slot."""
        return f"virtio-net-pci,netdev={self.netdev},mac=02:00:00:00:04:{self.slot:02x},romfile="
