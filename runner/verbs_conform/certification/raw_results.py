"""Reads a bundle's journal, and checks that it is one plain run of the whole profile."""

import io
import json
from collections import Counter
from typing import NamedTuple, Optional

from verbs_conform_reports.capabilities import tests_a_limit
from verbs_conform_reports.codec import FormatError, decode
from verbs_conform_reports.model import ROLES, Outcome, Results, Run, Status

from ..applications import cases_relied_on
from ..store.journal import lines_of, replay_records
from .appraisal import RECORD, Appraisal
from .assessment import cases_by_any_id
from .profiles import Profile
from .rejection import Rejected, some_of

MOST_LINES = 100_000  # A case has two lines in each role.


class Record(NamedTuple):
    results: Results
    resumed: bool
    appraisal: Optional[Appraisal]


def record_from(journal: bytes, profile: Profile) -> Record:
    if journal.count(b"\n") > MOST_LINES:
        raise Rejected(f"its journal has more than {MOST_LINES} lines")
    try:
        replay = replay_records(lines_of(io.BytesIO(journal)))
    except FormatError as error:
        raise Rejected(f"its journal cannot be read: {error}") from None
    if replay.damaged_lines:
        raise Rejected(f"its journal is damaged: line {replay.damaged_lines[0]} cannot be read")
    results = replay.results()
    _require_one_port(results.runs)
    for run in (each for each in results.runs if each.interposed):
        raise Rejected(f"the interposer ({run.interposed}) was loaded, so it is not of the device")
    if results.baseline:
        raise Rejected("the run had a baseline")
    _require_each_case_once(results.runs, profile, _outside_the_verdict(results))
    cases = [case for run in results.runs for case in run.cases]
    if sum(replay.attempts().values()) != sum(len(case.attempts) for case in cases):
        raise Rejected("its journal has results of cases that it does not list")
    if replay.recorded_status is Status.COMPLETE:
        _reject("are missing from a finished run", [c.id for c in cases if not c.attempts])
    edited = [case.id for case in cases if case.outcome is Outcome.PASS and case.failed_checks]
    _reject("pass, although a check failed", edited)
    return Record(results, replay.resumed, _appraisal_in(journal))


def _outside_the_verdict(results: Results) -> set[str]:
    """The cases that may run beside the profile's: the applications', and the limits'."""
    of_limits = {case.id for case in results.runs[0].cases if tests_a_limit(case.id)}
    return cases_relied_on(results.applications) | of_limits


def _appraisal_in(journal: bytes) -> Optional[Appraisal]:
    try:
        last = json.loads(journal.rstrip().rpartition(b"\n")[2])
        return decode(Appraisal, last) if last["record"] == RECORD else None
    except FormatError as error:
        raise Rejected(f"its journal's appraisal cannot be read: {error}") from None


def _require_one_port(runs: list[Run]) -> None:
    if (ports := len({(run.host, run.port_name, run.peer) for run in runs})) != 1:
        raise Rejected(f"its journal is of {ports} ports, not one")
    if tuple(run.role for run in runs) != (ROLES if runs[0].peer else (None,)):
        raise Rejected("its journal is not of one run in loopback, or of one in each role")


def _require_each_case_once(runs: list[Run], profile: Profile, besides: set[str]) -> None:
    """The first run has every case. A second, as responder, has only those with a far end."""
    transport = runs[0].transport
    listed, cases = profile.cases_for(transport), cases_by_any_id(runs[0])
    if not listed:
        raise Rejected(f"profile {profile.name} is not for the transport {transport[:60]!r}")
    _reject("are missing", [name for name in listed if name not in cases])
    wanted = Counter(cases[name].id for name in listed)
    _reject("stand for several of the profile's", [name for name, n in wanted.items() if n > 1])
    for run in runs:
        others = [case.id for case in run.cases if case.id not in wanted]
        _reject("are not in the profile", [name for name in others if name not in besides])
        times = Counter(case.id for case in run.cases for _ in range(len(case.attempts) or 1))
        _reject("are duplicated", [name for name, n in times.items() if n > 1])


def _reject(fault: str, ids: list[str]) -> None:
    if ids:
        raise Rejected(f"these cases {fault}: {some_of(ids)}")
