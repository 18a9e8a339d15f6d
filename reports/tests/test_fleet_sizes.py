"""What keeps a fleet's results within memory, and their files within a CI system's limit."""

import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from sample_results import sample, sample_without_baseline

from verbs_conform_reports import json_stream, junit
from verbs_conform_reports.case_pool import CasePool
from verbs_conform_reports.codec import decode, encode
from verbs_conform_reports.model import Attempt, Case, Outcome


def stored_case(seconds, **members):
    attempt = {"outcome": "pass", "seconds": seconds, "message": ""}
    case = {"id": "a/b", "requirement": "R", "level": "must", "outcome": "pass", "tags": ["smoke"]}
    return {**case, "seconds": seconds, "attempts": [attempt], **members}


def test_results_that_differ_in_their_time_share_the_rest():
    pool = CasePool()
    one, other = pool.decoded(stored_case(0.5)), pool.decoded(stored_case(0.25))
    assert one.tags is other.tags
    assert (other.seconds, other.attempts) == (0.25, [Attempt(Outcome.PASS, 0.25)])
    assert pool.decoded(stored_case(0.5, tags=["soak"])).tags == ["soak"]


def test_a_sharing_result_is_like_any_other():
    shared, plain = CasePool().decoded(stored_case(0.5)), decode(Case, stored_case(0.5))
    assert shared == plain == shared != replace(plain, seconds=1.0)
    assert encode(shared) == encode(plain)
    assert replace(shared, id="c/d") == replace(plain, id="c/d")


def test_changing_one_result_leaves_the_others():
    pool = CasePool()
    one, other = pool.decoded(stored_case(0.5)), pool.decoded(stored_case(0.25))
    one.outcome = Outcome.FAIL
    assert (one.outcome, other.outcome) == (Outcome.FAIL, Outcome.PASS)
    assert one.attempts == [Attempt(Outcome.PASS, 0.5)]


@pytest.mark.parametrize("read_size", [8, 9, 13, 1000])
def test_a_stream_reads_alike_wherever_its_reads_end(monkeypatch, read_size):
    monkeypatch.setattr(json_stream, "_FIRST_READ", read_size)
    whole = {"a": 123456, "runs": [{"b": "x" * 40}, [], 1.5], "empty": [], "z": None}
    stream = json_stream.JsonStream(io.StringIO(json.dumps(whole, indent=9)))
    read = {
        name: list(stream.elements()) if stream.next_is("[") else stream.value()
        for name in stream.names()
    }
    assert read == whole
    assert stream.next_is("")


def fleet_of(results, ports, copies):
    [run] = results.runs
    cases = [replace(case, id=f"{case.id}{n}") for n in range(copies) for case in run.cases]
    return replace(results, runs=[replace(run, port=n, cases=cases) for n in range(ports)])


def failures_in(documents):
    tests = (test for each in documents for test in ElementTree.fromstring(each).iter("testcase"))
    named = [(t.get("classname"), t.get("name")) for t in tests if t.find("failure") is not None]
    return [each for each in named if each[1] != "conclusion"]


def test_a_junit_file_that_is_too_large_counts_what_is_not_red():
    fleet = fleet_of(sample(), ports=3, copies=50)
    [whole] = junit.documents(fleet)
    [brief] = junit.documents(fleet, largest=len(whole) - 1)
    assert failures_in([brief]) == failures_in([whole]) != []
    assert brief.count(b"100 cases: see report.html") == 3


def test_red_cases_that_do_not_fit_go_on_in_further_files():
    fleet = fleet_of(sample_without_baseline(), ports=3, copies=50)
    parts = list(junit.documents(fleet, largest=20_000))
    assert max(map(len, parts)) <= 20_000
    assert failures_in(parts) == failures_in(junit.documents(fleet))
    assert ElementTree.fromstring(parts[0]).get("failures") != "0"
