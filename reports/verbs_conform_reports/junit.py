"""junit.xml. A test fails in it exactly when it is red or did not run, as in the exit code."""

import json
from collections.abc import Iterator
from typing import Any, Optional

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from . import account
from .conclusion import is_red
from .model import FAILURES, Case, Outcome, Policy, Results, Run
from .text import one_line


def render(results: Results) -> bytes:
    document = JUnitXml("verbs-conform")
    for run in results.runs:
        mark = f", interposed: {run.interposed}" if run.interposed else ""
        suite = _suite(f"{run.name} ({run.transport}{mark})", results, run, run.cases)
        document.append(suite)
    for name, cases in results.cases_of_no_run().items():
        document.append(_suite(name, results, None, cases))
    document.update_statistics()
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + bytes(document.tostring()) + b"\n"


def _suite(name: str, results: Results, run: Optional[Run], cases: list[Case]) -> Any:
    suite = TestSuite(one_line(name))
    if results.started:
        suite.timestamp = one_line(results.started)
    if run:
        suite.hostname = one_line(run.host)
        for key, value in _properties(results, run):
            text = value if isinstance(value, str) else json.dumps(value)
            suite.add_property(one_line(key), one_line(text))
    # add_testcase would count the whole suite again for each case.
    suite.extend([_test(run, case, results.policy) for case in cases])
    return suite


def _properties(results: Results, run: Run) -> Iterator[tuple[str, object]]:
    yield from {"device": run.device, "port": run.port, "transport": run.transport}.items()
    yield from {"peer": run.peer, "role": run.role}.items() if run.peer else ()
    yield from ((f"suite.{key}", value) for key, value in vars(results.suite).items())
    for key, value in run.environment.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", each) for inner, each in value.items())
        else:
            yield key, value


def _test(run: Optional[Run], case: Case, policy: Policy) -> Any:
    classname = f"{run.name}.{run.transport}" if run else case.id.partition("/")[0]
    test = TestCase(one_line(case.id), one_line(classname), case.seconds)
    kind = _result_kind(case, policy)
    if kind:
        prefix = " ".join([*account.labels(case), case.outcome.value])
        gist = account.gist(case)
        result = kind(f"{prefix}: {gist}" if gist else prefix, case.outcome.value)
        if kind is not Skipped or case.outcome in FAILURES:
            result.text = account.as_text(account.rows(run, case))
        test.append(result)
    elif case.outcome is Outcome.WARN or case.observations or case.notices or case.provisional:
        facts = account.as_text(account.rows(run, case))
        test.system_out = f"{account.heading(run, case)}\n{facts}"
    return test


def _result_kind(case: Case, policy: Policy) -> Any:
    if case.outcome is Outcome.NOTRUN:
        return Error
    if is_red(case, policy):
        return Error if case.outcome is Outcome.ERROR else Failure
    return None if case.outcome in (Outcome.PASS, Outcome.WARN) else Skipped
