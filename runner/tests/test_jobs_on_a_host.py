"""Cases run side by side on a host, and none is blamed for what another did to its kernel."""

import json

import pytest
from bench import OOPS, POLL, RC, UD, entry
from test_resume import cut_journal, reboot, resume


def agents_used(bench):
    return len(list((bench.out / "logs").glob("agent*")))


@pytest.mark.parametrize(
    ("flags", "agents"),
    [
        ([], 4),
        (["--host", "a"], 4),
        (["--jobs", "1"], 1),
        (["verbs/file1/"], 1),
        (["--host", "a", "--host", "b"], 2),
    ],
)
def test_a_long_run_on_one_host_has_four_jobs(bench, hosts, flags, agents):
    bench.catalogue = [entry(f"verbs/file{n % 5}/case{n}") for n in range(250)]
    assert bench.run(*flags).code == 0
    assert agents_used(bench) == agents


def test_a_case_that_only_saw_an_oops_is_not_blamed(bench):
    bench.cases[UD] = {"kernel_log": OOPS}
    done = bench.run("--jobs", "2")
    assert (done.code, bench.case(UD)["outcome"]) == (1, "skip")
    [stray] = bench.results()["stray_reports"]
    assert stray["failed_checks"][0]["seen"] == "oops in siw_qp_modify"
    assert f"run them with --jobs 1. In flight were: {UD}" in done.out
    assert "Reboot the host" in done.out


def test_the_case_that_an_oops_killed_is_blamed(bench):
    bench.cases[UD] = {"kernel_log": OOPS, "outcome": "crash"}
    assert (bench.run("--jobs", "2").code, bench.case(UD)["outcome"]) == (1, "crash")
    assert bench.results()["stray_reports"] == []


def test_a_host_that_goes_down_fails_the_run_and_no_case(bench, hosts):
    bench.cases[POLL] = {"act": "die"}
    done = bench.run("--host", "h", "--jobs", "2")
    assert (done.code, bench.outcomes()) == (1, ["pass", "pass", "skip", "pass"])
    assert "The kernel of h went down" in done.out


def test_a_resume_neither_blames_nor_repeats_the_cases_of_a_crash(bench, monkeypatch):
    bench.run()
    cut_journal(bench, starts=1)
    journal = bench.out / "journal.jsonl"
    second = json.dumps({"record": "start", "run": 0, "id": POLL}).encode()
    journal.write_bytes(journal.read_bytes().rstrip(b"\0") + second + b"\n")
    reboot(bench, monkeypatch)
    done, ran = resume(bench)
    assert (done.code, bench.outcomes()) == (1, ["skip", "pass", "skip", "pass"])
    assert RC not in ran and POLL not in ran
    assert f"In flight were: {RC}, {POLL}" in done.out
