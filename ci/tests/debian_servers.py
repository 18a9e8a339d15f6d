"""Debian's sshd and Slurm, unpacked into the lab's cache. Installing them would start them."""

import subprocess

from verbs_conform.lab.archive import Archive
from verbs_conform.lab.cache import cache_folder, cached

PACKAGES = {
    "sshd": ("openssh-server", "libwrap0", "libnsl2", "libtirpc3"),
    "slurm": ("slurmd", "slurmctld", "slurm-client", "slurm-wlm-basic-plugins", "libhwloc15"),
}


def unpacked(name):
    def fetch(destination, scratch):
        archive = Archive(scratch / "apt", ("bookworm", "bookworm-security"))
        archive.update()
        archive.unpack([archive.package(each) for each in PACKAGES[name]], destination)

    return cached(cache_folder() / f"server-{name}", fetch, print)


def library_path(root):
    folders = (
        "lib/x86_64-linux-gnu",
        "usr/lib/x86_64-linux-gnu",
        "usr/lib/x86_64-linux-gnu/slurm-wlm",
    )
    return ":".join(str(root / folder) for folder in folders)


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nset -e\n{script}\n")
    path.chmod(0o755)


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()
