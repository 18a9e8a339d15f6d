"""One exploration from start to end: choose the operations, search, and write the files."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Optional

from verbs_conform_reports.conclusion import ExitCode
from verbs_conform_reports.text import counted

from ..baseline.model import Baseline
from ..store.folders import write_files
from ..support.errors import UsageError
from ..support.messages import say
from . import habits, output
from .driver import Driver
from .operations import known_to_be_broken
from .search import Failure, Search


def leave_out(driver: Driver, unwanted: set[str], baseline: Optional[Baseline]) -> list[str]:
    """Limits the driver to the operations that are worth trying, and returns the others."""
    if baseline:
        unwanted = unwanted | known_to_be_broken(baseline.expectations(driver.description))
    offered = driver.probe()
    kept = [name for name in offered if name not in unwanted]
    if {"rc", "uc", "ud"}.isdisjoint(kept):
        raise UsageError(f"--without leaves {driver.port.name} no type of QP")
    unwanted = unwanted | habits.not_shown(driver, kept)
    driver.use_only([name for name in offered if name not in unwanted])
    return [name for name in offered if name in unwanted]


def explore(
    driver: Driver,
    numbers: Iterable[int],
    minutes: Optional[float],
    max_failures: int,
    folder: Path,
    left_out: list[str],
) -> ExitCode:
    without = f", without {', '.join(left_out)}" if left_out else ""
    name = f"{driver.port.name}{' (a device model)' * driver.port.is_model}"
    say(f"Exploring {name} with seed {driver.worker.settings.seed}{without}")
    search, interrupted = Search(driver), False
    try:
        for failure in search.run(numbers, 60 * (minutes or math.inf)):
            write_files(folder, output.record_of(search, driver, left_out))
            if not driver.worker.host_is_unfit:
                write_files(folder, output.files_of(failure, driver))
            _announce(failure, folder)
            if failure.is_shrunk and len(search.failures) == max_failures:
                break
    except KeyboardInterrupt:
        interrupted = True
    finally:
        write_files(folder, output.record_of(search, driver, left_out))
        (folder / output.IN_PROGRESS_FILE).unlink(missing_ok=True)

    if driver.worker.host_is_unfit:
        say(f"The exploration has stopped, because {driver.worker.host_is_unfit}.")
    alike = sum(len(each.alike) for each in search.failures)
    say(
        f"{counted(search.sequences, 'sequence')} and {counted(search.calls, 'call')} in "
        f"{search.seconds:.0f} s: {counted(len(search.failures), 'failure')}"
        + (f", and {alike} more of the same kinds" if alike else "")
        + f". See {folder / output.RECORD_FILE}"
    )
    if search.failures:
        return ExitCode.RED
    return ExitCode.INCOMPLETE if interrupted else ExitCode.GREEN


def _announce(failure: Failure, folder: Path) -> None:
    trial = failure.smallest
    if not failure.is_shrunk:
        say(f"Sequence {failure.number} breaks the rule that {trial.rule}")
        return
    say(f"  {trial.detail}")
    say(
        f"  Shrunk from {failure.original.calls} to {counted(trial.calls, 'call')}, with "
        f"{', '.join(sorted(trial.operations)) or 'no QP'}. {output.reliability_of(failure)}"
    )
    say(f"  {folder / output.stem_of(failure)}.c")
