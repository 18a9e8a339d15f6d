"""The flags of a run, declared once for `verbs-conform` and for pytest."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Callable

from verbs_conform_reports.model import ROLES

from .flag_values import (
    command_line,
    dynamic_debug_query,
    interface_or_address,
    ip_address,
    multicast_address,
    number_from,
    per_port,
    port_name,
    shard,
)
from .hosts import host_name

AddFlag = Callable[..., object]


def borrow_flags(add: AddFlag, names: str, own_help: Mapping[str, str]) -> None:
    """Adds the named flags of a run to another command, some with a help text of their own."""

    def add_if_named(flag: str, **rest: object) -> None:
        if flag in names.split():
            add(flag, **{**rest, "help": own_help.get(flag, rest["help"])})

    add_run_flags(add_if_named)


def _repeatable(add: AddFlag, flag: str, dest: str, metavar: str, **rest: object) -> None:
    add(flag, dest=dest, metavar=metavar, action="append", **rest)


def add_selection_flags(add: AddFlag) -> None:
    _repeatable(
        add, "--tag", "tags", "TAG", help="only cases with this tag; repeat for any of them"
    )
    _repeatable(add, "--exclude", "excludes", "PATTERN", help="leave these cases out")
    _repeatable(add, "--finding", "findings", "ID", help="only the cases that show this known bug")
    _repeatable(
        add,
        "--app",
        "applications",
        "NAME|FILE.toml",
        help="only the cases that this application relies on",
    )


def add_lab_flags(add: AddFlag) -> None:
    add("--lab", action="store_true", help="use the devices of a QEMU guest, not this host's")
    add(
        "--kernel",
        metavar="6.1|6.12|latest|debug|VERSION|DIR",
        help="the lab's kernel: Debian's newest build of a series, one with KASAN and lockdep, "
        "a version such as 6.12.122, a build tree or unpacked packages (default: 6.12)",
    )
    _repeatable(
        add,
        "--module",
        "modules",
        "FILE.ko",
        type=Path,
        help="load this module in place of the lab kernel's own; repeat for several",
    )
    _repeatable(
        add,
        "--module-source",
        "module_sources",
        "DIR",
        type=Path,
        help="build the driver in this folder for the lab's kernel, and load it as --module does",
    )
    add(
        "--lab-cpus",
        type=int,
        choices=(1, 2),
        help="the guest's CPUs (default: 2 for cases tagged `parallel`, otherwise 1)",
    )
    add(
        "--rdma-core",
        type=Path,
        metavar="DIR",
        help="load libibverbs, librdmacm and the providers from this build tree or prefix",
    )


def add_host_flags(add: AddFlag) -> None:
    _repeatable(
        add,
        "--host",
        "hosts",
        "HOST",
        type=host_name,
        help="run there, through ssh; repeat for a fleet",
    )
    add("--slurm", action="store_true", help="run on the nodes of this allocation, through srun")
    add(
        "--host-wait",
        type=number_from(float, 0, 86400),
        metavar="SECONDS",
        help="how long a host that died may take to come back (default: 600)",
    )


def add_peer_flags(add: AddFlag) -> None:
    add(
        "--peer",
        type=port_name,
        metavar="[HOST/]NAME[:PORT]|lab",
        help="put the far end on this other port, or in a second guest",
    )
    add("--peer-kernel", metavar="KERNEL", help="the second guest's kernel (default: --kernel)")
    add("--peer-gid-index", type=number_from(int, 0, 255), metavar="N", help="the peer's GID")
    add("--peer-address", type=ip_address, metavar="IP", help="the peer's address")
    add("--role", choices=ROLES, help="test the device in this role only (default: in both)")


def add_port_flags(add: AddFlag) -> None:
    _repeatable(
        add,
        "--device",
        "devices",
        "NAME[:PORT]",
        type=port_name,
        help="test this device; repeat for several (default: every active port). With --lab, "
        "`all` is one device of each kind",
    )
    _repeatable(
        add,
        "--gid-index",
        "gid_indexes",
        "[NAME[:PORT]=]N",
        type=per_port(number_from(int, 0, 255)),
        help="use this GID, not the one found by scanning",
    )
    _repeatable(
        add,
        "--address",
        "addresses",
        "[NAME[:PORT]=]IP",
        type=per_port(ip_address),
        help="use this address of the port, not the one found by scanning",
    )
    add("--impaired-link", action="store_true", help="the link loses or reorders packets")
    add(
        "--unreachable-address",
        type=ip_address,
        metavar="IP",
        help="let cases send to this address, where nothing answers",
    )
    add("--multicast-group", type=multicast_address, metavar="IP", help="let cases join this group")
    add(
        "--scripted-peer",
        type=interface_or_address,
        metavar="INTERFACE|IP",
        help="run the wire cases, with their script on this interface or address of the host",
    )


def add_execution_flags(add: AddFlag) -> None:
    add(
        "--jobs",
        type=number_from(int, 1, 256),
        metavar="N",
        help="cases in flight (default: up to 4 on one host, or two guests a CPU in the lab)",
    )
    add("--shard", type=shard, metavar="I/N", help="run only part I of N; `merge` joins them")
    add("--repeat", type=number_from(int, 1, 10000), metavar="N", help="run each case N times")
    add(
        "--seed",
        type=number_from(int, 0, 2**32 - 1),
        metavar="N",
        help="seeds data and the order of cases (default: 1, the catalogue's order)",
    )
    add(
        "--timeout-scale",
        type=number_from(float, 0.001, 1000),
        metavar="X",
        help="multiply every deadline (default: 1, or 4 with --kernel debug)",
    )
    add(
        "--history",
        choices=("drawn", "fresh", "wrapped", "resized", "reconnected", "lost-neighbour"),
        help="what each case's first connection has been through (default: drawn by the seed)",
    )
    add("--trace", action="store_true", help="print each call of libibverbs and librdmacm")
    add("--no-garbage", action="store_true", help="leave zeros in fields that are to be ignored")
    add(
        "--peer-in", choices=("process", "child"), help="where the far end lives (default: process)"
    )
    add("--unprivileged", action="store_true", help="if started as root, run the cases as nobody")
    add(
        "--interpose",
        metavar="NAME,...",
        help="distort the provider with these faults or variations of the self-check",
    )
    add(
        "--allow-oops",
        action="store_true",
        help="outside the lab too, run the cases that are known to make the driver oops or warn",
    )
    add("--fail-fast", action="store_true", help="stop at the first case that makes the run red")


def add_debugging_flags(add: AddFlag) -> None:
    add("--gdb", action="store_true", help="stop at the start of one case, in gdb")
    add(
        "--wrap",
        type=command_line,
        metavar="COMMAND",
        help="run each case under this command, such as 'strace -f'",
    )
    add(
        "--dyndbg",
        nargs="?",
        const="",
        type=dynamic_debug_query,
        metavar="QUERY",
        help="show the kernel's debug messages during each case: all of RDMA's, or those that "
        "match a query such as 'file rxe_resp.c'",
    )
    add("--pcap", action="store_true", help="keep each case's packets in the results folder")


def add_result_flags(add: AddFlag) -> None:
    add("--out", type=Path, metavar="DIR", help="default: a new dated folder under results/")
    add(
        "--coverage",
        action="store_true",
        help="in the lab, show which lines of the driver and the provider the run reached",
    )
    add("--resume", action="store_true", help="finish the run in --out; give its flags again")
    add("--baseline", type=Path, metavar="FILE", help="be red for any difference from this file")
    add("--allow-fixed", action="store_true", help="a known failure that passes is only a notice")
    add(
        "--strict",
        dest="strict_gate",
        action="store_true",
        help="also be red for a library's known bug, an untested port, or an unexpected skip",
    )


# Every flag of a run, under its heading in --help.
RUN_FLAG_GROUPS = {
    "cases": [add_selection_flags],
    "devices": [add_lab_flags, add_port_flags],
    "other hosts": [add_host_flags, add_peer_flags],
    "execution": [add_execution_flags],
    "debugging": [add_debugging_flags],
    "results": [add_result_flags],
}


def add_run_flags(add: AddFlag) -> None:
    for add_flags in chain(*RUN_FLAG_GROUPS.values()):
        add_flags(add)
