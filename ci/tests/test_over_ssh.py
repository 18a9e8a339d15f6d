"""`--host` and `--peer` through the real ssh and sshd."""

import pytest
from ssh_hosts import SshHosts

pytestmark = pytest.mark.lab


@pytest.fixture
def hosts(tmp_path):
    (tmp_path / "ssh").mkdir()
    return SshHosts(tmp_path / "ssh")


@pytest.fixture
def run(build, hosts, run_built):
    def run(suite, *arguments):
        done = run_built(*arguments, suite=build / "lib" / suite, **hosts.environment)
        done.cases = [{c["id"].rpartition("/")[2]: c for c in each["cases"]} for each in done.runs]
        return done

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


def test_a_wrapper_runs_on_the_other_host(build, hosts, run, capfd):
    hosts.add_here("one", LD_PRELOAD=build / "lib/libfake_verbs.so", FAKE_VERBS_DEVICES="far0")
    wrapper = """sh -c 'echo "$FAKE_VERBS_DEVICES is here"; exec "$@"' sh"""

    done = run("fake-suite", "fake/verdicts/passes", "--host", "one", "--wrap", wrapper)

    assert done.cases[0]["passes"]["outcome"] == "pass"
    assert "far0 is here" in capfd.readouterr().out


def test_a_host_that_panics_costs_one_case(hosts, run):
    hosts.add_guest("guest")

    done = run("misuse-suite", "misuse/remote", "--host", "guest", "--device", "rxe0")

    outcomes = {name: case["outcome"] for name, case in done.cases[0].items()}
    assert outcomes == {"panics_the_guest": "crash", "runs_after_the_reboot": "pass"}
    assert {"vmlinux", "rdma_rxe"} <= set(done.runs[0]["environment"]["build_ids"])
