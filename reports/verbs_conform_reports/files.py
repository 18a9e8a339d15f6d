"""Reads results.json, and writes the reports into a folder."""

import json
import os
from pathlib import Path

from .codec import FormatError, decode, encode, require_format
from .ends import with_named_ends
from .model import FORMAT, Results

RESULTS_FILE = "results.json"
REPORT_FILES = (RESULTS_FILE, "junit.xml", "report.html", "summary.md", "results.ktap")
# The limit for results.json or a journal. All cases on 200 ports come to about half of this.
LARGEST_FILE = 1 << 30


def require_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise FormatError(f"it is larger than the limit of {LARGEST_FILE >> 20} MiB")


def read_results(path: Path) -> Results:
    require_size(path.stat().st_size)
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is not JSON: {error}") from None
    require_format(stored.get("format") if isinstance(stored, dict) else None, FORMAT)
    return decode(Results, stored)


def write_reports(results: Results, folder: Path) -> None:
    from . import junit, ktap, markdown, page  # Some are slow to import, and readers need none.

    named = with_named_ends(results)
    replace_file(folder / "junit.xml", junit.render(named))
    replace_file(folder / "report.html", page.render(results))
    replace_file(folder / "summary.md", markdown.render(named))
    replace_file(folder / "results.ktap", ktap.render(named))
    # Last, so that a full disk leaves no results.json that says "complete" beside missing reports.
    replace_file(folder / RESULTS_FILE, encode(results).encode() + b"\n")


def replace_file(path: Path, content: bytes) -> None:
    """Leaves the old content or the new, never a part."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
