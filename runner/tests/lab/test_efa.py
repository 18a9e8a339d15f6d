"""The lab device efa_0: the real driver, on the EFA model."""

import pytest
from shell_agent import guest_shell

pytestmark = pytest.mark.lab


def test_the_card_and_a_spare_come_and_go(tmp_path):
    with guest_shell(tmp_path, "efa_0") as shell:
        assert "efa" in shell.guest.build_ids()
        assert shell.run("/lab/control add-spare efa_0") == "efa_1 none none"
        addresses = shell.run("cat /sys/class/infiniband/efa_?/ports/1/gids/0").split()
        assert len(set(addresses)) == 2
        assert shell.attempt("/lab/control link efa_1 down")[0] == 3
        assert shell.run("/lab/control reset && ls /sys/class/infiniband") == "efa_0"
        assert (
            shell.run("/lab/teardown && ls /sys/class/infiniband /sys/module").count("\nefa") == 0
        )
