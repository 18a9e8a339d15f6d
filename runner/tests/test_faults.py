"""What a run makes of kernel reports, lost agents and guests, and interruption."""

import os
import signal
import subprocess
import time

import pytest
from bench import OOPS, UD, WARNING, failure

from verbs_conform import lab
from verbs_conform.agent import client as agent
from verbs_conform.backends.local import LocalMachine

FOREIGN_WARNING = ["WARNING: CPU: 0 PID: 9 at fs/ext4/inode.c:11 ext4_write+0x1/0x20 [ext4]"]


def seen(case):
    return [check["seen"] for check in case["failed_checks"]]


def test_a_kernel_warning_in_rdma_code_fails_a_passing_case(bench):
    bench.cases[UD] = {"kernel_log": WARNING}
    assert bench.run().code == 1
    assert seen(bench.case(UD)) == ["WARNING in rxe_pool_cleanup"]


def test_a_report_from_parallel_cases_goes_to_the_one_that_causes_it_alone(bench):
    bench.cases[UD] = {"kernel_log": WARNING}
    bench.cases["verbs/cq/poll"] = {"kernel_log": WARNING, "once": str(bench.folder / "seen")}
    assert bench.run("--jobs", "2").code == 1
    assert bench.outcomes() == ["pass", "fail", "pass", "pass"]
    assert bench.results()["stray_reports"] == []


def test_a_report_that_no_case_causes_alone_still_fails_the_run(bench):
    bench.cases[UD] = {"kernel_log": WARNING, "once": str(bench.folder / "seen")}
    done = bench.run("--jobs", "2")
    assert (done.code, bench.outcomes()) == (1, ["pass"] * 4)
    assert f"In flight were: {UD}" in done.out
    assert "WARNING in rxe_pool_cleanup" in (bench.out / "junit.xml").read_text()


def test_a_warning_with_no_rdma_frame_fails_only_in_the_lab(bench, scripted_lab):
    bench.cases[UD] = {"kernel_log": FOREIGN_WARNING}
    on_the_host = bench.run()
    assert on_the_host.code == 0
    assert "WARNING in ext4_write, with no RDMA frame" in on_the_host.out
    assert bench.run("--lab").code == 1


def test_dropped_records_are_said(bench):
    bench.cases[UD] = {"records_dropped": 12}
    assert f"{UD}: 12 of its records" in bench.run().out


def test_an_unreadable_kernel_log_is_said(bench):
    bench.host["kernel_log"] = False
    bench.cases[UD] = {"kernel_log": None}
    assert "kernel log was unreadable" in bench.run().out
    assert bench.case(UD)["kernel_log"] is None


def test_the_lab_tests_its_two_devices_and_passes_steering_variables(
    bench, scripted_lab, monkeypatch
):
    monkeypatch.setenv("RDMAV_FORK_SAFE", "1")
    assert bench.run("--lab").code == 0
    assert [run["device"] for run in bench.results()["runs"]] == ["rxe0", "siw0"]
    assert scripted_lab[0].variables["RDMAV_FORK_SAFE"] == "1"
    assert "HOME" not in scripted_lab[0].variables


def test_only_parallel_cases_get_a_second_cpu(bench, scripted_lab):
    bench.catalogue[0]["tags"] = ["parallel"]
    assert bench.run("--lab").code == 0
    assert [guest.cpus for guest in scripted_lab] == [1, 2]
    assert [request["case"] for request in bench.requests()[-2:]] == [bench.catalogue[0]["id"]] * 2
    assert len(bench.requests("teardown")) == 2


def test_every_case_can_be_given_a_second_cpu(bench, scripted_lab):
    assert bench.run("--lab", "--lab-cpus", "2").code == 0
    assert [guest.cpus for guest in scripted_lab] == [2]
    assert "--lab-cpus" in bench.results()["runs"][0]["rerun"]


def test_a_panic_costs_one_case(bench, scripted_lab):
    console = "".join(f"[   12.5] {line}\r\n" for line in OOPS)
    bench.cases[f"{UD}@siw0"] = {"act": "die", "console": console}
    assert bench.run("--lab").code == 1
    assert bench.outcomes(0) == ["pass"] * 4
    assert bench.outcomes(1) == ["pass", "crash", "pass", "pass"]
    assert seen(bench.case(UD, 1)) == ["oops in siw_qp_modify"]
    assert "NULL pointer" in bench.case(UD, 1)["console_log"]
    assert len(scripted_lab) == 2


def test_a_qemu_that_is_killed_from_outside_is_not_the_devices_crash(
    bench, scripted_lab, monkeypatch
):
    monkeypatch.setattr(LocalMachine, "outside_failure", lambda _: "QEMU was killed by SIGKILL")
    bench.cases[UD] = {"act": "die"}
    bench.run("--lab", "--device", "rxe0")
    assert bench.outcomes() == ["pass", "error", "pass", "pass"]
    assert (bench.case(UD)["harm"], bench.case(UD)["message"]) == (
        None,
        "QEMU was killed by SIGKILL",
    )


def test_a_freeze_costs_one_case(bench, scripted_lab, monkeypatch):
    monkeypatch.setattr(agent, "GRACE_SECONDS", 0.1)
    bench.catalogue[1]["deadline"] = 0.1
    bench.cases[UD] = {"act": "freeze"}
    bench.run("--lab", "--device", "rxe0")
    assert bench.outcomes() == ["pass", "timeout", "pass", "pass"]


@pytest.mark.parametrize(
    ("reply", "guests"),
    [
        ({"kernel_log": WARNING}, 1),
        ({"kernel_log": OOPS}, 2),
        ({"outcome": "error", "reset_failed": True}, 2),
        ({"outcome": "timeout", "unkillable": True}, 2),
    ],
)
def test_a_damaged_guest_is_replaced(bench, scripted_lab, reply, guests):
    bench.cases[UD] = reply
    assert bench.run("--lab", "--device", "rxe0").code == 1
    assert (bench.outcomes().count("pass"), len(scripted_lab)) == (3, guests)


@pytest.mark.parametrize(
    ("teardown", "outcome"),
    [({"kernel_log": WARNING}, "fail"), ({"status": 1}, "fail"), ({"status": None}, "timeout")],
)
def test_a_bad_teardown_fails_the_run(bench, scripted_lab, teardown, outcome):
    bench.teardown = teardown
    done = bench.run("--lab", "--jobs", "2")
    assert (done.code, bench.results()["teardown"]["outcome"]) == (1, outcome)
    assert "lab/teardown" in done.out


def test_a_known_report_that_comes_by_chance_fails_the_teardown(bench, scripted_lab):
    bench.cases[UD] = {
        "kernel_log": [
            "WARNING: possible irq lock inversion dependency detected",
            "ffff8880 (clock-AF_INET){++.?}-{2:2}, at: siw_cm_llp_state_change+0x20/0x224 [siw]",
        ]
    }
    assert bench.run("--lab", "--device", "rxe0").code == 1
    assert (set(bench.outcomes()), len(scripted_lab)) == ({"pass"}, 2)
    [finding] = bench.results()["teardown"]["finding"]
    assert finding["id"] == "siw-callback-lock-allows-softirqs"


@pytest.mark.parametrize(("reports", "outcome"), [(2, "pass"), (1, "fail")])
def test_a_report_comes_by_chance_only_with_the_rest_of_its_bug(
    bench, scripted_lab, reports, outcome
):
    log = [
        "WARNING: CPU: 0 PID: 26 at lib/refcount.c:28 refcount_warn_saturate+0xbe/0x110",
        "WARNING: CPU: 0 PID: 26 at siw_cm.c:449 siw_cep_put+0x121/0x130 [siw]",
    ]
    bench.cases[UD] = {"kernel_log": log[:reports]}
    assert bench.run("--lab", "--device", "siw0").code == 1
    assert bench.case(UD)["outcome"] == outcome


TWO_KNOWN_BUGS = [
    "WARNING: CPU: 0 PID: 26 at lib/refcount.c:28 refcount_warn_saturate+0xbe/0x110",
    "WARNING: CPU: 0 PID: 26 at siw_cm.c:449 siw_cep_put+0x121/0x130 [siw]",
    "WARNING: possible irq lock inversion dependency detected",
    "ffff8880 (clock-AF_INET){++.?}-{2:2}, at: siw_cm_llp_state_change+0x20/0x224 [siw]",
]


def test_known_bugs_that_come_together_in_the_teardown_are_known_and_gated(bench, scripted_lab):
    run = ("--lab", "--device", "siw0")
    bench.teardown = {"kernel_log": TWO_KNOWN_BUGS}
    bench.run(*run)
    assert {each["id"] for each in bench.results()["teardown"]["finding"]} == {
        "siw-callback-lock-allows-softirqs",
        "siw-closing-a-connection-warns",
    }
    bench.command("baseline", bench.out, "--out", "known.toml")
    assert bench.run(*run, "--baseline", "known.toml").code == 0

    new = "WARNING: CPU: 0 PID: 26 at siw_qp.c:1 siw_qp_modify+0x1/0x2 [siw]"
    bench.teardown = {"kernel_log": [new, *TWO_KNOWN_BUGS]}
    assert bench.run(*run, "--baseline", "known.toml").code == 1
    assert not bench.results()["teardown"].get("finding")


def test_a_users_host_is_never_torn_down(bench):
    bench.run()
    assert bench.requests("teardown") == []


def fail_boots(monkeypatch, numbers):
    boot, boots = lab.Guest, iter(range(1, 100))

    def refuse():
        raise lab.LabError("no room")

    def guest(*arguments):
        machine = boot(*arguments)
        if next(boots) in numbers:
            machine.start = refuse
        return machine

    monkeypatch.setattr(lab, "Guest", guest)


def test_a_lab_that_does_not_boot_is_69(bench, scripted_lab, monkeypatch):
    fail_boots(monkeypatch, {1})
    done = bench.run("--lab")
    assert done.code == 69
    assert "no room" in done.err


def test_a_guest_that_does_not_restart_leaves_the_run_incomplete(bench, scripted_lab, monkeypatch):
    fail_boots(monkeypatch, {2})
    bench.cases[UD] = {"act": "die"}
    done = bench.run("--lab", "--device", "rxe0")
    assert (done.code, bench.outcomes()) == (2, ["pass", "crash", "notrun", "notrun"])
    assert "no room" in done.out


def test_another_worker_takes_the_work_of_a_lost_one(bench, scripted_lab, monkeypatch):
    fail_boots(monkeypatch, {3})
    bench.cases["verbs/qp/create[rc]"] = {"act": "die"}
    bench.run("--lab", "--device", "rxe0", "--jobs", "2")
    assert bench.outcomes() == ["crash", "pass", "pass", "pass"]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ({"act": "die"}, "crash"),
        ({"act": "drop"}, "error"),
        ({"act": "babble"}, "error"),
        ({"error": "no such binary"}, "error"),
        ({"outcome": "splendid"}, "error"),
    ],
)
def test_an_agent_that_misbehaves_costs_one_case(bench, reply, outcome):
    bench.cases[UD] = reply
    assert bench.run().code == 1
    assert bench.outcomes() == ["pass", outcome, "pass", "pass"]


def test_an_unkillable_process_ends_a_run_on_a_host(bench):
    bench.cases[UD] = {"outcome": "timeout", "unkillable": True}
    done = bench.run()
    assert (done.code, bench.outcomes()) == (2, ["pass", "timeout", "notrun", "notrun"])
    assert "could not be killed" in done.out


def run_until_frozen(bench):
    bench.cases = {"verbs/qp/create[rc]": failure(), UD: {"act": "freeze"}}
    runner = bench.spawn("verbs_conform", "--out", bench.next_out())
    while UD not in (bench.suite / "requests.jsonl").read_text():
        assert runner.poll() is None, runner.stdout.read()
        time.sleep(0.02)
    return runner


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_writes_its_results_so_far(bench, number):
    runner = run_until_frozen(bench)
    runner.send_signal(number)
    out, _ = runner.communicate(timeout=60)
    assert (runner.returncode, bench.outcomes()) == (2, ["fail", "notrun", "notrun", "notrun"])
    assert "INTERRUPTED" in out
    with pytest.raises(ProcessLookupError):
        os.kill(bench.requests()[-1]["pid"], 0)


def test_report_recovers_a_killed_run_from_its_journal(bench):
    runner = run_until_frozen(bench)
    runner.kill()
    runner.communicate()
    done = bench.command("report", bench.out, "--out", bench.out)
    assert bench.outcomes() == ["fail", "notrun", "notrun", "notrun"]
    assert f"{UD}: it was running when the run ended" in done.out


def test_a_reader_that_leaves_does_not_cost_the_results(bench):
    runner = bench.spawn("verbs_conform", "-v", "--out", bench.next_out(), stderr=subprocess.PIPE)
    runner.stdout.close()
    assert (runner.stderr.read(), runner.wait(60)) == ("", 0)
    assert bench.outcomes() == ["pass"] * 4
