"""The guest's own files: busybox, the modules and the lab's scripts."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from .archive import DebianFiles
from .devices import LabDevice
from .host_tools import run_tool, tool
from .kernel.module_file import in_load_order

_SCRIPTS = Path(__file__).with_name("guest_files")
_HOST_PROGRAMS = ("ip", "tc", "rdma")
# Not the host's: distributions build it with other commands, and its package displaces another.
BUSYBOX = DebianFiles("busybox", packages=("busybox-static",), keep=("bin/busybox",))


def module_groups(devices: Sequence[LabDevice]) -> dict[str, list[str]]:
    """The guest loads each group when it first needs that group."""
    machine = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "dummy", "veth", "sch_netem"]
    drivers = chain(*((*d.optional_modules, *d.needed_modules, d.driver) for d in devices))
    boot = [*machine, "ib_uverbs", "rdma_ucm", *drivers]
    return {"boot": boot, "spare": ["bonding"], "cable": ["virtio_net", "bridge"]}


def initramfs_key(devices: Sequence[LabDevice], programs: Mapping[Path, Path]) -> str:
    """Changes whenever the initramfs for a given kernel would."""
    digest = hashlib.sha256(repr([*map(tool, _HOST_PROGRAMS), programs]).encode())
    folders = [_SCRIPTS, *(device.folder for device in devices)]
    for file in [Path(__file__), *sorted(file for each in folders for file in each.iterdir())]:
        if file.is_file():
            digest.update(file.name.encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:12]


def build_initramfs(
    modules: Mapping[str, Path],
    devices: Sequence[LabDevice],
    programs: Mapping[Path, Path],
    progress: Callable[[str], None],
    destination: Path,
    scratch: Path,
) -> None:
    """`programs` maps a device's folder to the folder of the cache that holds its programs."""
    parameters = [each.split(".", 1) for device in devices for each in device.module_parameters]
    lab = scratch / "root/lab"
    shutil.copytree(_SCRIPTS, lab)
    lab.chmod(0o755)
    for folder in ("bin", "modules", "names", "providers"):
        (lab / folder).mkdir()
    for group, wanted in module_groups(devices).items():
        order = in_load_order(wanted, modules)
        lines = [[name, *(value for of, value in parameters if of == name)] for name in order]
        (lab / f"modules/{group}.order").write_text("".join(" ".join(x) + "\n" for x in lines))
        for name, module in order.items():
            (lab / f"modules/{name}.ko").write_bytes(module.content)
    for device in devices:
        python = shutil.ignore_patterns("*.py", "__pycache__")
        shutil.copytree(device.folder, lab / "devices" / device.folder.name, ignore=python)
    shutil.copy(BUSYBOX.fetch(progress) / "bin/busybox", lab / "bin/busybox")
    for file in lab.parent.rglob("*"):  # Whatever the umask, and however we were installed.
        file.chmod(0o755)
    for applet in ("sh", "setsid"):
        (lab / "bin" / applet).symlink_to("busybox")
    for program in _HOST_PROGRAMS:
        (lab / "bin" / program).symlink_to(tool(program))
    for driver_file in {f"{device.provider}.driver" for device in devices}:
        (lab / "providers" / driver_file).symlink_to(f"/etc/libibverbs.d/{driver_file}")
    for device in devices:
        for name in device.names:
            (lab / "names" / name).symlink_to(f"../devices/{device.folder.name}/guest.sh")
    for owner, fetched in programs.items():
        (lab / "devices" / owner.name / "programs").symlink_to(f"/lab/host{fetched.resolve()}")
    names = sorted(str(file.relative_to(lab.parent)) for file in lab.parent.rglob("*"))
    arguments = ("-o", "-H", "newc", "-R", "0:0")
    listing = "\n".join(names).encode()
    archive = run_tool("cpio", *arguments, cwd=lab.parent, stdin=listing)
    (destination / "initramfs").write_bytes(archive)
