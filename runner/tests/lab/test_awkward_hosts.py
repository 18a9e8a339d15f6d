"""Hosts that the field has and a plain lab lacks. The whole command runs in the guest."""

import json

import pytest
from shell_agent import BUILD, guest_shell

pytestmark = pytest.mark.lab

IP, RDMA = "/lab/bin/ip", "/lab/bin/rdma"
DATA_PATH = ("semantics/transfer/send/fills_a_receive_of_its_own_size", "semantics/ud/header/")
CM = "cm/connect/establish/an_accepted_connection_carries_sends"
# The kernel changes the GID table in the background. Deleting a netdev waits for that.
SETTLE = f"{IP} link add settle type dummy && {IP} link delete settle"


@pytest.fixture
def shell(tmp_path):
    with guest_shell(tmp_path, "mlx5_1", "rxe0") as shell:
        yield shell


def outcomes(shell, *arguments):
    """For each device, the outcomes of the data path's cases and of the CM's."""
    words = " ".join(
        [*DATA_PATH, CM, "--tag smoke --timeout-scale 3 --out $TMPDIR/out", *arguments]
    )
    shell.run(f"{SETTLE}; rm -rf $TMPDIR/out; {BUILD}/bin/verbs-conform {words}")
    return {
        run["device"]: tuple(
            {case["outcome"] for case in run["cases"] if case["id"].startswith(area)}
            - {"unsupported"}
            for area in ("semantics/", "cm/")
        )
        for run in json.loads(shell.run("cat $TMPDIR/out/results.json"))["runs"]
    }


def test_a_port_with_no_address_is_tested_on_roce_v1(shell):
    shell.run(f"{IP} link delete cx2.100 && {IP} address flush dev cx2")

    assert outcomes(shell, "--device mlx5_1") == {"mlx5_1": ({"pass"}, {"skip"})}


def test_a_port_in_a_vrf_is_never_blamed(shell):
    shell.run(
        f"{IP} link delete cx2.100 && {IP} link add red type vrf table 9 && "
        f"{IP} link set red up && {IP} link set cx2 master red"
    )

    assert outcomes(shell, "--device mlx5_1") == {"mlx5_1": ({"pass"}, {"skip"})}


def test_the_second_device_on_a_netdev_skips_the_cm(shell):
    shell.run(f"{RDMA} link add rxe9 type rxe netdev cx2")

    assert outcomes(shell, "--device mlx5_1 --device rxe9") == {
        "mlx5_1": ({"pass"}, {"pass"}),
        "rxe9": ({"pass"}, {"skip"}),
    }
