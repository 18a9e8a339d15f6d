"""`--peer`: roles, and which end is blamed for what."""

import pytest
from bench import OOPS, WARNING, device, entry, failure, port
from certifying import ACCEPT, DATAGRAM

SEND, BIND, TOGETHER, QUERY = "semantics/send", "cm/bind", "cm/together", "verbs/query"
FAR_END_DIED = {"outcome": "crash", "failed_end": "far", "message": "any words"}


@pytest.fixture
def bench(bench, hosts):
    bench.catalogue = [
        entry(SEND),
        entry(BIND),
        entry(TOGETHER, needs=["one_process"], far_end=False),
        entry(QUERY),
    ]
    bench.give_host("p", device("irdma0", firmware="9"))
    return bench


def at_the_peer(bench, **script):
    bench.hosts["p"].update(script)


def outcomes(bench, name):
    return tuple(bench.case(name, run)["outcome"] for run in (0, 1))


def test_the_device_is_tested_in_both_roles_and_both_ends_are_named(bench):
    at_the_peer(bench, cases={BIND: {"far_end": "idle", **failure()}})
    done = bench.run("--peer", "p/irdma0")

    requester, responder = bench.results()["runs"]
    assert [case["id"] for case in requester["cases"]] == [SEND, BIND, TOGETHER, QUERY]
    assert [case["id"] for case in responder["cases"]] == [SEND]
    assert (responder["role"], responder["peer"]) == ("responder", "p/irdma0:1")
    assert responder["environment"]["peer"]["firmware"] == "9"
    assert responder["rerun"][-4:] == ["--peer", "p/irdma0:1", "--role", "responder"]
    assert (done.code, "bench/rxe0:1 with p/irdma0:1: irdma" in done.out) == (0, True)
    here = [
        (each["case"], "--far-end" in each["args"], "linked" in each) for each in bench.requests()
    ]
    assert {(SEND, False, True), (SEND, True, True), (QUERY, False, False)} <= set(here)


def test_a_resumed_run_does_not_miss_the_cases_that_were_left_out(bench):
    at_the_peer(bench, cases={BIND: {"far_end": "idle"}})
    bench.run("--peer", "p/irdma0")
    assert bench.command("--peer", "p/irdma0", "--resume", "--out", bench.out).code == 0
    assert bench.requests() == []


def test_a_process_that_dies_is_a_crash_only_at_the_tested_end(bench):
    bench.cases[SEND], bench.far_ends[SEND] = FAR_END_DIED, {"outcome": "crash", "signal": "SIGBUS"}
    at_the_peer(bench, cases=bench.cases, far_ends=bench.far_ends)
    bench.run("--peer", "p/irdma0")
    assert outcomes(bench, SEND) == ("error", "crash")
    assert bench.case(SEND, 1)["signal"] == "SIGBUS"


def test_a_lost_peer_is_an_error_and_is_waited_for(bench):
    at_the_peer(bench, cases={SEND: {"act": "die"}}, far_ends={SEND: {"act": "die"}})
    bench.run("--peer", "p/irdma0")
    assert (outcomes(bench, SEND), outcomes(bench, BIND)) == (("error",) * 2, ("pass",) * 2)
    assert "The peer was lost" in bench.case(SEND)["message"]


def test_only_the_tested_hosts_kernel_can_fail_a_case(bench):
    bench.far_ends[SEND] = {"kernel_log": WARNING}
    at_the_peer(bench, far_ends={SEND: {"kernel_log": WARNING}})
    done = bench.run("--peer", "p/irdma0")
    assert outcomes(bench, SEND) == ("pass", "fail")
    assert "the peer's kernel reported WARNING in rxe_pool_cleanup" in done.out


def test_an_oops_at_the_peer_ends_the_run(bench):
    at_the_peer(bench, far_ends={SEND: {"kernel_log": OOPS}})
    assert bench.run("--peer", "p/irdma0").code == 2
    assert outcomes(bench, SEND) == ("pass", "notrun")


def test_what_is_lacking_is_put_down_to_the_right_end(bench):
    bench.cases[SEND] = {"outcome": "unsupported", "message": "no atomics", "lacking_end": "far"}
    at_the_peer(bench, cases={SEND: {**bench.cases[SEND], "lacking_end": "near"}})
    bench.run("--peer", "p/irdma0")
    assert {bench.case(SEND, run)["message"] for run in (0, 1)} == {"at the peer, no atomics"}


def test_a_peer_on_the_same_host_takes_one_agent(bench):
    bench.devices = [device("rxe0"), device("rxe1"), device("siw0", port(transport="iwarp"))]
    done = bench.run(SEND, "--peer", "rxe1", "--peer-address", "192.0.2.2")
    assert [" ".join(each["args"]) for each in bench.requests()] == [
        "--device rxe0:1 --seed 1 --peer-device rxe1:1 --peer-address 192.0.2.2",
        "--device rxe1:1 --address 192.0.2.2 --seed 1 --peer-device rxe0:1",
    ]
    assert "rxe1:1: it is the peer" in done.out
    assert "siw0:1: its transport is iwarp, and the peer's is roce" in done.out


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--peer p/absent0", 69, "--peer p/absent0: no device is called absent0"),
        ("--peer p/irdma0 --device rxe0 --peer-gid-index 0", 4, "Choose two of a kind"),
        ("--peer rxe0 --device rxe0:1", 4, "it is the peer"),
        ("--peer lab", 4, "needs --lab"),
        ("--lab --peer p/irdma0", 4, "no route out"),
        ("--lab --peer-kernel 6.1", 4, "with --lab --peer lab"),
        ("--role responder", 4, "need --peer"),
        ("--peer p/irdma0 --peer-in child", 4, "give one"),
        ("--peer p/irdma0 --host a --host b", 4, "several hosts"),
        ("verbs/ --peer p/irdma0 --role responder", 4, "none has a responder"),
    ],
)
def test_a_peer_that_cannot_work_is_refused(bench, flags, code, words):
    done = bench.run(*flags.split())
    assert (done.code, words in done.err) == (code, True), done.err


def test_a_baseline_can_have_a_section_for_one_role_and_peer(bench):
    at_the_peer(bench, cases={SEND: failure()})
    section = '[[section]]\nprovider = "rxe"\ntransport = "roce"\n'
    baseline = bench.folder / "baseline.toml"
    baseline.write_text(
        f'format = 1\n{section}{section}role = "Responder"\npeer_provider = "irdma"\n'
    )
    bench.run("--peer", "p/irdma0")
    bench.command("baseline", bench.out, "--out", baseline)

    assert bench.run("--peer", "p/irdma0", "--baseline", baseline).code == 0
    assert bench.run("--baseline", baseline).code == 0


@pytest.mark.parametrize(
    ("script", "code", "verdict"),
    [
        ({}, 0, "conformant"),
        ({"cases": {ACCEPT: failure()}, "alone": {ACCEPT: {}}}, 1, "not conformant"),
        ({"cases": {ACCEPT: failure()}}, 2, "incomplete"),
    ],
    ids=["passes", "only-together", "the-peers"],
)
def test_a_certificate_covers_both_roles(bench, certifier, script, code, verdict):
    at_the_peer(bench, **script)
    assert certifier.certify("--peer", "p/irdma0").code == code
    assert certifier.certificate()["verdict"] == verdict
    assert "The other end was p/irdma0:1" in certifier.certificate()["conditions"][0]
    assert certifier.verify().code == 0


def test_a_feature_that_the_peer_lacks_leaves_a_certificate_incomplete(bench, certifier):
    bench.cases[DATAGRAM] = {"outcome": "unsupported", "lacking_end": "far"}
    assert certifier.certify("--peer", "p/irdma0").code == 2
