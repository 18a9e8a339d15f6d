"""mlx5, on a model of a ConnectX card with one Ethernet port. Its cable ends in the same guest."""

from pathlib import Path

from ..device import LabDevice
from ..vfio_user import QEMU_ARGUMENTS, QEMU_FILES, ModelCard

DEVICE = LabDevice(
    folder=Path(__file__).parent,
    names=("mlx5_1",),
    provider="mlx5",
    driver="mlx5_ib",
    kernel_options=(
        *("CONFIG_PCI_MSI=y", "CONFIG_ETHERNET=y", "CONFIG_NET_VENDOR_MELLANOX=y"),
        *("CONFIG_MLX5_CORE=m", "CONFIG_MLX5_CORE_EN=y", "CONFIG_MLX5_INFINIBAND=m"),
        *("CONFIG_VIRTIO_NET=m", "CONFIG_VLAN_8021Q=m", "CONFIG_NET_CLS_ACT=y"),
        *("CONFIG_NET_SCH_INGRESS=m", "CONFIG_NET_CLS_U32=m", "CONFIG_NET_ACT_MIRRED=m"),
    ),
    unreachable_address="198.18.2.99",
    multicast_group="233.252.0.3",
    scripted_peers={"mlx5_1": "cable"},
    needed_modules=("virtio_net", "8021q", "sch_ingress", "cls_u32", "act_mirred"),
    optional_modules=("vrf",),
    # With the default profile, the driver fills a cache of keys with 6,100 firmware commands.
    module_parameters=("mlx5_core.prof_sel=0",),
    qemu=QEMU_FILES,
    qemu_arguments=QEMU_ARGUMENTS,
    # The second card is the spare, which the guest discovers only when a case asks for it.
    cards=(
        ModelCard(0x12, "connectx", ("--ethernet", "--card", "2"), netdev="connectx"),
        ModelCard(0x13, "connectx", ("--ethernet", "--card", "3")),
    ),
)
