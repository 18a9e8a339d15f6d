"""The capability sheet, in `doctor`, results.json and report.html."""

import re

import pytest
from bench import WARNING, device, entry, failure, port

ADVERTISED = {"rc": True, "ud": True, "uc": False, "wr_api": True, "srq": True, "atomics": True}
ADVERTISED |= {"max_sge": 32, "max_srq": 0, "max_msg_sz": 1 << 30, "raw_packet": None}
PLAIN, WR, DATAGRAM = (f"semantics/send/arrives[{each}]" for each in ("rc", "rc,wr", "ud"))
SHARED, IMMEDIATE = "verbs/srq/post", "semantics/immediate"
WIDEST = "verbs/device/exact_limits/max_sge_is_granted[send_sge]"


@pytest.fixture
def bench(bench):
    bench.devices = [device("rxe0", port(advertised=ADVERTISED))]
    bench.catalogue = [
        entry(PLAIN, needs=[]),
        entry(WR, needs=["rc", "wr_api"]),
        entry(DATAGRAM, needs=["ud"]),
        entry(SHARED, needs=["srq"]),
        entry(IMMEDIATE, needs=["send_immediate"]),
        entry(WIDEST, needs=[]),
    ]
    return bench


def standings(bench, *names):
    sheet = bench.results()["runs"][0]["capabilities"]
    return [sheet[name]["standing"] for name in names]


def test_doctor_has_one_table_and_ports_that_are_alike_share_a_column(bench):
    bench.devices += [device("rxe1", port(advertised=ADVERTISED))]
    bench.devices += [device("siw0", port(advertised={**ADVERTISED, "ud": False, "max_sge": 6}))]
    out = bench.command("doctor").out
    assert re.search(r"rxe0:1, rxe1:1 +siw0:1", out)
    for line in (r"\(UD\) +ud +yes +no", "max_sge +32 +6", "1 GiB +1 GiB", "raw_packet +unknown"):
        assert re.search(line, out), out


def test_only_the_devices_under_test_are_probed(bench):
    bench.run("--device", "rxe0")
    assert [each["probe"] for each in bench.requests("survey")] == [["rxe0"]]


@pytest.mark.parametrize(("report", "outcome"), [([], "pass"), (WARNING, "fail")])
def test_only_a_fault_in_a_probe_reaches_the_first_case(bench, scripted_lab, report, outcome):
    bench.devices = [device("rxe0", port(advertised=ADVERTISED))]
    bench.hosts[""] = {"health": {"kernel_log": ["rxe0: rxe_create_qp: err = -22", *report]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_HOST", "")
        bench.run("--lab", "--device", "rxe0", "--jobs", "1")
    assert bench.outcomes()[:2] == [outcome, "pass"]
    assert len(bench.requests("health")) == 1
    assert "rxe_create_qp" not in str(bench.case(PLAIN)["kernel_log"])


def test_each_row_says_what_was_advertised_and_whether_it_held(bench):
    bench.cases = {DATAGRAM: failure(), SHARED: failure(outcome="warn")}
    bench.run()
    names = ("rc", "ud", "srq", "atomics", "uc", "max_sge", "max_srq", "raw_packet")
    expected = ["held", "broken", "caveat", "untested", "absent", "held", "absent", "untested"]
    assert standings(bench, *names) == expected
    sheet = bench.results()["runs"][0]["capabilities"]
    assert (sheet["rc"]["judged"], sheet["ud"]["failed"], sheet["max_sge"]["limit"]) == (3, 1, 32)
    assert "failed in 1 of 1 case<" in (bench.out / "report.html").read_text()


def test_a_failure_that_needs_no_feature_is_not_the_features(bench):
    bench.cases = {PLAIN: failure(), WR: failure()}
    bench.run()
    assert standings(bench, "rc", "wr_api") == ["broken", "untested"]
    del bench.cases[PLAIN]
    bench.run()
    assert standings(bench, "wr_api") == ["broken"]


@pytest.mark.parametrize("tag", ["library", "provisional"])
def test_a_failure_that_is_not_the_devices_does_not_count(bench, tag):
    bench.catalogue.append(entry("verbs/srq/other", needs=["srq"], tags=[tag]))
    bench.cases = {"verbs/srq/other": failure()}
    bench.run()
    assert standings(bench, "srq") == ["held"]


@pytest.mark.parametrize(("outcome", "standing"), [("pass", "held"), ("unsupported", "absent")])
def test_the_cases_decide_where_no_flag_tells(bench, outcome, standing):
    bench.cases = {IMMEDIATE: {"outcome": outcome}}
    bench.run()
    assert standings(bench, "send_immediate") == [standing]


def test_shards_add_up(bench):
    bench.cases = {DATAGRAM: failure()}
    bench.run()
    whole = bench.results()["runs"][0]["capabilities"]
    shards = []
    for shard in ("1/2", "2/2"):
        bench.run("--shard", shard)
        shards.append(bench.out)
    bench.run("merge", *shards)
    assert bench.results()["runs"][0]["capabilities"] == whole
