"""mlx5, on a model of a ConnectX InfiniBand card with two ports. OpenSM runs in the guest."""

from pathlib import Path

from ...archive import DebianFiles
from ..device import LabDevice
from ..vfio_user import QEMU_ARGUMENTS, QEMU_FILES, ModelCard

DEVICE = LabDevice(
    folder=Path(__file__).parent,
    names=("mlx5_0",),
    provider="mlx5",
    driver="mlx5_ib",
    source_folder="drivers/infiniband/hw/mlx5",
    kernel_options=(
        *("CONFIG_PCI_MSI=y", "CONFIG_ETHERNET=y", "CONFIG_NET_VENDOR_MELLANOX=y"),
        *("CONFIG_MLX5_CORE=m", "CONFIG_MLX5_INFINIBAND=m"),
        *("CONFIG_INFINIBAND_USER_MAD=m", "CONFIG_INFINIBAND_IPOIB=m"),
    ),
    unreachable_address="198.18.0.99",
    multicast_group="233.252.0.2",
    needed_modules=("ib_umad", "ib_ipoib"),
    # With the default profile, the driver fills a cache of keys with 6,100 firmware commands.
    module_parameters=("mlx5_core.prof_sel=0",),
    programs=DebianFiles(
        "opensm",
        packages=("opensm", "infiniband-diags"),
        follow=r"lib(ib|osm|opensm|wrap|nsl|tirpc|gssapi|krb5|k5|com-err|keyutils)",
        keep=("usr/sbin/*", "usr/lib/*-gnu/*.so.*", "lib/*-gnu/*.so.*"),
    ),
    qemu=QEMU_FILES,
    qemu_arguments=QEMU_ARGUMENTS,
    # The second card is the spare, which the guest discovers only when a case asks for it.
    cards=(ModelCard(0x10, "connectx"), ModelCard(0x11, "connectx", ("--card", "1"))),
)
