"""The command line of a script that writes a page of the docs from a build."""

import argparse
import sys
from pathlib import Path
from typing import Callable

ROOT = Path(__file__).resolve().parent.parent


def write_or_check(page: str, text_of: Callable[[Path], str]) -> None:
    """`page` is relative to the project's root, and `text_of` takes the build folder."""
    parser = argparse.ArgumentParser(description=f"Writes {page}.")
    parser.add_argument("build", type=Path)
    parser.add_argument("--check", action="store_true", help="only fail if the page is stale")
    arguments = parser.parse_args()
    path, text = ROOT / page, text_of(arguments.build)
    if not arguments.check:
        path.write_text(text)
    elif not path.exists() or path.read_text() != text:
        sys.exit(f"{page} is stale: run `python3 ci/{parser.prog} build`")
