"""Gives a result to wire cases that cannot run on a port, without starting them."""

from typing import Optional

from verbs_conform_reports.model import TRANSPORT_NAMES, Outcome

from .jobs import Job
from .judge import Result, runners_result

_HOW_TO_ASK = "wire cases run only when asked: pass --scripted-peer INTERFACE|IP"


def settled_wire_case(job: Job, requested: bool) -> Optional[Result]:
    """`requested` says that a scripted peer is available: in the lab, or by --scripted-peer."""
    needs = job.entry["needs"]
    if "scripted_peer" not in needs:
        return None
    if others := [n for n in needs if n in TRANSPORT_NAMES and n != job.port.port.transport]:
        why = f"the case applies only to {TRANSPORT_NAMES[others[0]]}"
        result = runners_result(job, Outcome.UNSUPPORTED, why)
    elif not requested:
        result = runners_result(job, Outcome.SKIP, _HOW_TO_ASK)
    else:
        return None
    result.case.not_requested = not requested
    return result
