"""The lab: real rxe and siw drivers in a QEMU guest. See docs/lab.md."""

from .cable import Plug, cable
from .errors import LabError, UnusableBuild
from .guest import Guest
from .host_tools import missing_tools
from .image import DEVICES, Image, prepare
from .kernels import DEFAULT_KERNEL, KERNELS

__all__ = [
    "DEFAULT_KERNEL",
    "DEVICES",
    "KERNELS",
    "Guest",
    "Image",
    "LabError",
    "Plug",
    "UnusableBuild",
    "cable",
    "missing_tools",
    "prepare",
]
