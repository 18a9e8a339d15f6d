"""When wire cases run, and where their captures go."""

import base64

import pytest
from bench import POLL, entry, failure

ROCE, IWARP = "wire/roce/acks/one", "wire/iwarp/crc/one"
PCAP = b"\xa1\xb2\xc3\xd4 and a frame"
WITH_PCAP = {"pcap": base64.b64encode(PCAP).decode().rstrip("=")}


@pytest.fixture(autouse=True)
def wire_cases(bench):
    more = [f"{ROCE}[{n}]" for n in range(9)]
    bench.catalogue += [
        entry(name, needs=[name.split("/")[1], "scripted_peer"], far_end=False)
        for name in (ROCE, IWARP, *more)
    ]


def started(bench):
    return {request["case"] for request in bench.requests()}


def test_unasked_they_are_one_quiet_skip_even_under_strict(bench):
    done = bench.run("--strict")
    assert done.code == 0
    assert (bench.case(ROCE)["outcome"], bench.case(IWARP)["outcome"]) == ("skip", "unsupported")
    assert started(bench).isdisjoint({ROCE, IWARP})
    assert [
        line for line in done.out.splitlines() if "wire" in line.replace(str(bench.out), "")
    ] == ["    10  wire cases run only when asked: pass --scripted-peer INTERFACE|IP"]


def test_one_that_is_not_started_has_the_level_of_the_ports_transport(bench):
    bench.catalogue.append(entry("wire/a/b", needs=["scripted_peer"], transports=["iwarp"]))
    bench.run()
    assert (bench.case("wire/a/b")["level"], bench.case(ROCE)["level"]) == ("should", "must")


def test_unasked_they_neither_enter_a_baseline_nor_differ_from_one(bench):
    bench.run()
    bench.command("baseline", bench.out, "--out", "without.toml")
    assert "wire/" not in (bench.folder / "without.toml").read_text()
    bench.run("--scripted-peer", "eth1")
    bench.command("baseline", bench.out, "--out", "with.toml")

    for baseline in ("without.toml", "with.toml"):
        done = bench.run("--strict", "--baseline", baseline)
        assert done.code == 0
        assert "not in the baseline" not in done.out


def test_selected_alone_and_unasked_they_judge_nothing(bench):
    done = bench.run("wire/")
    assert done.code == 5
    assert "--scripted-peer" in done.out


@pytest.mark.parametrize("place", ["eth1", "192.0.2.7", "2001:db8::7"])
def test_the_flag_runs_those_of_the_ports_transport(bench, place):
    assert bench.run("--scripted-peer", place, ROCE, IWARP).code == 0
    assert IWARP not in started(bench)
    [arguments] = [each["args"] for each in bench.requests() if each["case"] == ROCE]
    assert arguments[arguments.index("--scripted-peer") + 1] == place


@pytest.mark.parametrize("place", ["", "192.0.2", "eth 1", "a/b", "x" * 16])
def test_a_place_that_cannot_exist_is_refused(bench, place):
    done = bench.run("--scripted-peer", place)
    assert done.code == 4
    assert "neither an interface's name nor an IP address" in done.err


def test_once_asked_for_a_skip_counts_like_any_other(bench):
    bench.cases[ROCE] = {"outcome": "skip", "message": "no socket without CAP_NET_RAW"}
    done = bench.run("--scripted-peer", "eth1", "--strict")
    assert done.code == 1
    assert "CAP_NET_RAW" in done.out


def test_the_lab_runs_them_by_default(bench, scripted_lab):
    bench.run("--lab")
    assert [bench.case(ROCE, run)["outcome"] for run in (0, 1)] == ["pass", "unsupported"]
    assert [bench.case(IWARP, run)["outcome"] for run in (0, 1)] == ["unsupported", "pass"]


def test_a_failure_keeps_its_capture_and_names_it(bench):
    bench.cases = {f"{ROCE}[1]": {**failure(), **WITH_PCAP}, f"{ROCE}[2]": WITH_PCAP}
    done = bench.run("--scripted-peer", "eth1")
    name = bench.case(f"{ROCE}[1]")["capture"]
    assert name == "captures/rxe0.1.wire.roce.acks.one.1.pcap"
    assert name in done.out
    assert [path.read_bytes() for path in (bench.out / "captures").iterdir()] == [PCAP]


def test_a_malformed_capture_is_an_error(bench):
    bench.cases[POLL] = {**failure(), "pcap": 7}
    bench.run()
    assert bench.case(POLL)["outcome"] == "error"


def test_merging_shards_keeps_the_captures(bench):
    bench.cases[ROCE] = {**failure(), **WITH_PCAP}
    shards = []
    for shard in ("1/2", "2/2"):
        bench.run("--scripted-peer", "eth1", "--shard", shard)
        shards.append(bench.out)
    bench.command("merge", *shards, "--out", bench.next_out())
    assert (bench.out / bench.case(ROCE)["capture"]).read_bytes() == PCAP


@pytest.mark.parametrize(
    ("flags", "standing"), [([], "not tested"), (["--scripted-peer", "eth1"], "conformant")]
)
def test_certify_judges_a_wire_set_only_when_asked(bench, certifier, flags, standing):
    bench.catalogue.append(entry(ROCE, needs=["roce", "scripted_peer"], far_end=False))
    (certifier.profile / "wire-roce.toml").write_text(
        'format = 1\ntitle = "On the wire"\nrole = "optional"\ntransports = ["roce"]\n'
        f'needs_address = true\ncases = ["{ROCE}"]\n'
    )
    done = certifier.certify(*flags)
    assert done.code == 0
    assert any("wire" in line and standing in line for line in done.out.splitlines()[1:])
    assert certifier.verify().code == 0
