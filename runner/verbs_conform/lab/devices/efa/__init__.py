"""efa, on a model of AWS's Elastic Fabric Adapter. The card has no network interface."""

from pathlib import Path

from ..device import LabDevice
from ..vfio_user import QEMU_ARGUMENTS, QEMU_FILES, ModelCard

DEVICE = LabDevice(
    folder=Path(__file__).parent,
    names=("efa_0",),
    provider="efa",
    driver="efa",
    kernel_options=("CONFIG_PCI_MSI=y", "CONFIG_INFINIBAND_EFA=m"),
    unreachable_address="192.0.2.99",
    build_from="drivers/infiniband/hw/efa",
    qemu=QEMU_FILES,
    qemu_arguments=QEMU_ARGUMENTS,
    # The second card is the spare, which the guest discovers only when a case asks for it.
    cards=(ModelCard(0x18, "efa"), ModelCard(0x19, "efa", ("--card", "1"))),
)
