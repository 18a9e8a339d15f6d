"""Runs programs unpacked from a later Debian release, whose C library the host lacks."""

import shlex
from pathlib import Path

from ..support.elf import is_dynamic


def loader_command(root: Path) -> list[str]:
    """What to put before one of root's programs, so that it runs with root's own libraries."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    return [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries)]


def wrap_programs(root: Path, final_root: Path) -> None:
    """Replace each program under `root` by a script that runs it with root's own libraries.

    The scripts work once the folder has been moved to `final_root`.
    """
    loader = shlex.join(loader_command(final_root))
    folders = [root / "usr/bin", root / "usr/libexec", *root.glob("usr/lib/linux-kbuild-*")]
    for file in [file for folder in folders for file in folder.rglob("*")]:
        if not file.is_symlink() and file.is_file() and is_dynamic(file):
            program = shlex.quote(str(final_root / file.rename(f"{file}.elf").relative_to(root)))
            file.write_text(f'#!/bin/sh\nexec {loader} --argv0 "$0" {program} "$@"\n')
            file.chmod(0o755)
