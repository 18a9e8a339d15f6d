"""`verbs-conform baseline`"""

import contextlib
import fcntl
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from pathlib import Path

from verbs_conform_reports.files import replace_file
from verbs_conform_reports.model import Run, Status
from verbs_conform_reports.text import counted, one_line

from ..baseline.updating import Update, update
from ..baseline.writing import NEW_FILE
from ..catalogue.selection import matching
from ..catalogue.suite import Suite, current_ids
from ..store.folders import load_results
from ..support.errors import UsageError
from ..support.toml import Source


def _assignment(text: str) -> tuple[str, str]:
    name, _, pattern = text.partition("=")
    if not (name and pattern):
        raise ArgumentTypeError(f"{text!r} is not NAME=PATTERN")
    return name, pattern


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a results folder, or its results.json")
    add("--out", type=Path, metavar="FILE", required=True, help="the baseline to create or update")
    add(
        "--finding",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=PATTERN",
        help="put these cases' problems down to a finding of the suite or of the file",
    )
    add(
        "--device",
        action="append",
        default=[],
        metavar="NAME[:PORT]",
        help="take only this device's results; repeat for several",
    )
    add(
        "--new-provider",
        action="store_true",
        help="add a section even if one has almost that provider's name",
    )
    add("--prune", action="store_true", help="delete entries whose id names no case")


def main(flags: Namespace) -> int:
    results = load_results(flags.results)
    results.runs = _runs_on(flags.device, results.runs, flags.results)
    if any(run.interposed for run in results.runs):
        raise UsageError(
            f"{flags.results} was made with --interpose, so it is no device's baseline"
        )
    ids = current_ids(Suite.locate().catalogue())
    findings: dict[str, set[str]] = {}
    for name, pattern in flags.finding:
        findings.setdefault(name, set()).update(matching(pattern, ids))

    try:
        with _turn_to_write_in(flags.out.parent):
            source = Source.read(flags.out) if flags.out.exists() else Source(flags.out, "")
            if not source.text.strip():
                source.text = NEW_FILE
            done = update(source, results, ids, findings, flags.prune)
            doubts = done.baseline.near_misses(results.runs)
            if not flags.new_provider:
                _refuse_a_second_spelling(done, doubts)
            replace_file(flags.out, done.baseline.source.stored())
    except OSError as error:
        raise UsageError(f"cannot write {flags.out}: {error}") from None
    lines = _account(done, results.status)
    lines += [] if flags.new_provider else [f"Not used: {remark}" for _, remark in doubts]
    print("\n".join(map(one_line, lines)))
    return 0


def _refuse_a_second_spelling(done: Update, doubts: list[tuple[str, str]]) -> None:
    for provider, remark in doubts:
        if any(each.provider == provider and not each.limits for each in done.new_sections):
            raise UsageError(f"{remark} Correct it, or give --new-provider to add a section.")


def _runs_on(devices: list[str], runs: list[Run], path: Path) -> list[Run]:
    if not runs:
        raise UsageError(f"{path} holds no run")
    for device in devices:
        if not any(run.answers_to(device) for run in runs):
            known = ", ".join(run.name for run in runs)
            raise UsageError(f"{path} has no results for {device}, only for {known}")
    return [run for run in runs if not devices or any(map(run.answers_to, devices))]


@contextlib.contextmanager
def _turn_to_write_in(folder: Path) -> Iterator[None]:
    """Locks out other updates. The file gets replaced, so the lock is on its folder."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _account(done: Update, status: Status) -> list[str]:
    path = done.baseline.source.path
    lines = [f"{path}: {done.added} added, {counted(len(done.changes), 'change')}"]
    for section in done.new_sections:
        limits = "".join(f", {key} {' or '.join(each)}" for key, each in section.limits.items())
        lines.append(f"  new section: {section.provider} on {section.transport}{limits}")
    lines += [f"  {change}" for change in done.changes]
    lines += done.remarks
    if status is not Status.COMPLETE:
        lines.append("The run was not complete; cases that did not run were left as they were.")
    if places := done.baseline.unexplained():
        lines.append(f"Give a `finding` or a `reason` for {counted(len(places), 'case')}:")
        lines += [f"  {place}" for place in places]
    if unused := done.baseline.unused_findings():
        lines.append(f"No case shows these findings: {', '.join(unused)}")
    return lines
