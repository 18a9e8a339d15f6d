"""Resumes a run that ended early, from its journal."""

import hashlib
import itertools
from pathlib import Path
from typing import Optional

from verbs_conform_reports.codec import FormatError
from verbs_conform_reports.files import JUNIT_PARTS, REPORT_FILES
from verbs_conform_reports.model import Harm, Outcome, Results

from ..execution.attribution import Attribution
from ..execution.jobs import Job
from ..execution.judge import runners_result
from ..store.compatibility import setup_mismatches
from ..store.journal import JOURNAL_FILE, Journal, Replay
from ..support.errors import UsageError
from .recorder import Recorder

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_HOST_WENT_DOWN = "The host went down while this case was running, so it was not run again"


def this_boot(started: str) -> Optional[str]:
    """A boot id salted with the run's start time, so that it does not identify the host."""
    try:
        return hashlib.sha256(BOOT_ID.read_bytes() + started.encode()).hexdigest()[:16]
    except OSError:
        return None


def reopen_journal(folder: Path) -> Journal:
    path = folder / JOURNAL_FILE
    try:
        return Journal.reopen(path)
    except FileNotFoundError:
        raise UsageError(f"there is no run to resume: {path} does not exist") from None
    except BlockingIOError:
        raise UsageError(f"the run in {folder} is still going") from None
    except (OSError, FormatError) as error:
        raise UsageError(f"cannot resume from {path}: {error}") from None


def unused_log_folder(folder: Path) -> Path:
    """logs/ or, if an earlier start has made that, a new folder in it."""
    later = (folder / "logs" / f"resumed-{number}" for number in itertools.count(1))
    return next(each for each in itertools.chain([folder / "logs"], later) if not each.exists())


def resume(
    journal: Journal, recorder: Recorder, folder: Path, now: Results, jobs: list[Job]
) -> None:
    """`now` describes the run that this command would begin."""
    _require_same_run(journal.replay, now, jobs, folder)
    boot = this_boot(journal.results().started)
    suspects = _running_at_a_crash(journal.replay, jobs, boot) if recorder.durable else []
    try:
        # They would hide the journal if this run were killed too.
        for report in [*(folder / name for name in REPORT_FILES), *folder.glob(JUNIT_PARTS)]:
            report.unlink(missing_ok=True)
        _record_the_crash(suspects, recorder)
        ends = [(run.environment, run.peer_environment) for run in now.runs]
        taints = [[end.get("taint") for end in both] for both in ends]
        journal.append("resume", {"started": now.started, "boot": boot, "taints": taints})
    except OSError as error:
        raise UsageError(f"cannot write the journal in {folder}: {error}") from None


def jobs_left(journal: Journal, jobs: list[Job]) -> list[Job]:
    """Drops the attempts that the journal already has. `jobs` has one job for each attempt."""
    done = journal.replay.attempts()
    left = []
    for job in jobs:
        key = (job.run, job.entry["id"])
        done[key] -= 1
        if done[key] < 0 and key not in journal.replay.barred:
            left.append(job)
    return left


def _record_the_crash(suspects: list[Job], recorder: Recorder) -> None:
    attribution, results = Attribution(None), []
    for job in suspects:
        result = runners_result(job, Outcome.CRASH, _HOST_WENT_DOWN)
        result.case.harm = Harm.HOST_LOST
        alone = len(suspects) == 1
        results.append(result if alone else attribution.suspect_of_damage(job.entry, result.case))
    for case in attribution.unexplained():  # First, so that no interruption can lose the crash.
        recorder.kernel_complained(case)
    for job, result in zip(suspects, results):
        recorder.record(job, result, final=True)


def _running_at_a_crash(replay: Replay, jobs: list[Job], boot: Optional[str]) -> list[Job]:
    # Only the boot id tells a host that crashed from a runner that was killed or ran out of disk.
    if replay.boot is not None and replay.boot == boot:
        return []
    return [job for job in jobs if (job.run, job.entry["id"]) in replay.running]


def _require_same_run(replay: Replay, now: Results, jobs: list[Job], folder: Path) -> None:
    before = replay.results()
    if not before.runs:
        raise UsageError(f"the run in {folder} ended before its first case: start a new one")
    causes = [f"{name}: was {a}, is now {b}" for name, a, b in setup_mismatches(before, now)]
    planned = {(index, case.id) for index, run in enumerate(before.runs) for case in run.cases}
    if not causes and planned | replay.withdrawn != {(job.run, job.entry["id"]) for job in jobs}:
        causes.append("other cases are selected")
    if causes:
        raise UsageError(
            f"this is not the run that {folder} holds:"
            + "".join(f"\n  {cause}" for cause in causes)
            + f"\nThat was started with: {before.runs[0].environment.get('command')}"
        )
