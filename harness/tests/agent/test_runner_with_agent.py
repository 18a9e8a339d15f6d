"""The real runner, agent and harness together, from a declared case to junit.xml."""

import json
import subprocess
from xml.etree import ElementTree

import pytest
from agent_driver import BUILD, PATIENCE, SUITE, fake_environment

OUTCOMES = {
    "fake/verdicts/passes": "pass",
    "fake/verdicts/passes_in_a_fresh_process": "pass",
    "fake/verdicts/fails": "fail",
    "fake/verdicts/warns": "warn",
    "fake/verdicts/observes": "pass",
    "fake/verdicts/skips": "skip",
    "fake/verdicts/is_unsupported": "unsupported",
    "fake/verdicts/checks_nothing": "error",
    "fake/verdicts/tells_its_processes": "pass",
    "fake/verdicts/changes_the_lab": "skip",
    "fake/far_end/names_both_devices": "pass",
    "fake/far_end/passes_megabytes[twice]": "pass",
    "fake/far_end/needs_a_feature": "pass",
    "fake/far_end/kills_it": "pass",
    "fake/far_end/crashes_there": "crash",
    "fake/port/reaches_itself": "pass",
    "fake/port/binds": "skip",
    "fake/probes/counts_contexts": "pass",
    "fake/probes/needs_its_own_feature": "unsupported",
    "fake/probes/needs_another_transport": "unsupported",
    "fake/probes/needs_the_host_first": "unsupported",
    "fake/mishaps/crashes": "crash",
    "fake/mishaps/overflows_its_stack": "crash",
    "fake/mishaps/hangs": "timeout",
    "fake/mishaps/hangs_deaf_to_signals": "timeout",
    "fake/mishaps/exits_early": "crash",
    "fake/mishaps/forks_an_orphan": "pass",
    "fake/mishaps/forks_an_orphan_that_leaves_the_group": "pass",
    "fake/mishaps/floods_its_output": "pass",
    "fake/mishaps/floods_its_checks": "fail",
    "fake/mishaps/prints_invalid_bytes": "fail",
    "fake/mishaps/runs_the_script": "skip",
}


def verbs_conform(*args, devices="fake0"):
    return subprocess.run(
        [BUILD / "bin/verbs-conform", *args],
        env=fake_environment(VERBS_CONFORM_SUITE=str(SUITE), FAKE_VERBS_DEVICES=devices),
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    done = verbs_conform("--out", out)
    assert done.returncode == 1, done.stdout + done.stderr
    return out


def test_every_case_gets_its_outcome(whole_run):
    (run,) = json.loads((whole_run / "results.json").read_bytes())["runs"]
    assert (run["device"], run["transport"]) == ("fake0", "roce")
    assert {case["id"]: case["outcome"] for case in run["cases"]} == OUTCOMES


def test_junit_is_valid_whatever_the_cases_did(whole_run):
    cases = list(ElementTree.parse(whole_run / "junit.xml").iter("testcase"))
    assert len(cases) == len(OUTCOMES)
    assert all("fake0" in case.get("classname") for case in cases)

    problems = [part for case in cases for part in case if part.tag in ("failure", "error")]
    red = [each for each in OUTCOMES.values() if each in ("fail", "crash", "timeout", "error")]
    assert len(problems) == len(red)
    assert all(problem.get("message") and problem.text for problem in problems)
    assert any("]]> <a> & after" in problem.text for problem in problems)


def test_a_green_run_has_a_junit_suite_for_each_device(tmp_path):
    done = verbs_conform("fake/verdicts/passes", "--out", tmp_path, devices="fake0,ib0,iwarp0")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(list(ElementTree.parse(tmp_path / "junit.xml").iter("testsuite"))) == 3


def test_a_baseline_of_the_run_accepts_its_failure_and_crash(whole_run, tmp_path):
    baseline = tmp_path / "baseline.toml"
    assert verbs_conform("baseline", whole_run, "--out", baseline).returncode == 0
    cases = ["fake/verdicts/fails", "fake/mishaps/crashes"]
    done = verbs_conform(*cases, "--baseline", baseline, "--out", tmp_path / "again")
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_unknown_device_is_told_the_known_ones(tmp_path):
    done = verbs_conform("--device", "absent0", "--out", tmp_path, devices="fake0,ib0")
    assert done.returncode == 69
    assert "fake0, ib0" in done.stderr
