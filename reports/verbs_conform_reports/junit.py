"""junit.xml. It holds a failure or an error exactly when the exit code is not 0."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Callable, Optional

# Not junitparser, whose bytes depend on whether lxml happens to be installed.
from xml.etree.ElementTree import Element, SubElement, tostring

from . import account
from .conclusion import Conclusion, ExitCode, conclude, every_case, fails_in_ci, is_red
from .model import FAILURES, Case, Outcome, Policy, Results, Run
from .text import counted, one_line

LARGEST_FILE = 25_000_000  # GitLab takes 30 MB.
_BYTES_AROUND_THE_SUITES = 200
_Tests = Callable[[Optional[Run], list[Case], Policy], Iterator[Element]]
_COUNTERS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def documents(results: Results, largest: int = LARGEST_FILE) -> Iterator[bytes]:
    """One document with every case. If that would be too large, only the red cases are listed,
    in as many documents as they need."""
    whole = _packed(_suites(results, _listed), largest)
    first = next(whole)
    if next(whole, None) is None:
        yield first
    else:
        yield from _packed(_suites(results, _counted), largest)


def _suites(results: Results, tests: _Tests) -> Iterator[Element]:
    conclusion = conclude(results)
    crashed = any(port.crashed for port in results.untested_ports)
    a_case_is_red = any(fails_in_ci(case, results.policy) for _, case in every_case(results))
    # First, so that junit.xml is red even if the red cases are in a further file.
    split = tests is _counted
    if conclusion.exit_code is not ExitCode.GREEN and (split or crashed or not a_case_is_red):
        yield _conclusion_suite(conclusion, results)
    for run in results.runs:
        mark = f", interposed: {run.interposed}" if run.interposed else ""
        mark += ", model" * run.is_model
        suite = _suite(f"{run.name} ({run.transport}{mark})", results, run)
        suite.extend(list(tests(run, run.cases, results.policy)))
        yield suite
    for name, cases in results.cases_of_no_run().items():
        suite = _suite(name, results, None)
        suite.extend(list(tests(None, cases, results.policy)))
        yield suite


def _packed(suites: Iterable[Element], largest: int) -> Iterator[bytes]:
    document, size = Element("testsuites", name="verbs-conform"), _BYTES_AROUND_THE_SUITES
    for suite, its_size in (
        part for each in suites for part in _cut(each, largest - _BYTES_AROUND_THE_SUITES)
    ):
        if len(document) and size + its_size > largest:
            yield _finished(document)
            document, size = Element("testsuites", document.attrib), _BYTES_AROUND_THE_SUITES
        document.append(suite)
        size += its_size
    yield _finished(document)


def _cut(suite: Element, largest: int) -> Iterator[tuple[Element, int]]:
    """The suite, or its halves where it is too large, each with its size."""
    _add_totals(suite)
    size = len(tostring(suite, encoding="utf-8"))
    if size <= largest or len(suite) == 1:
        yield suite, size
        return
    for children in (suite[: len(suite) // 2], suite[len(suite) // 2 :]):
        half = Element(suite.tag, suite.attrib)
        half.extend(children)
        yield from _cut(half, largest)


def _finished(document: Element) -> bytes:
    _add_totals(document)
    text = tostring(document, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _suite(name: str, results: Results, run: Optional[Run]) -> Element:
    suite = Element("testsuite", name=one_line(name))
    if results.started:
        suite.set("timestamp", one_line(results.started))
    if run:
        suite.set("hostname", one_line(run.host))
        properties = SubElement(suite, "properties")
        for key, value in _properties(results, run):
            text = value if isinstance(value, str) else json.dumps(value)
            SubElement(properties, "property", name=one_line(key), value=one_line(text))
    return suite


def _listed(run: Optional[Run], cases: list[Case], policy: Policy) -> Iterator[Element]:
    return (_test(run, case, policy) for case in cases)


def _counted(run: Optional[Run], cases: list[Case], policy: Policy) -> Iterator[Element]:
    """Each red case, and one test for all the other cases of each outcome."""
    others: dict[Outcome, list[Case]] = {}
    for case in cases:
        if is_red(case, policy):
            yield _test(run, case, policy)
        else:
            others.setdefault(case.outcome, []).append(case)
    for outcome, alike in others.items():
        seconds = round(math.fsum(case.seconds for case in alike), 3)
        test = _test_named(f"cases with the outcome {outcome.value}", run, alike[0], seconds)
        count = f"{counted(len(alike), 'case')}: see report.html"
        if kind := _result_kind(alike[0], policy):
            SubElement(test, kind, message=count, type=outcome.value)
        else:
            SubElement(test, "system-out").text = count
        yield test


def _conclusion_suite(conclusion: Conclusion, results: Results) -> Element:
    """For a run that is red for another cause than its cases, such as a lost host."""
    suite = Element("testsuite", name="conclusion")
    test = SubElement(suite, "testcase", name="conclusion", classname="verbs-conform", time="0")
    kind = "failure" if conclusion.exit_code is ExitCode.RED else "error"
    message = one_line(f"{conclusion.word}: {conclusion.why}")
    result = SubElement(test, kind, message=message, type=conclusion.exit_code.name.lower())
    result.text = "\n".join(map(one_line, [*map(str, results.missed_ports), *results.notices]))
    return suite


def _add_totals(element: Element) -> None:
    tests = list(element.iter("testcase"))
    element.set("tests", str(len(tests)))
    for attribute, tag in _COUNTERS.items():
        element.set(attribute, str(len(list(element.iter(tag)))))
    # fsum, since what sum() gives for floats depends on the version of Python.
    element.set("time", str(round(math.fsum(float(test.attrib["time"]) for test in tests), 3)))


def _properties(results: Results, run: Run) -> Iterator[tuple[str, object]]:
    yield from {"device": run.device, "port": run.port, "transport": run.transport}.items()
    yield from {"peer": run.peer, "role": run.role}.items() if run.peer else ()
    yield from ((f"suite.{key}", value) for key, value in vars(results.suite).items())
    for key, value in run.environment.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", each) for inner, each in value.items())
        else:
            yield key, value


def _test_named(name: str, run: Optional[Run], case: Case, seconds: float) -> Element:
    classname = f"{run.name}.{run.transport}" if run else case.id.partition("/")[0]
    return Element(
        "testcase", name=one_line(name), classname=one_line(classname), time=str(seconds)
    )


def _test(run: Optional[Run], case: Case, policy: Policy) -> Element:
    test = _test_named(case.id, run, case, case.seconds)
    if kind := _result_kind(case, policy):
        prefix = " ".join([*account.labels(case), case.outcome.value])
        gist = account.gist_and_owner(case)
        message = f"{prefix}: {gist}" if gist else prefix
        result = SubElement(test, kind, message=message, type=case.outcome.value)
        if kind != "skipped" or case.outcome in FAILURES:
            result.text = account.as_text(account.rows(run, case))
    elif case.outcome is Outcome.WARN or case.observations or case.notices or case.provisional:
        facts = account.as_text(account.rows(run, case))
        SubElement(test, "system-out").text = f"{account.heading(run, case)}\n{facts}"
    return test


def _result_kind(case: Case, policy: Policy) -> str:
    if fails_in_ci(case, policy):
        return "error" if case.outcome in (Outcome.ERROR, Outcome.NOTRUN) else "failure"
    return "" if case.outcome in (Outcome.PASS, Outcome.WARN) else "skipped"
