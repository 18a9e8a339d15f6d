"""`verbs-conform doctor`"""

import pytest
from bench import device, port


def test_it_lists_ports_transports_and_gids(bench):
    done = bench.command("doctor")
    assert done.code == 0
    assert "port 1: roce, IBV_PORT_ACTIVE" in done.out
    assert "::ffff:192.0.2.1  (default)" in done.out
    assert "problem" not in done.out


def test_it_gives_the_numbers_that_a_waiver_needs(bench):
    bench.devices = [device("mlx5_0", vendor_id=0x02C9)]
    assert "vendor_id 0x02c9, part_id 4123" in bench.command("doctor").out


def test_no_device_is_69(bench):
    bench.devices = []
    done = bench.command("doctor")
    assert done.code == 69
    assert "--lab" in done.out


@pytest.mark.parametrize(
    ("only_device", "code", "remedy"),
    [
        (device("a0", port(state="IBV_PORT_DOWN")), 1, "ip link set v0 up"),
        (device("a0", port(state="IBV_PORT_INIT", transport="infiniband")), 1, "subnet manager"),
        (device("a0", port(full_member=False)), 1, "full member"),
        (device("a0", port(addresses=[])), 0, "ip address add"),
        (device("a0", obstacle="no_provider", ports=[]), 1, "ibverbs-providers"),
        (device("a0", obstacle="permission", ports=[]), 1, "/dev/infiniband/uverbs"),
        (device("a0", obstacle="no_uverbs", ports=[]), 1, "modprobe ib_uverbs"),
    ],
)
def test_a_devices_obstacle_has_its_remedy(bench, only_device, code, remedy):
    bench.devices = [only_device]
    done = bench.command("doctor")
    assert done.code == code
    assert remedy in done.out


def test_a_port_that_librdmacm_does_not_serve_needs_no_address(bench):
    bench.devices = [device("a0", port(addresses=[], transport="other"))]
    done = bench.command("doctor")
    assert (done.code, "IP address" in done.out) == (0, False)


@pytest.mark.parametrize(
    ("facts", "remedy"),
    [
        ({"memlock": 65536}, "ulimit -l"),
        ({"memlock": 6 << 20}, "cases that register more will skip"),
        ({"memlock": 64 << 20, "page_size": 65536}, "nearly all cases will skip"),
        ({"memlock": 66 << 20, "page_size": 65536}, "cases that register more will skip"),
        ({"taint": 1 << 7 | 1 << 9 | 1 << 12}, "tainted the kernel with D (oops), W (warning), so"),
        ({"rdma_cm": False}, "modprobe rdma_ucm"),
        ({"kernel_log": False}, "dmesg_restrict"),
    ],
)
def test_a_hosts_obstacle_has_its_remedy(bench, facts, remedy):
    bench.host.update(facts)
    assert remedy in bench.command("doctor").out


def test_with_lab_it_asks_a_guest(bench, scripted_lab):
    assert "siw0:1" in bench.command("doctor", "--lab").out
    assert len(scripted_lab) == 1
