"""Hosts and devices unlike the lab's usual ones, on a real kernel. None may be blamed."""

import json

import pytest
from shell_program import write_program

from verbs_conform import lab

pytestmark = pytest.mark.lab

NO = "unsupported"


@pytest.fixture
def suite_after(build, tmp_path):
    """Makes a suite whose agent first runs these commands in the guest."""

    def make(commands):
        real, suite = build / "lib/verbs-conform", tmp_path / "suite"
        suite.mkdir()
        for name in ("catalogue.json", "suite.json", "scenarios"):
            (suite / name).symlink_to(real / name)
        write_program(suite / "agent", f"{commands}\nexec '{real}/agent' \"$@\"")
        return suite

    return make


def test_the_survey_finds_an_unrouted_gid_and_a_shared_interface(suite_after, tmp_path):
    suite = suite_after("""
        ip link add bare type dummy
        echo 1 >/proc/sys/net/ipv6/conf/bare/disable_ipv6
        ip link set bare up
        rdma link add unrouted type rxe netdev bare
        ip link add shared type dummy
        ip address add 198.18.0.1/24 dev shared
        ip link set shared up
        rdma link add first type rxe netdev shared
        rdma link add second type siw netdev shared""")
    with lab.Guest(lab.prepare(lab.DEFAULT_KERNEL, print), suite, tmp_path / "console") as guest:
        stream = guest.start()
        stream.settimeout(120)
        replies = map(json.loads, stream.makefile("rb"))
        assert next(replies) == {"hello": 1}
        stream.sendall(b'{"id": 1, "op": "survey"}\n')
        ports = {device["name"]: device["ports"][0] for device in next(replies)["devices"]}

    assert ports["unrouted"]["default_gid_index"] is None
    assert ports["unrouted"]["gids"][0]["unreachable"] == "Network is unreachable"
    assert ports["first"]["foreign_addresses"] == {}
    assert ports["second"]["foreign_addresses"]["198.18.0.1"] == "first:1"


def test_a_tcp_port_in_time_wait_is_passed_over(run_lab, suite_after):
    # With so few ports, the connections of the first case soon hold a good part of them.
    suite = suite_after("echo 40000 40063 >/proc/sys/net/ipv4/ip_local_port_range")
    names = ("a_connection_outlives_its_listener", "gone_before_the_connect")
    cases = [f"cm/connect/listener_gone/{name}" for name in names]

    run = run_lab(*cases, "--device=siw0", "--jobs=1", "--repeat=20", suite=suite)

    assert [case["outcome"] for case in run.cases.values()] == ["pass", "pass"]
    assert run.status == 0


@pytest.mark.parametrize(
    ("behaviours", "outcomes"),
    [
        (
            "without_rdma,receives_complete_late",
            {
                "semantics/transfer/sizes/every_short_length[ud,send]": "pass",
                "verbs/mr/rereg/the_pd_can_change": NO,
            },
        ),
        (
            "receives_complete_late,no_query_qp",
            {
                "verbs/cq/poll/returns_all_if_there_are_fewer": "pass",
                "verbs/qp/query/returns_the_state_and_the_creation_attributes[rc]": NO,
            },
        ),
    ],
    ids=["datagrams only", "slow and without queries"],
)
def test_a_device_that_keeps_the_contract_is_not_blamed(run_lab, behaviours, outcomes):
    run = run_lab(*outcomes, "--device=rxe0", "--jobs=1", "--interpose", behaviours)

    seen = {id: case["outcome"] for (_, id), case in run.cases.items()}
    assert seen == outcomes
