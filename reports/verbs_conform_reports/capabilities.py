"""The capability sheet: its rows, which cases test each, and whether each held."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from .case_ids import requirement_of
from .model import JUDGED, Capability, Case, Kind, Outcome, Run, Support


class Row(NamedTuple):
    name: str
    kind: Kind
    title: str
    needs: tuple[str, ...]
    ids: tuple[str, ...]
    """The row is tested by the cases that have one of `needs`, or match one of these globs."""


def _transport(name: str, title: str, need: str = "") -> Row:
    return Row(name, Kind.TRANSPORT, title, (need or name,), ())


def _feature(name: str, title: str, *ids: str, need: str = "") -> Row:
    return Row(name, Kind.FEATURE, title, (need or name,), ids)


def _limit(name: str, title: str, *ids: str) -> Row:
    """`ids` are of cases that go to the limit, or as near to it as a host can afford."""
    return Row(name, Kind.LIMIT, title, (), ids)


def _count(kind: str, title: str) -> Row:
    return _limit(f"max_{kind}", title, f"verbs/device/limits/exhaustion_*[[]{kind}]")


_EXACT, _IN_USE = "verbs/device/exact_limits/", "verbs/device/limits_in_use/"
_READ_DEPTH = (
    "verbs/device/limits/the_read_depths_can_be_used*",
    "semantics/reliability/read_depth/the_advertised_depth_works*",
)
_ROWS = (
    _transport("rc", "Reliable connections (RC)"),
    _transport("uc", "Unreliable connections (UC)"),
    _transport("ud", "Unreliable datagrams (UD)"),
    _transport("xrc", "Extended reliable connections (XRC)", "IBV_DEVICE_XRC"),
    _transport("raw_packet", "Raw Ethernet packets"),
    _feature("rdma_read", "RDMA Read"),
    _feature("atomics", "Atomic operations"),
    _feature("send_immediate", "Send with immediate data"),
    _feature("write_immediate", "RDMA Write with immediate data"),
    _feature("inline_data", "Inline data"),
    _feature("srq", "Shared receive queues (SRQ)"),
    _feature("srq_resize", "Resizing an SRQ", need="IBV_DEVICE_SRQ_RESIZE"),
    _feature("type1_windows", "Memory windows, type 1"),
    _feature("type2_windows", "Memory windows, type 2"),
    _feature("wr_api", "Posting with ibv_wr_*"),
    _feature("extended_cq", "Extended completion queues"),
    _feature("resize_cq", "Resizing a completion queue"),
    _feature("cq_moderation", "Moderating completion events"),
    _feature("timestamps", "Completion timestamps"),
    _feature("odp", "On-demand paging", "verbs/odp/*"),
    _feature("implicit_odp", "Implicit on-demand paging"),
    _feature("device_memory", "Memory on the device"),
    _feature("tag_matching", "Tag matching"),
    _feature("rss", "Receive side scaling"),
    _feature("multicast", "Multicast"),
    _feature(
        "path_migration",
        "Automatic path migration",
        "verbs/features/path_migration/*",
        need="IBV_DEVICE_AUTO_PATH_MIG",
    ),
    _feature("connection_manager", "Connection manager (librdmacm)"),
    _count("qp", "Queue pairs (QP)"),
    _limit(
        "max_qp_wr",
        "Requests in a queue",
        f"{_EXACT}max_qp_wr_*",
        f"{_IN_USE}the_deepest_*_queue_*",
    ),
    _limit("max_sge", "Buffers in a request", f"{_EXACT}max_sge_*", f"{_IN_USE}the_widest_lists_*"),
    _limit("max_sge_rd", "Buffers in a Read", "verbs/device/limits/a_read_scatters_*"),
    _limit(
        "max_inline_data",
        "Inline bytes in a request",
        f"{_IN_USE}the_most_inline_data_*",
        "verbs/qp/granted_caps/a_send_inlines_*",
    ),
    _limit("max_qp_init_rd_atom", "Reads that a QP has in flight", *_READ_DEPTH),
    _limit("max_qp_rd_atom", "Reads that a QP answers at once", *_READ_DEPTH),
    _limit("max_msg_sz", "Bytes in a message"),
    _limit("active_mtu", "Bytes in a packet (MTU)", "semantics/transfer/path_mtu/*"),
    _count("cq", "Completion queues (CQ)"),
    _limit(
        "max_cqe",
        "Entries in a CQ",
        "verbs/cq/create_limits/max_cqe_*",
        f"{_EXACT}an_affordable_max_cqe_*",
    ),
    _limit("num_comp_vectors", "Completion vectors", "verbs/cq/vectors/*"),
    _count("mr", "Memory regions"),
    _limit("max_mr_size", "Bytes in a memory region"),
    _count("mw", "Memory windows"),
    _count("pd", "Protection domains"),
    _count("ah", "Address handles"),
    _count("srq", "Shared receive queues"),
    _limit(
        "max_srq_wr", "Requests in an SRQ", f"{_EXACT}max_srq_wr_*", f"{_IN_USE}the_deepest_srq_*"
    ),
    _limit("max_srq_sge", "Buffers in an SRQ's request", "verbs/srq/create_bounds/max_srq_sge_*"),
    _limit("max_mcast_grp", "Multicast groups"),
)
ROWS = {row.name: row for row in _ROWS}


def from_survey(advertised: Mapping[str, object]) -> dict[str, Capability]:
    """The sheet of a port that has run no case. It is empty if the survey learned nothing."""
    sheet = {}
    for row in _ROWS if advertised else ():
        value, capability = advertised.get(row.name), Capability(row.title, row.kind)
        if isinstance(value, int):
            capability.advertised = value != 0
            capability.limit = value if row.kind is Kind.LIMIT else None
            capability.standing = Support.UNTESTED if value else Support.ABSENT
        sheet[row.name] = capability
    return sheet


def tested_by(case_id: str, needs: Iterable[str]) -> list[str]:
    """The names of the rows that a case tests."""
    needed = set(needs)
    # A case that moves data uses RC unless it asks for another type.
    if case_id.startswith("semantics/") and needed.isdisjoint(("uc", "ud")):
        needed.add("rc")
    return [
        row.name
        for row in _ROWS
        if not needed.isdisjoint(row.needs)
        or any(fnmatch.fnmatchcase(case_id, glob) for glob in row.ids)
    ]


def tests_a_limit(case_id: str) -> bool:
    return any(ROWS[name].kind is Kind.LIMIT for name in tested_by(case_id, ()))


def tallied(run: Run) -> Run:
    """The run, with what its cases show of each capability.

    A bundle's results.json is checked with this, so its result for a given run must not change.
    """
    cases = cases_by_capability(run) if run.capabilities else {}
    sheet = {
        name: _tallied(name, capability, cases.get(name, []))
        for name, capability in run.capabilities.items()
    }
    return replace(run, capabilities=sheet)


def cases_by_capability(run: Run) -> dict[str, list[Case]]:
    """The cases whose results speak of each capability of this device."""
    own = [
        case
        for case in run.cases
        if not (case.provisional or case.is_not_the_devices or case.is_the_peers)
    ]
    problems: dict[tuple[str, Outcome], list[set[str]]] = defaultdict(list)
    for case in own:
        if case.outcome in JUDGED and case.outcome is not Outcome.PASS:
            problems[requirement_of(case.id), case.outcome].append(set(case.capabilities))
    by_name: dict[str, list[Case]] = defaultdict(list)
    for case in own:
        siblings = problems.get((requirement_of(case.id), case.outcome), ())
        for name in case.capabilities:
            # A problem that is the same without the feature is not the feature's.
            if not any(each <= set(case.capabilities) - {name} for each in siblings):
                by_name[name].append(case)
    return dict(by_name)


def _tallied(name: str, capability: Capability, cases: list[Case]) -> Capability:
    if capability.advertised is False:
        return capability
    outcomes = [case.outcome for case in cases if case.outcome in JUDGED]
    warned = outcomes.count(Outcome.WARN)
    failed = len(outcomes) - outcomes.count(Outcome.PASS) - warned
    if outcomes:
        standing = Support.BROKEN if failed else Support.CAVEAT if warned else Support.HELD
    elif capability.advertised is None and any(_lacks_only(name, case) for case in cases):
        standing = Support.ABSENT
    else:
        standing = Support.UNTESTED
    return replace(
        capability, standing=standing, judged=len(outcomes), failed=failed, warned=warned
    )


def _lacks_only(name: str, case: Case) -> bool:
    return (
        case.outcome is Outcome.UNSUPPORTED
        and set(case.needs) - {"rc"} == {name}
        and not case.peer_lacks
    )
