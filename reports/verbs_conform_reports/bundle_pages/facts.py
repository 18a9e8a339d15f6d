"""What a bundle's pages say about one case."""

import shlex
from collections import Counter
from typing import Optional

from ..model import FAILURES, WORST_FIRST, Case, Outcome, Run
from ..text import one_line, printable

_CHECKED = (Outcome.FAIL, Outcome.WARN)


def is_red(case: Case) -> bool:
    excused = case.provisional or (case.is_not_the_devices and bool(case.finding))
    return case.outcome in FAILURES and (bool(case.harm) or not excused)


def labels(case: Case) -> list[str]:
    owner = [case.owner.value] if case.owner and case.is_not_the_devices else []
    return ["provisional"] * case.provisional + ["known"] * bool(case.finding) + owner


def heading(run: Optional[Run], case: Case) -> str:
    marks = "".join(f" ({label})" for label in labels(case))
    return one_line(f"{case.outcome.name} {run.name + ' ' if run else ''}{case.id}{marks}")


def gist(case: Case) -> str:
    if case.failed_checks and case.outcome in _CHECKED:
        first = case.failed_checks[0]
        return one_line(f"{first.check}: expected {first.expected}; seen {first.seen}")
    return one_line(case.message)


def rerun_words(run: Run) -> list[str]:
    return run.rerun or ["verbs-conform", "--device", run.port_name]


def rows(run: Optional[Run], case: Case) -> list[tuple[str, str]]:
    found = [
        (case.level, case.requirement),
        *(("basis", ": ".join(filter(None, (b.source or b.kind, b.gist)))) for b in case.basis),
        ("peer", run.peer or "" if run else ""),
        *(("known", ". ".join(filter(None, (f.id, f.title, f.fix)))) for f in case.finding),
        ("attempts", _rates(case)),
        ("message", "" if _message_repeats_a_check(case) else case.message),
    ]
    for check in case.failed_checks:
        found += [("check", check.check), ("expected", check.expected), ("seen", check.seen)]
        found.append(("detail", "\n".join(check.detail.splitlines())))
        found.append(("at", f"{check.file}:{check.line}" if check.file else ""))
    found += [
        ("signal", case.signal or ""),
        ("backtrace", "\n".join(case.backtrace)),
        *(("observed", f"{name} = {value}") for name, value in case.observations.items()),
        *(("notice", notice) for notice in case.notices),
        ("kernel log", "\n".join(case.kernel_log or [])),
        ("console", "\n".join(case.console_log.splitlines())),
        ("output", "\n".join(case.output.splitlines())),
        ("notice", "The output was cut short." if case.output_truncated else ""),
        ("source", f"{case.file}:{case.line}" if case.file and not case.failed_checks else ""),
    ]
    if run:
        program, *flags = rerun_words(run)
        found.append(("rerun", shlex.join([program, case.id, *flags])))
    return [(printable(label), printable(value)) for label, value in found if value]


def _rates(case: Case) -> str:
    counts, total = Counter(each.outcome for each in case.attempts), len(case.attempts)
    return ", ".join(
        f"{outcome.value} {counts[outcome]} of {total} ({100 * counts[outcome] / total:.3g}%)"
        for outcome in WORST_FIRST
        if 0 < counts[outcome] < total
    )


def _message_repeats_a_check(case: Case) -> bool:
    return case.outcome in _CHECKED and any(
        case.message.endswith(check.seen)
        and (check.expected in case.message or check.check in case.message)
        for check in case.failed_checks
    )
