"""Results folders: claiming one for a run, writing reports into one, and reading one."""

import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Optional

from verbs_conform_reports.codec import FormatError
from verbs_conform_reports.files import REPORT_FILES, RESULTS_FILE, read_results, replace_file
from verbs_conform_reports.model import Results, Status
from verbs_conform_reports.slow_steps import announced_if_slow

from ..support.errors import UsageError
from .journal import JOURNAL_FILE, is_false_start, read_journal, try_lock


@contextlib.contextmanager
def claim_folder(named: Optional[Path], resume: bool = False) -> Iterator[Path]:
    """Makes a run's folder, and keeps other runs out of it until the block ends."""
    is_new = not (named and os.path.exists(named))
    folder = make_folder(named)
    with contextlib.ExitStack() as cleanup:
        with writing_in(folder):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, descriptor)
            if not try_lock(descriptor):
                raise UsageError(f"another run is using {folder}, and is still going")
            if is_new:
                cleanup.callback(_remove_if_empty, folder)
            if not resume:
                _remove_false_start(folder)
                refuse_earlier_run(folder)
        yield folder


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _remove_false_start(folder: Path) -> None:
    journal = folder / JOURNAL_FILE
    if journal.is_file() and not (folder / RESULTS_FILE).exists() and is_false_start(journal):
        # The journal's own lock also shows a run on another host that shares the folder.
        with journal.open("r+b") as file:
            if try_lock(file.fileno()):
                journal.unlink()


def refuse_earlier_run(folder: Optional[Path], names: Iterable[str] = REPORT_FILES) -> None:
    """Refuses a folder that holds an earlier run, or in which one of `names` would be replaced."""
    for name in (JOURNAL_FILE, RESULTS_FILE, *names):
        if folder and os.path.lexists(folder / name):
            what = "an earlier run" if name in (JOURNAL_FILE, RESULTS_FILE) else f"a {name} already"
            raise UsageError(f"{folder} holds {what}; give --out another folder")


def make_folder(named: Optional[Path]) -> Path:
    """Makes the folder that the user named, or a new dated one."""
    date = time.strftime("%Y-%m-%d_%H-%M-%S")
    folder, number = named or Path("results", date), 1
    while True:
        try:
            folder.mkdir(parents=True, exist_ok=bool(named))
            return folder
        except OSError as error:
            if named or not folder.is_dir():
                raise UsageError(f"cannot make the results folder: {error}") from None
        number += 1
        folder = Path("results", f"{date}_{number}")


@contextlib.contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write in {folder}: {error}") from None


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    with writing_in(folder):
        for name, content in files.items():
            replace_file(folder / name, content)


def bundle_stem(path: Path) -> str:
    """The name without its .tar.gz, or "" if it is not that of a certification bundle."""
    named = re.fullmatch(r"(.+)\.(?:tar\.gz|tgz)", path.name, re.IGNORECASE)
    return named[1] if named else ""


def load_results(path: Path) -> Results:
    """Reads a results.json, a journal, or a folder that holds either."""
    if bundle_stem(path) and path.is_file():
        raise UsageError(
            f"{path} is an archive, so unpack it first. For a certification bundle, "
            "`verbs-conform verify BUNDLE --out DIR` checks it and writes its results"
        )
    if not path.is_dir():
        return _read(path)
    stored, journal = path / RESULTS_FILE, path / JOURNAL_FILE
    if not (stored.exists() or journal.exists()):
        runs = sorted(path.glob(f"*/{JOURNAL_FILE}"))
        hint = f". Name one of the runs in it, such as {runs[-1].parent}" if runs else ""
        raise UsageError(f"{path} holds neither {RESULTS_FILE} nor {JOURNAL_FILE}{hint}")
    if stored.exists() and not (journal.exists() and journal.stat().st_size):
        return _read(stored)
    # results.json is quicker to read. But a crash can tear it, and if it was made before the run
    # was complete, the journal may have grown since.
    with contextlib.suppress(UsageError):
        if (results := _read(stored)).status is Status.COMPLETE:
            return results
    return _read(journal)


def _read(path: Path) -> Results:
    try:
        with announced_if_slow(f"Reading {path}"):
            return read_journal(path) if path.suffix.lower() == ".jsonl" else read_results(path)
    except (OSError, FormatError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
