"""Gives a result to cases that need what a port is known to lack, without starting them."""

from typing import Optional

from verbs_conform_reports.model import Outcome

from .jobs import Job
from .judge import Result, runners_result

_ANY_SCENARIO = ""


class Lacks:
    """A case stops at its first unmet need, so the key is all of its needs up to that one."""

    def __init__(self) -> None:
        self._messages: dict[tuple[int, str, tuple[str, ...]], str] = {}

    def note(self, job: Job, result: Result) -> None:
        # With a peer, the result must also say which end lacks it.
        if (
            (lack := result.lack)
            and result.case.outcome is Outcome.UNSUPPORTED
            and not job.port.peer
        ):
            scenario = job.entry["binary"] if lack.of_scenario else _ANY_SCENARIO
            needs = tuple(job.entry["needs"][: lack.needs])
            self._messages[job.run, scenario, needs] = result.case.message

    def settled(self, job: Job) -> Optional[Result]:
        entry = job.entry
        for count in range(1, len(entry["needs"]) + 1):
            for scenario in (entry["binary"], _ANY_SCENARIO):
                if why := self._messages.get((job.run, scenario, tuple(entry["needs"][:count]))):
                    return runners_result(job, Outcome.UNSUPPORTED, why)
        return None
