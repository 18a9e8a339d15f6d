"""junit.xml, report.html and the summary."""

import io
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st
from rich.console import Console
from sample_results import rendered, sample, sample_without_baseline

from verbs_conform_reports import junit, page
from verbs_conform_reports.model import FailedCheck, Outcome
from verbs_conform_reports.summary import print_summary


def junit_tree(results):
    return ElementTree.fromstring(rendered(junit, results))


def junit_kinds(results):
    tests = junit_tree(results).iter("testcase")
    return [[child.tag for child in test if child.tag != "system-out"] for test in tests]


def summary(results):
    console = Console(file=io.StringIO(), width=200, markup=False)
    print_summary(results, Path("out"), console)
    return console.file.getvalue()


class Page(HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(page.render(results).decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_junit_has_a_suite_for_each_port_with_its_environment():
    results = sample_without_baseline()
    results.runs.append(replace(results.runs[0], device="siw0", transport="iwarp"))
    tree = junit_tree(results)
    assert [suite.get("name") for suite in tree] == ["rxe0:1 (roce)", "siw0:1 (iwarp)"]
    assert [(each.get("tests"), each.get("failures")) for each in (tree, tree[0])] == [
        ("8", "4"),
        ("4", "2"),
    ]
    assert tree.find(".//property[@name='kernel']").get("value") == "6.12.1-amd64"
    assert tree[1].find("testcase").get("classname") == "siw0:1.iwarp"


def test_a_junit_failure_has_a_message_and_a_body():
    failure = junit_tree(sample_without_baseline()).find(".//failure")
    assert "expected is accepted; seen EINVAL" in failure.get("message")
    assert "The requirement of verbs/qp/create[rc]" in failure.text
    assert "rerun" in failure.text


def test_junit_fails_exactly_what_is_red_or_did_not_run():
    assert junit_kinds(sample()) == [["skipped"], ["failure"], [], []]
    results = sample_without_baseline()
    outcomes = (Outcome.WARN, Outcome.ERROR, Outcome.UNSUPPORTED, Outcome.NOTRUN)
    for case, outcome in zip(results.runs[0].cases, outcomes):
        case.outcome = outcome
    assert junit_kinds(results) == [[], ["error"], ["skipped"], ["error"]]


def test_the_page_gives_the_verdict_findings_and_every_case():
    text = Page(sample()).text
    for part in ("1 difference from the baseline", "off by one", "SIGSEGV", "verbs/cq/poll"):
        assert part in text


def with_text_everywhere(text):
    results = sample_without_baseline()
    run = results.runs[0]
    run.device = run.host = run.environment["provider"] = text
    run.environment["variables"] = {text: text}
    case = run.cases[0]
    case.id = case.message = case.output = case.console_log = text
    case.kernel_log = case.notices = [text]
    case.observations = {text: text}
    case.failed_checks = [FailedCheck(text, text, text, text, text)]
    return results


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(blacklist_categories=())))
@example("]]></failure><script>alert(1)</script>&x; \x00\x1b[2J\udc80\uffff[/red]")
def test_whatever_a_case_printed_stays_text(text):
    results = with_text_everywhere(text)
    assert junit_kinds(results) == [["failure"], ["failure"], [], []]
    assert Page(results).tags <= Page(with_text_everywhere("plain")).tags
    assert b"\x1b" not in summary(results).encode()


def test_the_summary_tells_a_failure_once_for_all_parameters_that_share_it():
    results = sample_without_baseline()
    first = results.runs[0].cases[0]
    results.runs[0].cases = [
        first,
        replace(first, id="verbs/qp/create[uc]"),
        replace(first, id="verbs/qp/create[ud]", failed_checks=[FailedCheck("post", seen="EIO")]),
    ]
    text = summary(results)
    assert [line for line in text.splitlines() if line.startswith(("FAIL ", "  same"))] == [
        "FAIL rxe0:1 verbs/qp/create[rc]",
        "  same for    [uc]",
        "FAIL rxe0:1 verbs/qp/create[ud]",
    ]
    assert "3 cases failed" in text


def test_the_summary_leaves_out_a_message_that_only_repeats_a_check():
    results = sample_without_baseline()
    assert "a check failed" in summary(results)
    results.runs[0].cases[0].message = "expected is accepted, seen EINVAL"
    assert summary(results).count("EINVAL") == 1


def test_the_summary_shortens_floods_and_the_page_keeps_them():
    results = sample_without_baseline()
    case = results.runs[0].cases[0]
    case.output = "".join(f"line {number}\n" for number in range(1000))
    case.notices = [f"notice {number}" for number in range(1000)]
    assert len(summary(results).splitlines()) < 120
    assert "line 999" in Page(results).text
    assert "notice 999" in Page(results).text
