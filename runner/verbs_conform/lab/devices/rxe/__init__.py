"""rxe, the kernel's software RoCE v2: two devices on the ends of a veth pair."""

from pathlib import Path

from ..device import LabDevice

DEVICE = LabDevice(
    folder=Path(__file__).parent,
    names=("rxe0", "rxe1"),
    provider="rxe",
    driver="rdma_rxe",
    source_folder="drivers/infiniband/sw/rxe",
    kernel_options=("CONFIG_RDMA_RXE=m",),
    unreachable_address="192.0.2.99",
    scripted_peers={"rxe0": "v1", "rxe1": "v0"},
    across={"rxe0": "rxe1", "rxe1": "rxe0"},
    by_default=True,
    optional_modules=("crc32_generic",),
)
