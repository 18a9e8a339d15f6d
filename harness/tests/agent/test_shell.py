"""Programs that the runner starts through the real agent, on this host."""

import os
import random

import pytest
from agent_driver import SUITE, eventually, is_running

from verbs_conform.catalogue.suite import Suite
from verbs_conform.config.settings import Placement
from verbs_conform.execution.pool import open_workers
from verbs_conform.execution.shell import MachineLost
from verbs_conform.support.errors import UsageError


@pytest.fixture
def shell(tmp_path):
    with open_workers(Suite(SUITE), Placement(), logs=tmp_path) as workers:
        yield workers.only_worker().shell(tmp_path)


def test_a_program_has_its_streams_folder_variables_and_exit_code(shell, tmp_path):
    done = shell.run('cat; pwd; echo "$HOME" >&2; exit 7', b"in\n", {"HOME": "a b"})
    assert (done.status, done.output, done.errors) == (7, f"in\n{tmp_path}\n", "a b\n")


def test_arguments_are_data(shell):
    assert shell.run(["printf", "[%s]", "$HOME", "", "--"]).output == "[$HOME][][--]"


def test_what_the_protocol_cannot_carry_is_refused(shell):
    with pytest.raises(UsageError, match="must be UTF-8"):
        shell.run(["cat", os.fsdecode(b"\xff")])


@pytest.mark.parametrize(("command", "status"), [("kill -9 $$", 137), (["no-such-program"], 127)])
def test_other_ends_give_a_shells_exit_codes(shell, command, status):
    assert shell.run(command).status == status


def test_megabytes_pass_both_ways_at_once(shell):
    data = random.Random(1).randbytes(1 << 20).hex()
    assert shell.run(["cat"], data.encode()).output == data


@pytest.mark.parametrize("command", ["true", "exec <&-; sleep 0.1"])
def test_input_that_was_not_read_does_not_reach_the_next_program(shell, command):
    assert shell.run(command, bytes(1 << 20)).status == 0
    assert shell.run(["cat"], b"next").output == "next"


def test_the_background_lives_on_until_a_deadline_passes(shell):
    pid = shell.run("sleep 300 >/dev/null 2>&1 & echo $!").output
    assert shell.run(["kill", "-0", pid.strip()]).status == 0
    assert shell.run("sleep 300", seconds=0.1).status is None
    assert eventually(lambda: not is_running(pid))


def test_a_lost_agent_is_an_error_and_the_next_program_gets_a_new_one(shell):
    with pytest.raises(MachineLost, match="The agent was lost"):
        shell.run("kill -9 $PPID")
    assert shell.run("echo again").output == "again\n"
