"""The files of an exploration: a reproducer for each failure, and a record of the whole."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from verbs_conform_reports.text import counted

from ..reproduction.c_file import with_heading
from .driver import Driver
from .search import Failure, Search

RECORD_FILE = "exploration.json"
IN_PROGRESS_FILE = "in-progress"
FORMAT = 1


def stem_of(failure: Failure) -> str:
    return f"failure-{failure.number}"


def files_of(failure: Failure, driver: Driver) -> dict[str, bytes]:
    stem, source = stem_of(failure), driver.c_source(failure.smallest)
    files = {f"{stem}.c": _with_heading(source, failure, driver)}
    if failure.smallest.log:
        files[f"{stem}.log"] = failure.smallest.log + "\n"
    return {name: text.encode(errors="replace") for name, text in files.items()}


def record_of(search: Search, driver: Driver, left_out: list[str]) -> dict[str, bytes]:
    record = {
        "format": FORMAT,
        "device": str(driver.port.name),
        "environment": driver.description.environment,
        "left_out": left_out,
        "sequences": search.sequences,
        "calls": search.calls,
        "seconds": round(search.seconds, 1),
        "failures": [
            {
                "sequence": each.number,
                "rule": each.smallest.rule,
                "detail": each.smallest.detail,
                "calls": each.smallest.calls,
                "operations": sorted(each.smallest.operations),
                "steps": each.smallest.steps.splitlines(),
                "file": f"{stem_of(each)}.c",
                "tries": each.tries,
                "replays": each.replays,
                "failed_replays": each.failed_replays,
                "seconds": round(each.seconds, 1),
                "alike": each.alike,
            }
            for each in search.failures
        ],
    }
    return {RECORD_FILE: (json.dumps(record, indent=1) + "\n").encode()}


def noting_each(numbers: Iterable[int], folder: Path) -> Iterator[int]:
    """Puts each number on the disk before it is used, in case that sequence crashes this host."""
    with (folder / IN_PROGRESS_FILE).open("w") as note:
        for number in numbers:
            note.seek(0)
            print(number, file=note, flush=True)
            os.fdatasync(note.fileno())
            yield number


def reliability_of(failure: Failure) -> str:
    if failure.replays == 0:
        return "It has not been run again."
    return f"It failed again in {failure.failed_replays} of {counted(failure.replays, 'run')}."


def _with_heading(source: str, failure: Failure, driver: Driver) -> str:
    port, trial, stem = driver.port, failure.smallest, stem_of(failure)
    facts, interposed = driver.description.environment, driver.description.interposed
    distorted = f", distorted by {interposed}" if interposed else ""
    distorted += ", on a device model" * port.is_model
    paragraphs = [
        f"Broken rule: {trial.rule}. Seen: {trial.detail}",
        f"On {port.name} ({facts['provider']}{distorted}), with Linux {facts['kernel']} and "
        f"rdma-core {facts['rdma_core']}. Found by verbs-conform explore, as sequence "
        f"{failure.number} of seed {facts['seed']}. {reliability_of(failure)}",
    ]
    usage = f"[DEVICE [PORT [{'IP_ADDRESS' if 'rdma_cma.h' in source else 'GID_INDEX'}]]]"
    end = (
        "main(), at the end, has the calls. It exits with 1 if a check fails, and 0 if none does. "
        "Other checks of memory than the one that failed are left out. Look at dmesg too."
    )
    return with_heading(source, stem, paragraphs, usage, end)
