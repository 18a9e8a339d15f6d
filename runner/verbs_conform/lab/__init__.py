"""The lab: real RDMA drivers in a QEMU guest. See docs/lab.md."""

from .capacity import guests_that_fit
from .devices import DEFAULT_DEVICES, devices_named
from .errors import LabError, UnusableBuild
from .image import Image, headers_of, modules_from, prepare
from .kernel.builder import ModuleSource, build_modules
from .kernel.debian import DEFAULT_KERNEL
from .vm.cable import cable
from .vm.guest import Guest

__all__ = [
    "DEFAULT_DEVICES",
    "DEFAULT_KERNEL",
    "Guest",
    "Image",
    "LabError",
    "ModuleSource",
    "UnusableBuild",
    "build_modules",
    "cable",
    "devices_named",
    "guests_that_fit",
    "headers_of",
    "modules_from",
    "prepare",
]
