"""With a peer: which end is at fault."""

import json

import pytest
from bench import OOPS, WARNING, device, entry, failure, port

SEND, QUERY, LOSSY = "semantics/send", "verbs/query", "semantics/lossy"
PASS, SKIP = {"outcome": "pass"}, {"outcome": "skip", "message": "no address"}
REMOTE = ("--peer", "p/irdma0", "--role", "requester")


@pytest.fixture
def bench(bench, hosts):
    bench.catalogue = [entry(SEND), entry(QUERY), entry(LOSSY, needs=["impaired_link"])]
    bench.devices = [device("rxe0", port(advertised={"rc": True}))]
    bench.cases = {SEND: failure()}
    bench.give_host("p", device("irdma0"), cases={}, alone={})
    return bench


def alone(bench, ours, peers):
    bench.alone[SEND], bench.hosts["p"]["alone"][SEND] = ours, peers


def reruns_here(bench):
    return [each["case"] for each in bench.requests() if "fresh" in each["args"]]


@pytest.mark.parametrize(
    ("ours", "peers", "end", "words"),
    [
        (failure(), PASS, "ours", "ours, rxe0:1"),
        (PASS, failure(), "peer", "the peer's, p/irdma0:1"),
        (failure(), {"outcome": "crash"}, "both", "both rxe0:1 and p/irdma0:1"),
        (PASS, PASS, "together", "only together: rxe0:1 and p/irdma0:1 do not interoperate"),
        (PASS, SKIP, "unknown", "cannot be told"),
        ({"outcome": "error"}, failure(), "unknown", "cannot be told"),
        (PASS, {"kernel_log": WARNING}, "unknown", "cannot be told"),
    ],
)
def test_the_results_in_loopback_name_the_end(bench, ours, peers, end, words):
    alone(bench, ours, peers)
    done = bench.run(*REMOTE)

    case = bench.case(SEND)
    assert (done.code, case["outcome"], len(case["attempts"])) == (1, "fail", 1)
    assert case["at_fault"]["end"] == end
    assert f"{words}: 1 failure" in done.out
    page = (bench.out / "report.html").read_text().replace("&#39;", "'")
    assert f"{words}: 1 failure" in page
    standing = bench.results()["runs"][0]["capabilities"]["rc"]["standing"]
    assert standing == ("held" if end == "peer" else "broken")


def test_a_failure_that_does_not_come_again_is_not_one_of_interoperability(bench):
    bench.cases[SEND] = [failure(), PASS]
    alone(bench, PASS, PASS)
    bench.run(*REMOTE)
    assert (bench.case(SEND)["outcome"], bench.case(SEND)["at_fault"]["end"]) == ("fail", "unknown")


def test_some_cases_need_no_rerun_and_some_can_have_none(bench):
    bench.cases = {QUERY: failure(), LOSSY: failure(), SEND: {**failure(), "far_end": "idle"}}
    bench.run(*REMOTE)
    ends = [bench.case(name)["at_fault"]["end"] for name in (QUERY, LOSSY, SEND)]
    assert (ends, reruns_here(bench)) == (["ours", "unknown", "ours"], [])


def test_both_roles_share_the_reruns_of_a_peer_on_this_host(bench):
    bench.devices += [device("irdma0")]
    bench.alone = {f"{SEND}@rxe0": PASS}
    bench.run("--device", "rxe0", "--peer", "irdma0")
    assert [bench.case(SEND, run)["at_fault"]["end"] for run in (0, 1)] == ["peer", "peer"]
    assert reruns_here(bench) == [SEND, SEND]


@pytest.mark.parametrize("harmed", ["cases", "far_ends"])
def test_a_case_that_harmed_a_host_does_not_run_again(bench, harmed):
    script = bench.hosts["p"] if harmed == "far_ends" else vars(bench)
    script[harmed] = {SEND: {**failure(), "kernel_log": WARNING}}
    bench.run(*REMOTE)
    assert bench.case(SEND)["at_fault"]["end"] == ("ours" if harmed == "cases" else "unknown")
    assert reruns_here(bench) == []


def test_a_guest_may_be_harmed_again(bench, scripted_lab):
    bench.cases[SEND] = {"kernel_log": OOPS}
    bench.alone = {f"{SEND}@rxe1": PASS}
    bench.run("--lab", "--device", "rxe0", "--peer", "rxe1", "--role", "requester")
    assert bench.case(SEND)["at_fault"]["end"] == "ours"
    assert (bench.results()["stray_reports"], len(bench.results()["teardown"]["attempts"])) == (
        [],
        1,
    )


def test_an_oops_in_a_rerun_is_reported_and_ends_the_reruns(bench):
    bench.cases[SEND] = failure(outcome="warn")
    alone(bench, {"kernel_log": OOPS}, PASS)
    done = bench.run(*REMOTE)
    assert (done.code, bench.case(SEND)["outcome"]) == (1, "warn")
    assert bench.case(SEND)["at_fault"]["peer"] is None
    assert SEND in bench.results()["stray_reports"][0]["message"]
    bench.command(*REMOTE, "--resume", "--out", bench.out)
    assert bench.requests() == []


@pytest.mark.parametrize(("records_kept", "end"), [(0, "peer"), (1, "unknown"), (2, "peer")])
def test_a_resumed_run_finishes_the_reruns_but_not_one_that_was_running(bench, records_kept, end):
    alone(bench, PASS, failure())
    bench.run(*REMOTE)
    journal = bench.out / "journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    first = [json.loads(line)["record"] for line in lines].index("at_fault")
    journal.write_text("".join(lines[: first + records_kept]))

    bench.command(*REMOTE, "--resume", "--out", bench.out)
    assert (bench.case(SEND)["outcome"], bench.case(SEND)["at_fault"]["end"]) == ("fail", end)
    assert reruns_here(bench) == [SEND] * (end == "peer")


def test_merged_shards_keep_the_end(bench):
    alone(bench, PASS, failure())
    bench.catalogue = [entry(SEND), entry("cm/bind")]
    shards = []
    for shard in ("1/2", "2/2"):
        bench.run(*REMOTE, "--shard", shard)
        shards.append(bench.out)
    assert "the peer's, p/irdma0:1: 1 failure" in bench.run("merge", *shards).out
    assert bench.case(SEND)["at_fault"]["end"] == "peer"


def test_the_tested_device_is_never_called_the_peer(bench):
    bench.hosts["p"]["cases"] = {SEND: failure(seen="at the peer byte_len 0")}
    done = bench.run("--peer", "p/irdma0", "--role", "responder")
    assert bench.case(SEND)["failed_checks"][0]["seen"] == "at the peer byte_len 0"
    pages = [(bench.out / name).read_text() for name in ("report.html", "junit.xml", "summary.md")]
    for text in (done.out, *pages):
        assert "at rxe0:1 byte_len 0" in text
        assert "at the peer byte_len" not in text


def test_hosts_of_a_fleet_take_turns_in_each_round_of_reruns(bench):
    bench.devices += [device("irdma0")]
    bench.alone = {SEND: PASS}
    done = bench.run(SEND, "--host", "a", "--host", "b", "--device", "rxe0", "--peer", "irdma0")
    assert done.code == 1, done.err
    assert {bench.case(SEND, run)["at_fault"]["end"] for run in range(4)} == {"together"}
