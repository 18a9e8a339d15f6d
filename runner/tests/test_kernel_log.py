"""Finding and naming the kernel's reports."""

import pytest
from bench import OOPS, WARNING

from verbs_conform.agent.survey import Device, Port
from verbs_conform.execution.kernel_log import find_reports
from verbs_conform.inventory.ports import PortUnderTest

DEVICE = Device("novel_0", driver="novel", bus_address="0000:03:00.0")
PORT = PortUnderTest(None, DEVICE, Port(1, "IBV_PORT_ACTIVE", "roce", netdev="eth2"))


@pytest.mark.parametrize(
    ("log", "names"),
    [
        (WARNING, ["WARNING in rxe_pool_cleanup"]),
        (WARNING + WARNING, ["WARNING in rxe_pool_cleanup"] * 2),
        ([*OOPS, "Kernel panic - not syncing: Fatal exception"], ["oops in siw_qp_modify"]),
        (
            ["WARNING: lib/refcount.c:28 at refcount_warn_saturate+0xba/0x110, CPU#1: a/77"],
            ["WARNING in refcount_warn_saturate"],
        ),
        (
            ["<3>[  8.10] BUG: KASAN: slab-use-after-free in rxe_requester+0x1f/0x30 [rdma_rxe]"],
            ["KASAN slab-use-after-free in rxe_requester"],
        ),
        (
            ["UBSAN: shift-out-of-bounds in ./include/linux/log2.h:57:13"],
            ["UBSAN shift-out-of-bounds in log2.h"],
        ),
        (
            ["WARNING: possible circular locking dependency detected"],
            ["lockdep possible circular locking dependency detected"],
        ),
        (
            [
                "kernel BUG at mm/slub.c:553!",
                "Oops: invalid opcode: 0000",
                "RIP: 0010:kfree+0x1/0x2",
            ],
            ["BUG in kfree"],
        ),
        (
            [
                "WARNING: possible recursive locking detected",
                "ffff8880 (&qp->lock){..-.}-{2:2}, at: rxe_flush.isra.0+0x1f/0x30 [rdma_rxe]",
                " rxe_sender+0x1f/0x30 [rdma_rxe]",
            ],
            ["lockdep possible recursive locking detected in rxe_flush"],
        ),
        (["[   8.10] [ BUG: Invalid wait context ]"], ["lockdep Invalid wait context"]),
        (
            ["INFO: trying to register non-static key.", " siw_sq_flush+0x1/0x2 [siw]"],
            ["lockdep trying to register non-static key in siw_sq_flush"],
        ),
        (
            [
                "BUG: sleeping function called from invalid context at kernel/locking/rwsem.c:1",
                " down_write+0x1/0x2",
                " close_socket+0x1/0x2 [siw]",
            ],
            ["BUG sleeping function called from invalid context in close_socket"],
        ),
        (
            [
                "WARNING: CPU: 0 PID: 9 at lib/debugobjects.c:1 debug_print_object+0x1/0x2",
                " rxe_qp_do_cleanup+0x1/0x2 [rdma_rxe]",
            ],
            ["WARNING in rxe_qp_do_cleanup"],
        ),
        (["watchdog: BUG: soft lockup - CPU#0 stuck for 26s! [a:7]"], ["BUG soft lockup"]),
        (["INFO: task a:77 blocked for more than 120 seconds."], ["hung task"]),
        (["rcu: INFO: rcu_preempt self-detected stall on CPU"], ["RCU stall"]),
        (["rdma_rxe: loaded", "infiniband rxe0: set active", "a: DEBUG: no WARNING: here"], []),
    ],
)
def test_a_report_gets_a_name_without_addresses_or_line_numbers(log, names):
    assert [report.name for report in find_reports(log)] == names


@pytest.mark.parametrize(
    ("line", "silences"),
    [
        ("WARNING: CPU: 0 PID: 9 at mm/gup.c:1 pin+0x1/0x2", False),
        ("WARNING: CPU: 0 PID: 9 at kernel/locking/mutex.c:1 __mutex_lock+0x1/0x2", True),
        ("WARNING: a/77 still has locks held!", True),
        ("UBSAN: shift-out-of-bounds in ./include/linux/log2.h:57:13", True),
    ],
)
def test_only_a_plain_warning_leaves_the_checkers_on(line, silences):
    assert [report.may_silence_later_ones for report in find_reports([line])] == [silences]


@pytest.mark.parametrize(
    ("line", "is_rdma"),
    [
        (" ib_uverbs_ioctl+0x9b/0x100 [ib_uverbs]", True),
        (" post+0x9b/0x100 [novel]", True),
        (" ? ib_uverbs_ioctl+0x9b/0x100 [ib_uverbs]", False),
        (" fib_lookup+0x9b/0x100", False),
        (" cma_release+0x9b/0x100", False),
        (" cma_release_port+0x9b/0x100", True),
        (" mlx5e_xmit+0x9b/0x100 [novel]", False),
        (" mlx5_cmd_exec+0x9b/0x100 [mlx5_core]", False),
        ("Modules linked in: rdma_rxe ib_core novel", False),
    ],
)
def test_only_a_reliable_frame_ties_a_report_to_rdma(line, is_rdma):
    [report] = find_reports(["WARNING: CPU: 0 PID: 9 at mm/gup.c:1 pin+0x1/0x2", line])
    assert report.concerns(PORT) is is_rdma


@pytest.mark.parametrize(
    ("line", "ours", "another"),
    [
        ("DMAR: [DMA Read NO_PASID] Request device [{}] fault addr 0x10", "03:00.0", "00:02.0"),
        ("mlx5_core 0000:{}: print_health_info:1:(pid 0): synd 0x1: error", "03:00.0", "03:00.1"),
        ("unregister_netdevice: waiting for {} to become free. Usage count = 2", "eth2", "eth21"),
    ],
)
def test_a_report_without_frames_concerns_the_device_that_it_names(line, ours, another):
    reports = find_reports([line.format(ours), line.format(another)])
    assert [report.concerns(PORT) for report in reports] == [True, False]
