"""What --gdb, --wrap, --dyndbg and --pcap ask of an agent, show, and refuse."""

import base64

import pytest
from bench import POLL, RC, device, port


@pytest.fixture
def as_root(bench):
    bench.host["uid"] = 0


@pytest.mark.parametrize(
    ("flags", "code", "complaint"),
    [
        (["--gdb"], 4, "one case on one port, but this is 4 cases"),
        (["--gdb", "--wrap", "env"], 4, "give one"),
        (["--wrap", " "], 4, "the command is empty"),
        (["--wrap", "strace '-f"], 4, "No closing quotation"),
        (["--wrap", "no-such-tracer -f"], 69, "no program 'no-such-tracer'"),
        (["--wrap", "env", "--jobs", "2"], 4, "one case at a time"),
        (["--wrap", "env", "--lab", "--peer", "lab"], 4, "on one host or guest"),
        (["--dyndbg", "verbs/qp"], 4, "put it before --dyndbg"),
        (["--dyndbg", "module a -p; module b"], 4, "is not a query"),
        (["--dyndbg"], 69, "--dyndbg needs root on bench"),
        (["--pcap"], 69, "--pcap needs root on bench"),
    ],
)
def test_what_cannot_work_is_refused_before_any_case(bench, flags, code, complaint):
    bench.host["uid"] = 1000
    done = bench.run(*flags)
    assert (done.code, complaint in done.err) == (code, True), done.err
    assert bench.requests() == []


def test_a_plain_run_asks_for_none_of_it(bench):
    bench.run(RC)
    [request] = bench.requests()
    assert not {"wrapper", "dynamic_debug", "capture"} & set(request)


@pytest.mark.parametrize(
    ("query", "wanted"), [([], "module rdma_rxe"), (["file rxe_resp.c +p"], "file rxe_resp.c")]
)
def test_the_kernels_messages_are_shown_for_a_case_that_passes(bench, as_root, query, wanted):
    bench.cases[RC] = {"kernel_log": ["state = \x1b[2JDONE"]}
    done = bench.run(RC, POLL, "--dyndbg", *query)
    assert wanted in bench.requests()[-1]["dynamic_debug"]
    assert "DONE" in done.out
    assert "\x1b[2J" not in done.out
    assert bench.case(RC)["kernel_log"] == ["state = \x1b[2JDONE"]
    assert "none of the chosen messages" in bench.case(POLL)["notices"][0]


def test_the_trials_come_first_and_what_they_did_to_the_kernel_is_not_lost(bench, as_root):
    warning = "WARNING: CPU: 0 PID: 1 at drivers/infiniband/a.c:1 rxe_post+0x1/0x2"
    bench.cases["trials"] = {"kernel_log": [warning]}
    bench.run(RC, "--pcap")
    trials, case = bench.requests()
    assert "capture" not in trials
    assert trials["args"] == case["args"]  # Or the agent would not keep the results.
    assert bench.outcomes() == ["fail"]


def test_packets_are_kept_for_a_case_that_passes_and_their_lack_is_explained(bench, as_root):
    bench.devices = [device("siw0", port(transport="iwarp"))]
    bench.cases[RC] = {"pcap": base64.b64encode(b"frames").decode(), "pcap_truncated": True}
    done = bench.run(RC, POLL, "--pcap")
    file = bench.out / bench.case(RC)["capture"]
    assert (file.read_bytes(), f"packets: {file}" in done.out) == (b"frames", True)
    assert "more packets than" in bench.case(RC)["notices"][0]
    assert "saw no packet" in bench.case(POLL)["notices"][0]


def test_a_case_that_the_device_cannot_run_is_not_expected_to_show_anything(bench, as_root):
    bench.devices = [device("siw0", port(transport="iwarp"))]
    bench.cases[POLL] = {"outcome": "unsupported"}
    bench.run(RC, POLL, "--pcap", "--dyndbg")
    assert (len(bench.case(RC)["notices"]), bench.case(POLL).get("notices", [])) == (2, [])
