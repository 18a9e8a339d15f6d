"""Boots guests, and looks around in them."""

import dataclasses
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from shell_agent import SUITE, Shell, guest_shell, make_suite
from shell_program import write_program

from verbs_conform import lab
from verbs_conform.agent.attachment import Attachment
from verbs_conform.lab.kernel.module_file import read_module

pytestmark = pytest.mark.lab

AWKWARD_VALUE = "a b\n$(reboot) 'c' \"d\" \\ é"


@pytest.fixture(scope="module")
def image():
    return lab.prepare(lab.DEFAULT_KERNEL, print)


@pytest.fixture
def guest(image, tmp_path):
    with lab.Guest(image, make_suite(tmp_path / "suite"), tmp_path / "console.log") as guest:
        yield guest


@pytest.fixture(scope="module")
def shell(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    suite = make_suite(folder / "a suite,x=$y")
    with lab.Guest(image, suite, folder / "a,b.log", {"VALUE": AWKWARD_VALUE}, cpus=2) as guest:
        with ThreadPoolExecutor(1) as short_lived_thread:
            started = short_lived_thread.submit(Shell, guest).result()
        yield started


def test_devices_are_active_with_rxe1_first(shell):
    links = [line.split() for line in shell.run("rdma link").splitlines()]
    assert [(link[1], link[3]) for link in links] == [
        ("rxe1/1", "ACTIVE"),
        ("rxe0/1", "ACTIVE"),
        ("siw0/1", "ACTIVE"),
    ]
    assert set(shell.run("stat -c %a /dev/infiniband/*").split()) == {"666"}


def test_a_guest_reports_its_modules_and_refuses_to_pass_one_off_as_another(image, tmp_path):
    siw = read_module(image.kernel.with_name("modules") / "siw.ko")
    claimed = dataclasses.replace(image, replaced={"siw": "0123"})
    with lab.Guest(claimed, make_suite(tmp_path / "suite"), tmp_path / "console.log") as guest:
        with pytest.raises(lab.LabError, match=f"runs build {siw.build_id} of siw, not yours"):
            guest.start()
        assert len(guest.build_ids()["vmlinux"]) == 40


@pytest.mark.parametrize(("name", "held"), [("siw0", "siw0"), ("rxe1", "rxe0 rxe1")])
def test_a_guest_holds_only_the_device_that_is_asked_for(tmp_path, name, held):
    with guest_shell(tmp_path, name) as shell:
        assert shell.run("echo $(ls /sys/class/infiniband)") == held


def test_variables_arrive_as_data(shell):
    assert shell.run("printenv VALUE") == AWKWARD_VALUE


def test_guest_has_what_cases_need(shell):
    shell.run('touch "$TMPDIR/file" /dev/shm/file')
    shell.run("echo 1 >/sys/kernel/debug/clear_warn_once")
    assert shell.run("nproc") == "2"
    assert int(shell.run("cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")) > 0


def test_an_unprivileged_user_can_open_the_devices_and_write_files(shell):
    files = '/dev/infiniband/* /dev/udmabuf "$TMPDIR/mine" /dev/hugepages/mine'
    nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    script = f'for file in {files}; do : <>"$file"; done; id -u'
    assert shell.run(f"{nobody} sh -ec '{script}'") == "65534"


def test_host_is_read_only_even_to_a_remount(shell, tmp_path):
    shell.attempt("mount -o remount,rw /lab/host")
    status, output = shell.attempt(f"LC_ALL=C touch '/lab/host{tmp_path}/file'")
    assert status != 0
    assert "Read-only" in output
    assert not (tmp_path / "file").exists()


def test_guest_has_only_virtual_links_and_no_default_route(shell):
    assert shell.run("ls /sys/devices/virtual/net") == shell.run("ls /sys/class/net")
    assert shell.run("ip route show default; ip -6 route show default") == ""


def test_impairment_applies_to_the_named_direction(shell):
    def impaired():
        lines = shell.run("tc qdisc").splitlines()
        return {line.split()[4] for line in lines if "netem" in line}

    assert shell.run("/lab/control link-peer rxe0") == "rxe1 192.0.2.2"
    shell.run("/lab/control impair rxe0 in loss 5%")
    assert impaired() == {"v1"}
    shell.run("/lab/control impair rxe0 delay 1ms; /lab/control impair siw0 loss 1%")
    assert impaired() == {"v0", "v1", "lo"}
    assert "loss" not in shell.run("tc qdisc show dev v1")
    shell.run("/lab/control restore rxe0")
    assert impaired() == {"lo"}
    shell.run("/lab/control reset")
    assert impaired() == set()


@pytest.mark.parametrize("device", lab.DEFAULT_DEVICES)
def test_a_spare_can_be_disturbed_and_removed(shell, device):
    name, address, netdev = shell.run(f"/lab/control add-spare {device}").split()
    assert "ACTIVE" in shell.run(f"rdma link show {name}/1")
    assert address in shell.run(f"ip address show {netdev}")

    mac = shell.run(f"cat /sys/class/net/{netdev}/address")
    shell.run(f"/lab/control change-address {name}")
    assert shell.run(f"cat /sys/class/net/{netdev}/address") != mac

    extra = shell.run(f"/lab/control add-ip {name}")
    assert extra in shell.run(f"ip address show {netdev}")
    shell.run(f"/lab/control del-ip {name}")
    assert extra not in shell.run(f"ip address show {netdev}")

    shell.run(f"/lab/control link {name} down")
    assert "state DOWN" in shell.run(f"ip link show {netdev}")

    shell.run("/lab/control reset")
    assert "spare" not in shell.run("rdma link; ip link")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("remove-spare rxe0", "not a spare"),
        ("link rxe_spare7 down", "no device"),
        ("impair mlx5_0 loss 1%", "no device"),
        ("impair rxe0 out", "netem's arguments"),
        ("explode rxe0", "no command"),
    ],
)
def test_control_refuses_bad_arguments(shell, arguments, complaint):
    status, output = shell.attempt(f"/lab/control {arguments}")
    assert status == 2
    assert complaint in output


def test_outside_the_lab_dynamic_debug_is_put_back_as_it_was(shell):
    """Without --lab-control, the agent takes the guest for somebody's host."""
    control = "/proc/dynamic_debug/control"
    shell.run(f"echo 'func rxe_qp_chk_init +p' >{control}")
    before = shell.run(f"grep ' =p ' {control}")
    assert "rxe_qp_chk_init" in before
    case = {"binary": "verbs/qp/create_caps", "deadline": 120, "folder": str(SUITE)}
    case["id"] = "verbs/qp/create_caps/returns_at_least_the_request[rc]"
    wrapper = ["sh", "-c", f"grep -c ' =p ' {control}"]
    seen = bytearray()
    queries = {"dynamic_debug": ["file rxe_qp.c"], "wrapper": wrapper}
    request = shell.agent.request_to_run(case, [], {}, **queries)
    Attachment(seen.extend, seen.extend).converse(shell.agent, request)
    assert int(seen) > len(before.splitlines())
    assert shell.run(f"grep ' =p ' {control}") == before


def test_teardown_unloads_the_drivers(guest):
    shell = Shell(guest)
    shell.run("/lab/control add-spare siw0 && /lab/teardown")
    assert shell.run("ls /sys/class/infiniband") == ""
    assert not {"rdma_rxe", "siw"} & set(shell.run("ls /sys/module").split())


def test_a_panic_ends_the_stream_and_the_guest_restarts(guest):
    shell = Shell(guest)
    offset = guest.console_size()
    with pytest.raises(EOFError):
        shell.run("echo c >/proc/sysrq-trigger")
    assert guest.outside_failure() is None
    assert "Kernel panic" in guest.console_since(offset)

    assert "rxe0" in Shell(guest).run("rdma link")
    assert guest.alive()
    assert "Kernel panic" in guest.console_since(0)
    guest.stop()
    guest.stop()
    assert not guest.alive()
    assert guest.outside_failure() is None


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "signal 9"), (signal.SIGTERM, "from outside")]
)
def test_a_qemu_killed_from_outside_is_told_from_a_guest_that_died(guest, number, cause):
    stream = Shell(guest).agent.stream
    assert guest.outside_failure() is None
    guest._qemu._process.send_signal(number)
    assert stream.recv(1) == b""
    guest.stop()
    assert cause in guest.outside_failure()


def test_an_agent_that_fails_is_quoted(image, tmp_path):
    write_program(tmp_path / "suite/agent", "echo no such library >&2\nexit 127")
    with lab.Guest(image, tmp_path / "suite", tmp_path / "console.log") as guest:
        with pytest.raises(lab.LabError, match="no such library"):
            guest.start()
        assert not guest.alive()


def test_a_suite_under_a_folder_of_the_guests_own_runs(image, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        suite = make_suite(Path(folder) / "suite")
        if os.statvfs(folder).f_flag & os.ST_NOEXEC:
            pytest.skip("/dev/shm is mounted noexec")
        with lab.Guest(image, suite, tmp_path / "console.log") as guest:
            assert Shell(guest).run("echo here") == "here"


def test_a_damaged_snapshot_is_replaced_and_then_used(image, tmp_path, monkeypatch):
    monkeypatch.setattr(lab.vm.guest, "kvm_usable", lambda: False)
    image = dataclasses.replace(image, kernel=Path(shutil.copy(image.kernel, tmp_path)))
    with lab.Guest(image, make_suite(tmp_path / "suite"), tmp_path / "console.log") as guest:
        guest.start()
        first_boot = guest.console_size()
        [state] = tmp_path.glob("snapshot-*/state")
        with state.open("r+b") as file:  # In the guest's memory, where QEMU does not notice.
            file.seek(state.stat().st_size // 2)
            file.write(b"damaged")
        Shell(guest).run("touch /lab/tmp/trace")
        assert "taints kernel" in guest.console_since(first_boot)
        offset = guest.console_size()
        assert Shell(guest).run("ls /lab/tmp") == ""
        assert "taints kernel" in guest.console_since(0)
        assert "taints kernel" not in guest.console_since(offset)


def test_emulation_takes_over_when_kvm_fails(guest, monkeypatch):
    real = lab.vm.guest.machine_command
    monkeypatch.setattr(lab.vm.guest, "kvm_usable", lambda: True)
    monkeypatch.setattr(
        lab.vm.guest,
        "machine_command",
        lambda *arguments: ["false"] if "kvm" in arguments else real(*arguments),
    )
    assert Shell(guest).run("echo here") == "here"


RUNNER = """
import sys
from pathlib import Path
from verbs_conform import lab
folder = Path(sys.argv[1])
lab.Guest(lab.prepare(lab.DEFAULT_KERNEL, str), folder / "suite", folder / "log").start()
print("up", flush=True)
sys.stdin.read()
"""


def test_qemu_is_out_of_ctrl_cs_reach_and_dies_with_the_runner(image, tmp_path):
    make_suite(tmp_path / "suite")
    with subprocess.Popen(
        [sys.executable, "-c", RUNNER, tmp_path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    ) as runner:
        assert runner.stdout.readline() == b"up\n"
        threads = Path(f"/proc/{runner.pid}/task").glob("*/children")
        (qemu,) = [int(pid) for children in threads for pid in children.read_text().split()]
        assert Path(f"/proc/{qemu}/comm").read_text().startswith("qemu")
        assert os.getpgid(qemu) != os.getpgid(runner.pid)
        exit_notice = os.pidfd_open(qemu)
        runner.kill()
    assert select.select([exit_notice], [], [], 60)[0]
    os.close(exit_notice)
