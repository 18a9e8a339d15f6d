"""siw, the kernel's software iWARP."""

from pathlib import Path

from ..device import LabDevice

DEVICE = LabDevice(
    folder=Path(__file__).parent,
    names=("siw0",),
    provider="siw",
    driver="siw",
    source_folder="drivers/infiniband/sw/siw",
    kernel_options=("CONFIG_RDMA_SIW=m",),
    unreachable_address="198.51.100.99",
    scripted_peers={"siw0": "d0"},
    by_default=True,
    optional_modules=("crc32c_generic",),
    build_from="drivers/infiniband/sw/siw",
)
