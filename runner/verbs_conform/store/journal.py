"""journal.jsonl: one record a line, appended as the run goes. Replaying it gives the results."""

import contextlib
import fcntl
import io
import json
import os
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Optional

from verbs_conform_reports.capabilities import tallied
from verbs_conform_reports.case_pool import CasePool, only_attempt
from verbs_conform_reports.codec import FormatError, decode, encode, require_format
from verbs_conform_reports.files import require_size
from verbs_conform_reports.model import AtFault, Case, Outcome, Results, Run, Status
from verbs_conform_reports.text import counted

from .attempts import combined

FORMAT = 1
JOURNAL_FILE = "journal.jsonl"
LONGEST_LINE = 16 << 20  # The plan of all cases, the longest record, is about 1 MiB.
Record = dict[str, Any]
Key = tuple[int, str]  # A run's index and a case's id.

# The members that the plan gives once for each case. The `end` records leave them out.
DECLARED = ("id", "requirement", "level", "basis", "tags", "needs", "former_ids", "file", "line")


class Replay:
    """The results that the records so far amount to."""

    def __init__(self, session: Record) -> None:
        is_session = isinstance(session, dict) and session.get("record") == "session"
        require_format(session.get("format") if is_session else None, FORMAT)
        self._results = decode(Results, {**session, "status": Status.INCOMPLETE.value})
        self._pool = CasePool()
        self._plan: dict[str, Record] = {}
        self._planned: list[list[str]] = []
        self._ended: dict[Key, list[Case]] = {}
        self._at_fault: dict[Key, AtFault] = {}
        self._abandoned: set[Key] = set()
        self._finished = False
        self.running: set[Key] = set()
        self.barred: set[Key] = set()
        self.withdrawn: set[Key] = set()
        self.boot = session.get("boot")
        self.damaged_lines: list[int] = []
        self.still_going = False
        self.resumed = False

    @property
    def teardown(self) -> Optional[Case]:
        return self._results.teardown

    @property
    def recorded_status(self) -> Status:
        """The status in the finish record, even if cases are missing."""
        return self._results.status

    def attempts(self) -> "Counter[Key]":
        return Counter({key: len(cases) for key, cases in self._ended.items()})

    def apply(self, record: Record) -> None:
        """Records of an unknown kind are ignored, like unknown members."""
        kind = record["record"]
        if kind == "plan":
            for declared in record["cases"]:
                decode(Case, {**declared, "outcome": "notrun"})
                self._plan[declared["id"]] = declared
        elif kind == "run":
            if record["run"] != len(self._planned):
                raise FormatError(f"expected run {len(self._planned)}")
            run = decode(Run, {**record, "cases": []})
            ids = [self._plan[name]["id"] for name in record.get("only", self._plan)]
            self._results.runs.append(run)
            self._planned.append(ids)
        elif kind == "start":
            self.running.add(self._key(record))
        elif kind == "end":
            case = self._case_in(record)
            key = self._key(record)
            self._ended.setdefault(key, []).append(case)
            self.running.discard(key)
            if record.get("final"):
                self.barred.add(key)
        elif kind == "withdrawn":
            key = self._key(record)
            self.running.discard(key)
            self.barred.add(key)
            self.withdrawn.add(key)
        elif kind == "at_fault":
            self._at_fault[self._key(record)] = decode(AtFault, record)
        elif kind == "stray_report":
            self._results.stray_reports.append(decode(Case, record))
        elif kind == "teardown":
            self._results.teardown = decode(Case, record)
        elif kind == "finish":
            end = decode(Results, {**record, "format": FORMAT, "suite": {"version": ""}})
            self._results.status = end.status
            self._results.seconds += end.seconds
            self._results.notices += end.notices
            self._abandoned, self.running = self.running, set()
            self._finished = True
        elif kind == "resume":
            self._resume(record)

    def results(self) -> Results:
        gone = self.withdrawn.difference(self._ended)
        runs = [
            replace(run, cases=[self._case(index, n) for n in names if (index, n) not in gone])
            for index, (run, names) in enumerate(zip(self._results.runs, self._planned))
        ]
        results = replace(
            self._results, runs=list(map(tallied, runs)), notices=list(self._results.notices)
        )
        if gone:
            cases = counted(len({name for _, name in gone}), "case")
            results.notices.append(f"Left out as responder, for not using a far end: {cases}.")
        if not self._finished:
            why = "the run is still going" if self.still_going else "the runner or its host died"
            results.notices.append(f"The journal has no end: {why}.")
        if self.damaged_lines:
            results.status = Status.INCOMPLETE
            results.notices.append(self._damage())
        left = any(case.outcome is Outcome.NOTRUN for run in runs for case in run.cases)
        if left and results.status is Status.COMPLETE:
            results.status = Status.INCOMPLETE
        return results

    def _case_in(self, end: Record) -> Case:
        members = {**self._plan[end["id"]], **end, "attempts": [only_attempt(end)]}
        del members["run"]
        return self._pool.decoded(members)

    def _resume(self, record: Record) -> None:
        """Applies a resume record. Cases with damaged records run again, so the damage is reset."""
        notices = [self._damage()] if self.damaged_lines else []
        self._results.notices += [*notices, f"The run was resumed at {record['started']}."]
        self._results.status, self._finished = Status.INCOMPLETE, False
        self._abandoned, self.running, self.damaged_lines = set(), set(), []
        self.boot, self.resumed = record.get("boot"), True
        for run, taints in zip(self._results.runs, record.get("taints", [])):
            for facts, taint in zip((run.environment, run.peer_environment), taints):
                if taint:  # It hides warnings from the cases that are left.
                    facts["taint"] = (facts.get("taint") or 0) | taint

    def _damage(self) -> str:
        numbers = ", ".join(map(str, self.damaged_lines[:20]))
        return f"Damaged journal lines were left out: {numbers}."

    def _key(self, record: Record) -> Key:
        if record["run"] not in range(len(self._planned)):
            raise FormatError("it names no run")
        return record["run"], self._plan[record["id"]]["id"]

    def _case(self, run: int, name: str) -> Case:
        if attempts := self._ended.get((run, name)):
            case = combined(attempts) if attempts[1:] else attempts[0]
            at_fault = self._at_fault.get((run, name))
            return replace(case, at_fault=at_fault) if at_fault else case
        case = decode(Case, {**self._plan[name], "outcome": "notrun"})
        case.message = "The run is still going" if self.still_going else "The run ended first"
        if not self.still_going and (run, name) in self.running | self._abandoned:
            case.message = "The run ended while this case was running"
            case.notices.append("it was running when the run ended")
        return case


class Journal:
    """An open journal. Several threads may append to it; a lock keeps other processes out."""

    def __init__(self, file: io.FileIO, replay: Replay, torn: bool = False) -> None:
        self.replay = replay
        self._file = file
        self._lock = threading.Lock()
        self._torn = torn

    @classmethod
    def create(cls, path: Path, session: Record) -> "Journal":
        line = encode({"record": "session", "format": FORMAT, **session})
        journal = cls(_locked(path, "x"), Replay(json.loads(line)))
        journal._write(line)
        return journal

    @classmethod
    def reopen(cls, path: Path) -> "Journal":
        with contextlib.ExitStack() as on_failure:
            file = on_failure.enter_context(_locked(path, "r+"))
            with path.open("rb") as stored:
                replay = replay_records(lines_of(stored))
            file.seek(-1, os.SEEK_END)
            journal = cls(file, replay, torn=file.read(1) != b"\n")
            on_failure.pop_all()
        return journal

    def append(self, kind: str, members: Record, durable: bool = False) -> None:
        """`durable` waits for the disk. Use it before a case that may crash this host."""
        line = encode({"record": kind, **members})
        with self._lock:
            self.replay.apply(json.loads(line))
            self._write(line)
        if durable:
            os.fdatasync(self._file.fileno())

    def results(self) -> Results:
        with self._lock:
            return self.replay.results()

    def close(self) -> None:
        self._file.close()

    def _write(self, line: str) -> None:
        # After a full disk, a torn line must not swallow the next record.
        unwritten = (b"\n" if self._torn else b"") + line.encode() + b"\n"
        self._torn = True
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        self._torn = False


def read_journal(path: Path) -> Results:
    """Reads what can be read. Damage makes the results incomplete, and is named in a notice."""
    with path.open("rb") as file:
        locked = not try_lock(file.fileno(), fcntl.LOCK_SH)
        try_lock(file.fileno(), fcntl.LOCK_UN)
        replay = replay_records(lines_of(file))
    replay.still_going = locked
    return replay.results()


def is_false_start(path: Path) -> bool:
    """Whether this is the journal of a run that ended before its first case, as on a full disk."""
    openings = [b'{"record":"%s",' % kind for kind in (b"session", b"plan", b"run")]
    with path.open("rb") as file:
        return all(
            any(opening.startswith(line[: len(opening)]) for opening in openings)
            for line in iter(partial(file.readline, LONGEST_LINE), b"")
        )


def lines_of(file: IO[bytes]) -> Iterator[bytes]:
    if file.seekable():
        require_size(file.seek(0, os.SEEK_END))
        file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), b""), start=1):
        if len(line) > LONGEST_LINE:
            raise FormatError(f"line {number} is longer than the limit of {LONGEST_LINE >> 20} MiB")
        yield line


def replay_records(lines: Iterator[bytes]) -> Replay:
    first = next(lines, b"")
    try:
        session = json.loads(first)
    except (ValueError, RecursionError):
        raise FormatError("its first line is not a session record") from None
    replay = Replay(session)
    for number, line in enumerate(lines, start=2):
        try:
            if line.strip():
                replay.apply(json.loads(line))
        except (ValueError, KeyError, TypeError, RecursionError):
            replay.damaged_lines.append(number)
    return replay


def try_lock(descriptor: int, operation: int = fcntl.LOCK_EX) -> bool:
    """Returns False if another process holds the lock."""
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Not every file system has locks.
    return True


def _locked(path: Path, mode: str) -> io.FileIO:
    file = io.FileIO(path, mode)
    if not try_lock(file.fileno()):
        file.close()
        raise BlockingIOError(f"another run is writing {path}")
    return file
