"""Turns what an agent replied, or its silence, into a case's result."""

import base64
from dataclasses import dataclass
from typing import Optional

from verbs_conform_reports.codec import FormatError, decode
from verbs_conform_reports.model import TEARDOWN_ID, Case, FailedCheck, Harm, Outcome, Owner

from ..agent.client import AgentLost, AgentSilent, Reply
from ..backends.base import Backend
from ..catalogue.suite import Entry, level_on
from ..findings import shipped
from ..findings.symptoms import KERNEL_CHECKS, KERNEL_LOG_CHECK, TAINT_CHECK
from ..inventory.ports import PortUnderTest
from ..support.taints import WARNING_TAINT, new_taints
from ..tracing.events import split_console
from .jobs import Job
from .kernel_log import KernelReport, find_reports, names_the_device

_CONSOLE_CHARACTERS = 64 << 10

TEARDOWN = Entry(
    id=TEARDOWN_ID,
    binary="",
    requirement="Deleting the devices and unloading their drivers works, with no kernel warning",
    level="must",
    basis=[],
    needs=[],
    tags=[],
    file="",
    line=0,
    former_ids=[],
    deadline=60.0,
    far_end=False,
)


@dataclass
class Lack:
    """Says that the first needs of an unsupported case are enough to make any case unsupported."""

    needs: int
    of_scenario: bool


@dataclass
class Result:
    case: Case
    spoiled: bool = False
    """The machine is unfit for further cases."""

    withdrawn: bool = False
    """The case says nothing about this run, so the results leave it out."""

    lack: Optional[Lack] = None

    pcap: bytes = b""
    keep_pcap: bool = False
    """Even if the case passed."""

    trace: str = ""
    """With --trace: the records, as JSON lines."""

    for_the_teardown: Optional[Case] = None
    """The kernel's reports that came during the case, but are known to belong to no case."""


def bare_result(entry: Entry, outcome: Outcome, message: str = "") -> Result:
    return Result(decode(Case, dict(entry, outcome=outcome.value, message=message)))


def runners_result(job: Job, outcome: Outcome, message: str) -> Result:
    """A result that the harness did not give, at the level that it would have given."""
    result = bare_result(job.entry, outcome, message)
    result.case.level = level_on(job.entry, job.port.port.transport)
    return result


def judge_reply(entry: Entry, reply: Reply, port: Optional[PortUnderTest] = None) -> Result:
    """`port` is given on a user's host, where the kernel also does unrelated work."""
    level = reply.get("level") or entry["level"]
    case = decode(Case, {**entry, **reply, "id": entry["id"], "level": level})
    if dropped := reply.get("records_dropped"):
        case.notices.append(f"{dropped} of its records were malformed, or past the agent's limits")
    reports = find_reports(case.kernel_log or [])
    taints = new_taints(reply.get("taint_before"), reply.get("taint_after"))
    grave_taints = [each for each in taints if each != WARNING_TAINT]
    if port:
        explained = bool(reports)
        reports = _reports_that_count(case, reports, port)
        # A warning from unrelated code explains a new W, but nothing excuses the other taints.
        taints = grave_taints if explained else taints
        spoiled = any(each.damages_the_kernel for each in reports)
    else:
        spoiled = reply.get("reset_failed") or any(r.may_silence_later_ones for r in reports)
    by_chance = [] if port or entry is TEARDOWN else _known_to_come_by_chance(reports)
    for report in reports:
        if report in by_chance:
            case.notices.append(f"the kernel reported {report.name}, which fails {TEARDOWN_ID}")
        else:
            _blame(case, _log_check(report), Harm.KERNEL_REPORT)
    for taint in [] if reports else taints:
        _blame(case, FailedCheck(TAINT_CHECK, "no new taint", taint), Harm.TAINT)
    if reply.get("trace_truncated"):
        case.notices.append("its trace was too long, so the end is missing")
    trace = reply.get("trace", "")
    result = Result(case, bool(spoiled or grave_taints), pcap=_pcap_in(reply), trace=trace)
    if lack := reply.get("lack"):
        result.lack = decode(Lack, lack)
    if log := [line for report in by_chance for line in report.lines]:
        result.for_the_teardown = judge_teardown({"status": 0, "kernel_log": log}).case
    return result


def _known_to_come_by_chance(reports: list[KernelReport]) -> list[KernelReport]:
    known = shipped().listed_for_teardown([each.name for each in reports]) if reports else set()
    return [each for each in reports if each.name in known]


def _pcap_in(reply: Reply) -> bytes:
    try:
        return base64.b64decode(reply.get("pcap", "") + "==")  # The agent sends no padding.
    except (TypeError, ValueError):
        raise FormatError("pcap is not base 64") from None


def _reports_that_count(
    case: Case, reports: list[KernelReport], port: PortUnderTest
) -> list[KernelReport]:
    """The reports to blame on the case. Also drops unrelated lines from the case's kernel log."""
    counted = [each for each in reports if each.damages_the_kernel or each.concerns(port)]
    for report in reports:
        if not report.concerns(port):
            case.notices.append(f"the kernel reported {report.name}, with no RDMA frame")
    if counted and case.outcome is Outcome.PASS and not any(r.concerns(port) for r in counted):
        case.owner = Owner.KERNEL
    if case.kernel_log:
        own = [line for line in case.kernel_log if names_the_device(line, port)]
        case.kernel_log = [line for each in counted for line in each.lines] or own
    return counted


def judge_teardown(reply: Reply) -> Result:
    case = judge_reply(TEARDOWN, {**reply, "outcome": "pass"}).case
    if reply["status"] is None:
        case.outcome, case.message = Outcome.TIMEOUT, "The teardown passed its deadline"
    elif reply["status"] != 0:
        _blame(case, FailedCheck("teardown", "exit status 0", f"exit status {reply['status']}"))
    return Result(case)


def judge_loss(entry: Entry, loss: AgentLost, console: str, backend: Backend) -> Result:
    machine = "guest" if backend.disposable else "agent"
    if backend.host:
        # A host that panics closes no connection, so from here it only falls silent.
        outcome, what = Outcome.CRASH, "The host went down"
    elif isinstance(loss, AgentSilent):
        outcome, what = Outcome.TIMEOUT, f"The {machine} froze"
    else:
        outcome, what = Outcome.CRASH, f"The {machine} died"
    case = bare_result(entry, outcome, f"{what}: {loss}").case
    case.harm = Harm.HOST_LOST
    trace, console = split_console(console)
    case.console_log = console[-_CONSOLE_CHARACTERS:]
    for report in find_reports([console]) if backend.disposable else []:
        _blame(case, _log_check(report), Harm.KERNEL_REPORT)
    return Result(case, spoiled=backend.disposable, trace=trace)


def kernel_checks(case: Case) -> list[FailedCheck]:
    return [each for each in case.failed_checks if each.check in KERNEL_CHECKS]


def _log_check(report: KernelReport) -> FailedCheck:
    return FailedCheck(KERNEL_LOG_CHECK, "no report of a fault", report.name, report.lines[0])


def _blame(case: Case, check: FailedCheck, harm: Optional[Harm] = None) -> None:
    case.harm = case.harm or harm
    if any((each.check, each.seen) == (check.check, check.seen) for each in case.failed_checks):
        return
    case.failed_checks.append(check)
    if case.outcome not in (Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT):
        before = f" (the case itself gave {case.outcome.value}: {case.message})"
        case.message = f"{check.check}: {check.seen}{before if case.message else ''}"
        case.outcome = Outcome.FAIL
