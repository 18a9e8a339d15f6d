"""`--host` and `--peer` through the real ssh and sshd."""

import json
import os
import subprocess
from types import SimpleNamespace

import pytest
from ssh_hosts import SshHosts

pytestmark = pytest.mark.lab


@pytest.fixture
def hosts(tmp_path):
    (tmp_path / "ssh").mkdir()
    return SshHosts(tmp_path / "ssh")


@pytest.fixture
def run(build, hosts, tmp_path):
    def run(suite, *arguments):
        done = subprocess.run(
            [build / "bin/verbs-conform", "--out", tmp_path / "results", *arguments],
            env={
                **os.environ,
                **hosts.environment,
                "VERBS_CONFORM_SUITE": str(build / "lib" / suite),
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(done.stdout)
        runs = json.loads((tmp_path / "results/results.json").read_text())["runs"]
        cases = [{case["id"].rpartition("/")[2]: case for case in each["cases"]} for each in runs]
        return SimpleNamespace(status=done.returncode, runs=runs, cases=cases)

    return run


def test_a_case_spans_two_hosts(build, hosts, run):
    for name, device in (("one", "fake0"), ("two", "other0")):
        hosts.add_here(name, LD_PRELOAD=build / "lib/libfake_verbs.so", FAKE_VERBS_DEVICES=device)

    done = run(
        "fake-suite",
        "fake/far_end",
        "fake/verdicts/passes",
        "--host",
        "one",
        "--peer",
        "two/other0",
    )

    requester, responder = done.cases
    assert requester["names_both_devices"]["observations"] == {"near": "fake0", "far": "other0"}
    assert responder["names_both_devices"]["observations"] == {"near": "other0", "far": "fake0"}
    for cases in done.cases:
        assert cases["passes_megabytes[twice]"]["outcome"] == cases["kills_it"]["outcome"] == "pass"
        assert cases["needs_a_feature"]["message"] == "at the peer, the device has another name"
    assert [cases["crashes_there"]["outcome"] for cases in done.cases] == ["error", "crash"]
    assert responder["crashes_there"]["signal"] == "SIGSEGV"
    assert responder["crashes_there"]["backtrace"]
    assert ("passes" in requester, "passes" in responder) == (True, False)
    assert any("libibverbs" in path for path in done.runs[0]["environment"]["libraries"])


def test_a_host_that_panics_costs_one_case(hosts, run):
    hosts.add_guest("guest")

    done = run("misuse-suite", "misuse/remote", "--host", "guest", "--device", "rxe0")

    outcomes = {name: case["outcome"] for name, case in done.cases[0].items()}
    assert outcomes == {"panics_the_guest": "crash", "runs_after_the_reboot": "pass"}
    assert {"vmlinux", "rdma_rxe"} <= set(done.runs[0]["environment"]["build_ids"])
