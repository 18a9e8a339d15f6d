"""Makes one result of a case whose ends were on two ports.

A process or host that dies at the peer is not a crash of the device under test.
"""

from typing import Union

from verbs_conform_reports.model import AT_THE_PEER, RESPONDER, AtFault, End, Outcome

from ..agent.client import Reply
from .jobs import Job
from .judge import Result, judge_reply, kernel_checks

_HEALTH = ("kernel_log", "taint_before", "taint_after")


Answer = Union[Reply, Result]
"""An agent's reply, or the result of losing that agent."""


def judge_two_ports(job: Job, result: Result, near: Reply) -> None:
    """Attributes a result to the tested end or the peer. `near` is from the end that ran it."""
    case, responding = result.case, job.port.role == RESPONDER
    peers_end = "near" if responding else "far"
    if near["outcome"] == "crash" and near.get("failed_end") == peers_end:
        case.outcome, case.message = Outcome.ERROR, f"The peer crashed: {case.message}"
    if case.outcome in (Outcome.UNSUPPORTED, Outcome.SKIP):
        if near.get("lacking_end") == peers_end:
            case.message = AT_THE_PEER + case.message
    elif responding and near.get("far_end") == "idle" and near["outcome"] != "error":
        result.withdrawn = True
        case.outcome, case.message = Outcome.UNSUPPORTED, "The case never uses its far end"
    elif near.get("far_end") == "idle" and case.outcome in (Outcome.FAIL, Outcome.WARN):
        case.at_fault = AtFault(End.OURS, "The case never used its far end")


def judge_pair(job: Job, near: Answer, far: Answer, disposable: bool) -> Result:
    if isinstance(near, dict) and near.get("far_end") == "vanished" and isinstance(far, Result):
        far = {}  # The case cut that host's power on purpose.
    tested, peer = (far, near) if job.port.role == RESPONDER else (near, far)
    if isinstance(tested, Result):
        return tested
    if isinstance(peer, Result):
        lost = peer.case
        lost.outcome, lost.harm, lost.peer_harm = Outcome.ERROR, None, lost.harm
        lost.message = f"The peer was lost. {lost.message}"
        return peer
    assert isinstance(near, dict) and isinstance(far, dict)

    reply = {**_joined(near, far), **{key: tested.get(key) for key in _HEALTH}}
    result = judge_reply(job.entry, reply, None if disposable else job.port)
    judge_two_ports(job, result, reply)
    peers = judge_reply(
        job.entry, {**peer, "outcome": "pass"}, None if disposable else job.port.peer
    )
    for check in kernel_checks(peers.case):
        result.case.notices.append(f"the peer's kernel reported {check.seen}")
    result.case.peer_harm = peers.case.harm
    result.spoiled |= peers.spoiled
    return result


def _joined(near: Reply, far: Reply) -> Reply:
    """The near end's reply, with what only the far end can say of a crash or hang there."""
    reply = dict(near)
    reply["trace"] = near.get("trace", "") + far.get("trace", "")
    if far.get("output"):
        reply["output"] = f"{near.get('output', '')}[the far end]\n{far['output']}"
    if near["outcome"] == "crash" and near.get("failed_end") == "far":
        reply.update(signal=far.get("signal"), backtrace=far.get("backtrace", []))
        reply["message"] += f": {far.get('signal') or far.get('message')}"
        if far.get("outcome") == "error":  # It never started.
            reply["outcome"] = "error"
    elif near["outcome"] == "timeout" and far.get("backtrace"):
        reply["backtrace"] = [*near.get("backtrace", []), "[the far end]", *far["backtrace"]]
    return reply
