"""The lab device mlx5_0: the real driver and OpenSM, on the ConnectX model."""

import signal

import pytest
from shell_agent import guest_shell, make_suite

from verbs_conform import lab

pytestmark = pytest.mark.lab

PORTS = "/sys/class/infiniband/mlx5_0/ports"
STATE = f"cat {PORTS}/?/state {PORTS}/?/lid {PORTS}/1/lid_mask_count {PORTS}/1/pkeys/[01]"
FRESH = ["4: ACTIVE", "4: ACTIVE", "0x8", "0x10", "0", "0xffff", "0x0000"]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    with guest_shell(tmp_path_factory.mktemp("mlx5"), "mlx5_0") as shell:
        yield shell


def test_the_card_is_alone_and_both_ports_are_active(shell):
    assert shell.run("ls /sys/class/infiniband") == "mlx5_0"
    assert shell.run(STATE).splitlines() == FRESH
    assert shell.run(f"cat {PORTS}/1/link_layer") == "InfiniBand"
    assert shell.run("cat /sys/module/mlx5_core/parameters/prof_sel") == "0"
    assert {"mlx5_core", "mlx5_ib"} <= set(shell.guest.build_ids())


@pytest.mark.parametrize("far", ["198.18.0.2", "2001:db8:3::2"])
def test_traffic_between_the_ports_does_not_take_the_loopback(shell, far):
    assert " dev ib0 " in shell.run(f"ip route get {far} from {far[:-1]}1 oif ib0")


def test_reset_undoes_every_change_to_the_subnet(shell):
    shell.run("/lab/control pkeys mlx5_0:1 0x80a1 0x7fff")
    assert shell.run(f"cat {PORTS}/1/pkeys/[01]").split() == ["0x7fff", "0x80a1"]
    shell.run("/lab/control lid mlx5_0:1 40 && /lab/control lmc mlx5_0 2")
    assert shell.run(STATE).splitlines()[2:5] == ["0x28", "0x10", "2"]
    shell.run("/lab/control link mlx5_0:1 down")
    assert shell.run(STATE).splitlines()[:2] == ["1: DOWN", "4: ACTIVE"]
    shell.run("/lab/control link mlx5_0:1 up")
    assert shell.run(STATE).splitlines()[:2] == FRESH[:2]
    shell.run("/lab/control link mlx5_0:2 down && /lab/control reset")
    assert shell.run(STATE).splitlines() == FRESH


def test_reset_takes_partitions_back_without_a_new_subnet_manager(shell):
    shell.run("/lab/control pkeys mlx5_0:1 0x80a1 && /lab/control pkeys mlx5_0:2 0x00a1")
    manager = shell.run("cat /lab/run/mlx5_0/pid")
    shell.run("/lab/control reset")
    assert shell.run(f"cat {PORTS}/?/pkeys/1").split() == ["0x0000", "0x0000"]
    assert shell.run("cat /lab/run/mlx5_0/pid") == manager


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ("link mlx5_0:3 down", 2, "ports 1 and 2"),
        ("pkeys mlx5_0 8001", 2, "written like"),
        ("pkeys mlx5_0 0x8001 0x0001", 2, "twice"),
        ("lid mlx5_0 16", 2, "the other port"),
        ("remove-spare mlx5_0", 2, "not a spare"),
        ("impair mlx5_0 loss 1%", 3, "cannot be impaired"),
    ],
)
def test_control_tells_bad_arguments_from_what_the_card_cannot_do(
    shell, arguments, status, complaint
):
    code, output = shell.attempt(f"/lab/control {arguments}")
    assert (code, complaint in output) == (status, True)


def test_a_spare_comes_and_goes_and_teardown_unloads_the_drivers(tmp_path):
    with guest_shell(tmp_path, "mlx5_0") as shell:
        assert shell.run("/lab/control add-spare mlx5_0") == "mlx5_spare 198.18.1.1 ib2"
        assert "ACTIVE" in shell.run("rdma link show mlx5_spare/1")
        assert shell.run(STATE).splitlines() == FRESH  # Each query needs an interrupt of mlx5_0.
        assert shell.run("/lab/control reset && ls /sys/class/infiniband") == "mlx5_0"
        assert "mlx5" not in shell.run("/lab/teardown && ls /sys/class/infiniband /sys/module")


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGSEGV, "signal 11"), (signal.SIGSTOP, "stopped answering")]
)
def test_a_failure_of_the_model_ends_the_guest_and_is_named(tmp_path, number, cause):
    with guest_shell(tmp_path, "mlx5_0") as shell:
        shell.guest._qemu._models[0]._process.send_signal(number)
        with pytest.raises((EOFError, ConnectionError)):
            shell.run(STATE)
        failure = shell.guest.outside_failure()
    assert failure.startswith("The model connectx ")
    assert cause in failure


def test_a_panic_is_not_the_models_failure(tmp_path):
    with guest_shell(tmp_path, "mlx5_0") as shell:
        with pytest.raises(EOFError):
            shell.run("echo c >/proc/sysrq-trigger")
        assert shell.guest.outside_failure() is None


def test_a_suite_without_the_model_says_so(tmp_path):
    image = lab.prepare(lab.DEFAULT_KERNEL, print, devices=["mlx5_0"])
    guest = lab.Guest(image, make_suite(tmp_path / "suite"), tmp_path / "console.log")
    with guest, pytest.raises(lab.LabError, match=r"no model .*models/connectx"):
        guest.start()
