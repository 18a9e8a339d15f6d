"""results.ktap, for kernel CI. A test is `not ok` in it exactly when it fails in junit.xml."""

from collections.abc import Iterator
from typing import Optional

from . import account
from .conclusion import ExitCode, conclude, fails_in_ci, is_red
from .model import FAILURES, Case, Outcome, Policy, Results, Run
from .text import one_line

_LINES_OF_EACH_LOG = 12
_DIRECTIVES = {Outcome.TIMEOUT: "TIMEOUT", Outcome.ERROR: "ERROR", Outcome.NOTRUN: "ERROR"}


def parts(results: Results) -> Iterator[bytes]:
    return (f"{line}\n".encode() for line in _lines(results))


def _lines(results: Results) -> Iterator[str]:
    groups: list[tuple[str, Optional[Run], list[Case]]] = [
        (run.name, run, run.cases) for run in results.runs
    ]
    groups += [(name, None, cases) for name, cases in results.cases_of_no_run().items()]
    yield from ("KTAP version 1", f"1..{len(groups) + 1}")
    for number, (name, run, cases) in enumerate(groups, start=1):
        yield from (f"  {line}" for line in _subtests(name, run, cases, results.policy))
        failed = any(fails_in_ci(case, results.policy) for case in cases)
        yield _result(failed, number, name)
    # A run can be red with no red case, such as for a port that was not tested.
    conclusion = conclude(results)
    failed = conclusion.exit_code is not ExitCode.GREEN
    yield f"# {one_line(f'{conclusion.word}: {conclusion.why}')}"
    yield _result(failed, len(groups) + 1, "conclusion")


def _subtests(name: str, run: Optional[Run], cases: list[Case], policy: Policy) -> Iterator[str]:
    yield from ("KTAP version 1", f"# Subtest: {one_line(name)}", f"1..{len(cases)}")
    for number, case in enumerate(cases, start=1):
        if is_red(case, policy) and case.outcome is not Outcome.NOTRUN:
            facts = account.as_text(account.rows(run, case, _LINES_OF_EACH_LOG))
            yield from (f"#{line}" for line in facts.splitlines())
        yield _result(fails_in_ci(case, policy), number, case.id, _remark(case, policy))


def _remark(case: Case, policy: Policy) -> str:
    if fails_in_ci(case, policy):
        directive = _DIRECTIVES.get(case.outcome, "")
    elif case.outcome in FAILURES:
        directive = "XFAIL"
    elif case.outcome is Outcome.PASS:
        return ""
    else:
        directive = "" if case.outcome is Outcome.WARN else "SKIP"
    # In brackets, since parsers would take the outcome `skip` for a directive.
    return f"{directive} ({case.outcome.value}) {account.gist_and_owner(case)}".strip()


def _result(failed: bool, number: int, name: str, remark: str = "") -> str:
    name, remark = (one_line(text).replace("#", "\\x23") for text in (name, remark))
    return f"{'not ok' if failed else 'ok'} {number} {name}" + (f" # {remark}" if remark else "")
