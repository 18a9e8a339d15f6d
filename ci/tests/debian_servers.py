"""Debian's sshd and Slurm, unpacked into the lab's cache. Installing them would start them."""

import subprocess

from verbs_conform.lab.archive import debian_files

PACKAGES = {
    "sshd": ("openssh-server", "libwrap0", "libnsl2", "libtirpc3"),
    "slurm": ("slurmd", "slurmctld", "slurm-client", "slurm-wlm-basic-plugins", "libhwloc15"),
}


def unpacked(name):
    return debian_files(f"server-{name}", PACKAGES[name])


def library_path(root):
    folders = (
        "lib/x86_64-linux-gnu",
        "usr/lib/x86_64-linux-gnu",
        "usr/lib/x86_64-linux-gnu/slurm-wlm",
    )
    return ":".join(str(root / folder) for folder in folders)


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()
