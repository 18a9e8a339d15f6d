"""The kernels that the lab offers, and where Debian keeps them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class KernelSource:
    suites: tuple[str, ...]
    image_meta_package: str
    # Built by a later Debian release, so its modules need that release's compiler.
    foreign_toolchain: bool = False


BOOKWORM = ("bookworm", "bookworm-security")

SOURCES = {
    "6.1": KernelSource(BOOKWORM, "linux-image-amd64"),
    "6.12": KernelSource(BOOKWORM, "linux-image-6.12-amd64"),
    "latest": KernelSource(
        ("trixie-backports", "trixie"), "linux-image-amd64", foreign_toolchain=True
    ),
}
KERNELS = tuple(SOURCES)
DEFAULT_KERNEL = "6.12"
