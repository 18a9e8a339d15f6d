"""The two ends of a run with a peer: their names, and which was at fault."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Optional

from .model import FAILURES, PROBLEMS, RESPONDER, AtFault, Case, End, Outcome, Results, Run
from .text import counted

LABELS = {
    End.OURS: "ours",
    End.PEER: "the peer's",
    End.BOTH: "both ends'",
    End.TOGETHER: "only together",
    End.UNKNOWN: "end unknown",
}
_FAR_END = re.compile(r"\b[Tt]he peer\b")
_NEAR_END = re.compile(r"^here\b")


def end_in_words(run: Run, end: End) -> str:
    ours, peer = run.tested_end, run.peer
    return {
        End.OURS: f"ours, {ours}",
        End.PEER: f"the peer's, {peer}",
        End.BOTH: f"both {ours} and {peer}",
        End.TOGETHER: f"only together: {ours} and {peer} do not interoperate",
        End.UNKNOWN: "cannot be told",
    }[end]


def end_lines(results: Results) -> list[str]:
    """How many failures and warnings are each end's, over both roles."""
    counts: dict[tuple[int, str], Counter[str]] = {}
    for run in results.runs:
        for case in run.cases:
            if case.at_fault and case.outcome in PROBLEMS:
                key = list(End).index(case.at_fault.end), end_in_words(run, case.at_fault.end)
                noun = "failure" if case.outcome in FAILURES else "warning"
                counts.setdefault(key, Counter())[noun] += 1
    return [
        f"{words}: {', '.join(counted(n, noun) for noun, n in sorted(count.items()))}"
        for (_, words), count in sorted(counts.items())
    ]


def end_rows(run: Optional[Run], case: Case) -> Iterator[tuple[str, str]]:
    if at_fault := case.at_fault:
        words = end_in_words(run, at_fault.end) if run else LABELS[at_fault.end]
        yield "at fault", "\n".join([f"{words}. {at_fault.why}.", *_reruns(run, case, at_fault)])


def _reruns(run: Optional[Run], case: Case, at_fault: AtFault) -> Iterator[str]:
    ours, peer = (run.tested_end, run.peer) if run else ("the tested port", "its peer")
    checks = {each.check for each in case.failed_checks}
    for place, rerun in (
        (f"{ours} alone", at_fault.ours),
        (f"{peer} alone", at_fault.peer),
        ("together again", at_fault.together),
    ):
        if rerun:
            line = f"{place}: {rerun.outcome.value}"
            line += f", known: {', '.join(rerun.findings)}" if rerun.findings else ""
            if rerun.outcome is not Outcome.PASS and checks.isdisjoint(rerun.checks):
                line += f" ({rerun.message})" if rerun.message else ""
            yield line


def with_named_ends(results: Results) -> Results:
    """The results for people to read. The stored values stay as baselines know them."""
    runs = [
        replace(run, cases=[named_ends(run, case) for case in run.cases]) if run.peer else run
        for run in results.runs
    ]
    return replace(results, runs=runs)


def named_ends(run: Run, case: Case) -> Case:
    """Names the devices that a check calls "here" and "the peer", which depend on the role."""
    if not (run.peer and case.failed_checks):
        return case
    near, far = (run.tested_end, run.peer)[:: -1 if run.role == RESPONDER else 1]

    def named(text: str) -> str:
        return _NEAR_END.sub(lambda _: f"at {near}", _FAR_END.sub(lambda _: far, text))

    checks = [
        replace(
            each, expected=named(each.expected), seen=named(each.seen), detail=named(each.detail)
        )
        for each in case.failed_checks
    ]
    message = case.message
    for before, after in zip(case.failed_checks[:1], checks):  # It may quote the first check.
        message = message.replace(before.seen, after.seen).replace(before.expected, after.expected)
    return replace(case, failed_checks=checks, message=message)
