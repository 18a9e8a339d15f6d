"""The account of one case in words, shared by the terminal, JUnit and HTML."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Optional

from . import ends
from .model import RESPONDER, WORST_FIRST, Case, Harm, MatchedFinding, Outcome, Run, Verdict
from .text import clipped, one_line, printable

TAGS_ON_REQUEST = ("disruptive", "soak")
Row = tuple[str, str]
_DETAIL_LINES = 32  # Enough for a packet, field by field.

_VERDICT_LABELS = {
    Verdict.KNOWN: "known",
    Verdict.NEW: "new",
    Verdict.NEW_FAILURE: "new",
    Verdict.CHANGED: "changed",
    Verdict.FIXED: "fixed",
    Verdict.MISSING: "missing",
}
_HARMS = {
    Harm.KERNEL_REPORT: "the kernel reported a fault",
    Harm.TAINT: "the kernel was tainted by a fault",
    Harm.HOST_LOST: "the host was lost",
}


def labels(case: Case) -> list[str]:
    found = [tag for tag in ("provisional", "private") if tag in case.tags]
    if case.gate and case.gate.verdict in _VERDICT_LABELS:
        found.append(_VERDICT_LABELS[case.gate.verdict])
    elif case.finding:
        found.append("known")
    if case.owner and case.is_not_the_devices:
        found.append(case.owner.value)
    if case.at_fault:
        found.append(ends.LABELS[case.at_fault.end])
    return found


def known_as(finding: MatchedFinding) -> str:
    return f"known: {finding.id}" + (f", {finding.fix}" if finding.fix else "")


def attribution(case: Case) -> str:
    """The owner and the findings, for a format that has one line for a case."""
    owner = [f"owner: {case.owner.value}"] if case.owner else []
    owner += [f"at fault: {ends.LABELS[case.at_fault.end]}"] if case.at_fault else []
    return one_line("; ".join([*owner, *map(known_as, case.finding)]))


def gist_and_owner(case: Case) -> str:
    whose = attribution(case)
    return " ".join(filter(None, (gist(case), f"[{whose}]" if whose else "")))


def heading(run: Optional[Run], case: Case) -> str:
    marks = "".join(f" ({label})" for label in labels(case))
    return one_line(f"{case.outcome.name} {run.name + ' ' if run else ''}{case.id}{marks}")


def gist(case: Case) -> str:
    """The one line that best says what happened."""
    if case.failed_checks and case.outcome in (Outcome.FAIL, Outcome.WARN):
        first = case.failed_checks[0]
        return one_line(f"{first.check}: expected {first.expected}; seen {first.seen}")
    return one_line(case.message or "; ".join(case.gate.differences if case.gate else []))


def rates(case: Case) -> str:
    """How often each outcome came, if the attempts differ."""
    counts, total = Counter(each.outcome for each in case.attempts), len(case.attempts)
    return ", ".join(
        f"{outcome.value} {counts[outcome]} of {total} ({100 * counts[outcome] / total:.3g}%)"
        for outcome in WORST_FIRST
        if 0 < counts[outcome] < total
    )


def rerun_command(run: Run, case: Case) -> str:
    program, *flags = rerun_words(run)
    return shlex.join([program, case.id, *flags, *request_flags(case.tags)])


def rerun_words(run: Run) -> list[str]:
    return run.rerun or ["verbs-conform", "--device", run.port_name]


def request_flags(tags: Collection[str]) -> list[str]:
    """The flags without which a case with these tags does not run."""
    return [word for tag in TAGS_ON_REQUEST if tag in tags for word in ("--tag", tag)]


def rows(run: Optional[Run], case: Case, limit: Optional[int] = None) -> list[Row]:
    """Labelled facts. `limit` caps the failed checks, and the lines of each log."""
    found = [
        (case.level, case.requirement),
        *(("basis", ": ".join(filter(None, (b.source or b.kind, b.gist)))) for b in case.basis),
        *(_peer_rows(run) if run and run.peer else ()),
        *ends.end_rows(run, case),
        ("effect", " and ".join(each.words for each in case.effects)),
        ("owner", case.owner.value if case.owner else ""),
        *(("finding", f"{known_as(each)}\n{each.title}".strip()) for each in case.finding),
        ("harm", _HARMS[case.harm] if case.harm else ""),
        *_baseline_rows(case),
        ("attempts", rates(case)),
        ("message", "" if _repeats_a_check(case) else case.message),
        *_check_rows(case, limit),
        ("capture", f"{case.capture}, in the results folder" if case.capture else ""),
        ("signal", case.signal or ""),
        ("backtrace", _shortened(case.backtrace, limit)),
        *(("observed", f"{name} = {value}") for name, value in case.observations.items()),
        *(("notice", notice) for notice in case.notices[:limit]),
        ("kernel log", _shortened(case.kernel_log or [], limit)),
        ("console", _shortened(case.console_log.splitlines(), limit)),
        ("output", _shortened(case.output.splitlines(), limit)),
        ("notice", "The output was cut short." if case.output_truncated else ""),
        ("source", f"{case.file}:{case.line}" if case.file and not case.failed_checks else ""),
        ("rerun", rerun_command(run, case) if run else ""),
    ]
    return [(printable(label), printable(value)) for label, value in found if value]


def as_text(facts: list[Row]) -> str:
    continued = "\n" + " " * 14
    return "\n".join(f"  {label:<11} " + value.replace("\n", continued) for label, value in facts)


def _repeats_a_check(case: Case) -> bool:
    return case.outcome in (Outcome.FAIL, Outcome.WARN) and any(
        case.message.endswith(check.seen)
        and (check.expected in case.message or check.check in case.message)
        for check in case.failed_checks
    )


def _peer_rows(run: Run) -> list[Row]:
    """Rows that say which port is which, since a case's code calls the responder `peer`."""
    if run.role != RESPONDER:
        return [("peer", str(run.peer))]
    return [
        ("requester", str(run.peer)),
        ("responder", f"{run.tested_end}, the port under test, which is `peer` in the case's code"),
    ]


def _baseline_rows(case: Case) -> Iterator[Row]:
    if case.gate:
        yield from (("baseline", difference) for difference in case.gate.differences)
        matched = {finding.id for finding in case.finding}
        yield "listed as", ", ".join(name for name in case.gate.findings if name not in matched)
        yield "reason", case.gate.reason


def _check_rows(case: Case, limit: Optional[int]) -> Iterator[Row]:
    shown = case.failed_checks[:limit]
    for check in shown:
        yield "check", check.check
        yield "expected", check.expected
        yield "seen", check.seen
        yield "detail", _shortened(check.detail.splitlines(), limit and max(limit, _DETAIL_LINES))
        yield "at", f"{check.file}:{check.line}" if check.file else ""
    if hidden := len(case.failed_checks) - len(shown):
        yield "check", f"... and {hidden} more in the reports"


def _shortened(lines: list[str], limit: Optional[int]) -> str:
    if limit is None:
        return "\n".join(lines)
    kept = [clipped(line) for line in lines[:limit]]
    if len(lines) > limit:
        kept.append(f"... and {len(lines) - limit} more lines in the reports")
    return "\n".join(kept)
