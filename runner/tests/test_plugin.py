"""pytest as the driver of a run."""

from xml.etree import ElementTree

import pytest
from bench import ACCEPT, POLL, RC, UD, failure

PLUGIN = """
import pytest

def note(*words):
    with open("hooks.txt", "a") as file:
        print(*words, file=file)

def pytest_runtest_setup(item):
    has_run = item.entry["id"] in open("suite/requests.jsonl").read()
    note("setup", item.name, has_run)
    if "poll" in item.name:
        pytest.skip("not on Fridays")

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    note(report.when, item.name, report.outcome)
"""


def from_pytest(bench, *arguments):
    plugin = ("-p", "verbs_conform.plugin", "-p", "no:cacheprovider")
    process = bench.spawn("pytest", *plugin, f"--out={bench.next_out()}", *arguments)
    out, _ = process.communicate(timeout=120)
    return process.returncode, out


def test_it_selects_by_keyword_and_writes_its_own_junit(bench):
    bench.cases = {UD: {**failure("ENOMEM"), "seconds": 2.5}, POLL: {"outcome": "unsupported"}}
    code, out = from_pytest(bench, "verbs/", "-k", "smoke or poll", "--junitxml=pytest.xml")
    assert (code, bench.outcomes()) == (1, ["fail", "unsupported"])
    assert "1 failed, 1 skipped, 1 deselected" in out
    failed, skipped = ElementTree.parse("pytest.xml").iter("testcase")
    assert "ENOMEM" in failed.find("failure").text
    assert float(failed.get("time")) >= 2.5
    assert skipped.find("skipped") is not None


@pytest.mark.parametrize(("flag", "ran"), [("-x", 1), ("--maxfail=2", 2)])
def test_it_stops_after_so_many_failures(bench, flag, ran):
    bench.cases = dict.fromkeys((RC, UD, POLL, ACCEPT), failure())
    code, out = from_pytest(bench, flag)
    assert (code, len(bench.requests())) == (1, ran)
    assert f"stopping after {ran} failures" in out


@pytest.mark.parametrize("jobs", ["1", "3"])
def test_another_plugin_takes_part_in_each_case(bench, jobs):
    (bench.folder / "other.py").write_text(PLUGIN)
    code, out = from_pytest(bench, "-p", "other", "--jobs", jobs)
    assert (code, bench.outcomes()) == (0, ["pass", "pass", "skip", "pass"]), out
    assert POLL not in [request["case"] for request in bench.requests()]
    lines = [line.split() for line in (bench.folder / "hooks.txt").read_text().splitlines()]
    assert [(when, seen) for when, name, seen in lines if name == f"{ACCEPT}@rxe0:1"] == [
        ("setup", "False"),
        ("setup", "passed"),
        ("call", "passed"),
        ("teardown", "passed"),
    ]


def test_its_reports_are_red_if_the_run_is_red_for_no_one_case(bench):
    bench.cases = {name: {"outcome": "unsupported"} for name in (RC, UD, POLL, ACCEPT)}
    code, _ = from_pytest(bench, "--junitxml=pytest.xml")
    assert code == 5
    assert "no case ran to a verdict" in ElementTree.parse("pytest.xml").find(".//failure").text


def test_it_collects_without_running(bench):
    code, out = from_pytest(bench, "--collect-only", "-q")
    assert (code, bench.requests(), bench.out.exists()) == (0, [], False)
    assert f"{RC}@rxe0:1" in out


@pytest.mark.parametrize("flags", [[], ["--peer", "rxe1", "--device", "rxe0"]])
def test_collecting_the_lab_downloads_and_boots_nothing(bench, monkeypatch, flags):
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(bench.folder / "cache"))
    code, out = from_pytest(bench, "--lab", "--collect-only", "-q", *flags)
    assert (code, f"{RC}@rxe0:1" in out) == (0, True)
    assert not (bench.folder / "cache").exists()


def test_a_host_is_surveyed_once(bench):
    assert bench.run("--jobs", "2").code == 0
    assert len(bench.requests("survey")) == 1


def test_an_allocation_that_cannot_be_listed_is_named(bench, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NODELIST", "n1")
    monkeypatch.setenv("PATH", str(bench.folder))
    code, out = from_pytest(bench, "--slurm")
    assert (code, "cannot list the allocation's nodes" in out) == (69, True)
    assert "INTERNALERROR" not in out
