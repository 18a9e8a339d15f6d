"""A run harms no host, hides no harm, and keeps nothing private in its results."""

import pytest
from bench import ACCEPT, OOPS, POLL, RC, UD, WARNING, device, entry, port

from verbs_conform.findings import shipped

FLEET = ("--host", "a", "--host", "b", "--host", "c")
WARNED, OOPSED = 1 << 9, 1 << 7
FOREIGN = ["WARNING: CPU: 0 PID: 9 at fs/ext4/inode.c:11 ext4_write+0x1/0x20 [ext4]"]


def everything_written(bench):
    return "".join(file.read_text() for file in bench.out.rglob("*") if file.is_file())


@pytest.fixture
def known_oops(bench):
    name = shipped().cases_of("siw-empty-gather-entry-oopses")[0]
    bench.catalogue.append(entry(name))
    bench.devices = [device("rxe0"), device("siw0", port(transport="iwarp"))]
    return name


def test_a_case_that_is_known_to_oops_is_withheld_from_that_driver(bench, known_oops):
    assert bench.run().code == 0
    on_rxe, on_siw = bench.case(known_oops, 0), bench.case(known_oops, 1)
    assert (on_rxe["outcome"], on_siw["outcome"]) == ("pass", "skip")
    assert "siw-empty-gather-entry-oopses" in on_siw["message"]
    assert [each["case"] for each in bench.requests()].count(known_oops) == 1


@pytest.mark.parametrize("flag", ["--allow-oops", "--lab"])
def test_it_runs_on_request_and_in_the_lab(bench, scripted_lab, known_oops, flag):
    bench.run(flag, "--finding", "siw-empty-gather-entry-oopses")
    assert bench.outcomes(1) == ["pass"]


@pytest.mark.parametrize("tags", [[], ["provisional"]])
@pytest.mark.parametrize(
    "reply", [{"kernel_log": OOPS}, {"kernel_log": None, "taint_after": OOPSED}]
)
def test_an_oops_is_red_and_ends_a_hosts_run(bench, reply, tags):
    bench.catalogue[1]["tags"], bench.cases[UD] = tags, reply
    done = bench.run()
    assert (done.code, bench.outcomes()) == (1, ["pass", "fail", "notrun", "notrun"])
    assert "Reboot the host" in done.out


def test_an_oops_elsewhere_in_the_kernel_is_red_but_not_the_devices(bench):
    bench.cases[UD] = {"kernel_log": [*OOPS[:2], "RIP: 0010:ext4_write+0x1c/0x90 [ext4]"]}
    assert (bench.run().code, bench.case(UD)["owner"]) == (1, "kernel")


@pytest.mark.parametrize(("log", "code"), [(None, 1), ([], 1), (FOREIGN, 0)])
def test_a_new_warning_taint_is_red_unless_the_log_shows_unrelated_code(bench, log, code):
    bench.cases[ACCEPT] = {"kernel_log": log, "taint_after": WARNED}
    assert bench.run().code == code


def test_a_taint_that_comes_between_two_cases_is_not_lost(bench):
    bench.cases[ACCEPT] = {"kernel_log": None, "taint_before": WARNED, "taint_after": WARNED}
    assert (bench.run().code, bench.case(ACCEPT)["harm"]) == (1, "taint")


def test_a_warning_after_the_last_case_is_red(bench, hosts):
    bench.give_host("h", health={"kernel_log": WARNING})
    done = bench.run("--host", "h", POLL)
    assert (done.code, bench.outcomes()) == (1, ["pass"])
    assert "WARNING in rxe_pool_cleanup" in done.out


@pytest.mark.parametrize("fatal", [{"act": "die"}, {"kernel_log": OOPS}])
def test_a_fatal_case_costs_a_fleet_one_host(bench, hosts, fatal):
    bench.cases[POLL] = fatal
    bench.give_host("c", device("rxe0", firmware="another kind"))
    assert bench.run(*FLEET).code == 1
    results = [bench.case(POLL, run) for run in range(3)]
    assert [each["outcome"] for each in results].count("skip") == 2
    assert sum("because it crashed" in each["message"] for each in results) == 2


def test_a_dropped_connection_is_not_the_devices_crash(bench, hosts):
    bench.cases[UD] = {"act": "drop", "once": str(bench.folder / "dropped")}
    assert (bench.run("--host", "h").code, bench.outcomes()) == (0, ["pass"] * 4)
    assert "it ran twice" in bench.case(UD)["notices"][0]


def test_a_connection_that_is_lost_with_an_oops_is(bench, hosts):
    bench.cases[UD] = {"act": "drop", "taint": OOPSED}
    assert bench.run("--host", "h").code == 1
    assert bench.outcomes() == ["pass", "crash", "notrun", "notrun"]


def test_a_lost_host_is_red_in_a_provisional_case(bench, hosts):
    bench.catalogue[1]["tags"], bench.cases[UD] = ["provisional"], {"act": "die"}
    assert bench.run("--host", "h").code == 1


@pytest.mark.parametrize("flags", [[], ["--device", "bad0"]])
def test_a_provider_that_crashes_on_opening_is_a_failure(bench, flags):
    bench.devices.append({"name": "bad0", "obstacle": "crashed", "ports": []})
    done = bench.run(*flags)
    assert (done.code, "bad0" in done.out.splitlines()[-1]) == (1, True)


def test_the_results_hold_nothing_unrelated(bench, hosts):
    private = ["[UFW BLOCK] IN=v0 MAC=52:54:00:aa SRC=192.0.2.77", "usb 1-1: SerialNumber: S3R1AL"]
    bench.cases[RC] = {"kernel_log": private}
    bench.cases[UD] = {"kernel_log": [*WARNING, *private, " rxe_free+0x1/0x2 [rdma_rxe]"]}
    bench.host["variables"] = {"RDMA_LAB_TOKEN": "s3cret", "RDMAV_FORK_SAFE": "1"}
    bench.host["boot_id"] = "the-boot-id"
    bench.devices = [device("rxe0", guid="5054:00ff:feed"), device("unannounced0")]
    hosts.take_down("b")
    bench.run("--host", "a", "--host", "b", "--device", "rxe0")

    written = everything_written(bench)
    markers = ["UFW", "S3R1AL", "s3cret", "the-boot-id", "00ff:feed", "unannounced", "Example Corp"]
    assert [each for each in markers if each in written] == []
    assert bench.case(UD)["kernel_log"] == [WARNING[1], "rxe_free+0x1/0x2 [rdma_rxe]"]
    assert bench.results()["runs"][0]["environment"]["variables"] == {"RDMAV_FORK_SAFE": "1"}


def test_doctor_keeps_the_log_of_a_machine_that_failed(bench, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    bench.command("doctor")
    assert list(tmp_path.glob("verbs-conform-*")) == []
    bench.devices = "not a list"
    assert bench.command("doctor").code == 69
    assert len(list(tmp_path.glob("verbs-conform-*/*.log"))) == 1


@pytest.mark.parametrize("command", ["reproduce", "bug-report"])
def test_a_reproducer_of_a_disruptive_case_needs_to_be_asked_for(bench, command):
    bench.catalogue = [entry("verbs/exhaust", tags=["disruptive"])]
    (bench.suite / "c_runtime").mkdir(parents=True)
    for name in ("program", "replay", "wire"):
        (bench.suite / f"c_runtime/{name}.h").touch()

    done = bench.command(command, "verbs/exhaust")
    assert (done.code, "--tag disruptive" in done.err, bench.requests()) == (4, True, [])
    assert bench.command(command, "verbs/exhaust", "--tag", "disruptive").code == 5
    assert bench.requests()
