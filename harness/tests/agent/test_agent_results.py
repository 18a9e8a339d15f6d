"""What the agent reports of a case."""

import pytest


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [
        ("passes", "pass", ""),
        ("passes_in_a_fresh_process", "pass", ""),
        ("fails", "fail", "IBV_PORT_ACTIVE"),
        ("warns", "warn", "IBV_PORT_ACTIVE"),
        ("observes", "pass", ""),
        ("skips", "skip", "supply the missing thing"),
        ("is_unsupported", "unsupported", "the missing feature"),
        ("checks_nothing", "error", "check"),
    ],
)
def test_an_orderly_case_gives_its_own_outcome(agent, name, outcome, words):
    reply = agent.run(f"verdicts/{name}")
    assert reply["outcome"] == outcome, reply
    assert words in reply["message"]
    assert (reply["signal"], reply["backtrace"], reply["unkillable"]) == (None, [], False)


def test_a_failed_check_is_described(agent):
    reply = agent.run("verdicts/fails")
    (check,) = reply["failed_checks"]
    assert (reply["level"], reply["checks_evaluated"]) == ("must", 1)
    assert check["check"] == "device().port.state == IBV_PORT_DOWN"
    assert "IBV_PORT_DOWN" in check["expected"]
    assert check["seen"] == "IBV_PORT_ACTIVE"
    assert "<detail> & more" in check["detail"]
    assert check["file"].endswith("fake/verdicts.cc")


def test_an_observation_is_reported(agent):
    assert agent.run("verdicts/observes")["observations"] == {"state": "IBV_PORT_ACTIVE"}


def test_a_crash_gives_its_signal_its_backtrace_and_what_came_before(agent):
    reply = agent.run("mishaps/crashes")
    assert (reply["outcome"], reply["signal"]) == ("crash", "SIGSEGV")
    assert "write_to_a_forbidden_page" in reply["backtrace"][0]
    assert reply["observations"] == {"before": "the crash"}
    assert len(reply["failed_checks"]) == 1
    assert "last words" in reply["output"]


def test_a_stack_overflow_has_a_backtrace(agent):
    reply = agent.run("mishaps/overflows_its_stack")
    assert (reply["outcome"], reply["signal"]) == ("crash", "SIGSEGV")
    assert "descend" in reply["backtrace"][1]


def test_a_timeout_shows_where_the_case_was(agent):
    reply = agent.run("mishaps/hangs", deadline=1)
    assert (reply["outcome"], reply["signal"]) == ("timeout", None)
    assert "deadline of 1 s" in reply["message"]
    assert any("conform_case_hangs" in frame for frame in reply["backtrace"])


def test_the_trials_are_made_once_and_outside_the_deadline(start_agent):
    # Each of the two trials hangs for 2 s. The case itself opens no device.
    agent = start_agent(FAKE_VERBS_DEVICES="hanging0")
    flags = ("--device", "hanging0:1", "--timeout-scale", "0.5")
    assert agent.run("mishaps/forks_an_orphan", *flags, deadline=3.5)["outcome"] == "pass"
    # This ends the fork server. The next one must not make the trials again.
    assert agent.run("mishaps/hangs_deaf_to_signals", *flags, deadline=0.2)["outcome"] == "timeout"
    assert agent.run("mishaps/forks_an_orphan", *flags, deadline=1.5)["outcome"] == "pass"
    # Nor must a case that runs under a wrapper.
    wrapped = agent.run("mishaps/forks_an_orphan", *flags, deadline=1.5, wrapper=["env"])
    assert wrapped["outcome"] == "pass"


def test_an_early_exit_is_a_crash_even_with_code_0(agent):
    reply = agent.run("mishaps/exits_early")
    assert (reply["outcome"], reply["signal"]) == ("crash", None)
    assert "exited with code 0" in reply["message"]


def test_a_flood_of_output_keeps_both_ends(agent):
    reply = agent.run("mishaps/floods_its_output")
    assert (reply["outcome"], reply["output_truncated"]) == ("pass", True)
    assert "first line" in reply["output"]
    assert "last line" in reply["output"]
    assert len(reply["output"]) < 65 * 1024


def test_a_flood_of_failed_checks_is_capped(agent):
    reply = agent.run("mishaps/floods_its_checks")
    assert (reply["outcome"], reply["checks_evaluated"]) == ("fail", 1000)
    assert 0 < len(reply["failed_checks"]) <= 100


def test_invalid_bytes_are_replaced(agent):
    reply = agent.run("mishaps/prints_invalid_bytes")
    assert (reply["outcome"], reply["records_dropped"]) == ("fail", 0)
    assert "before \ufffd\ufffd \0\x01\x1b[31m ]]> <a> & after" in reply["output"]
    assert "& after" in reply["observations"]["bytes"]


@pytest.mark.parametrize(
    "name", ["crashes", "hangs", "hangs_deaf_to_signals", "floods_its_output", "floods_its_checks"]
)
def test_nothing_of_a_mishap_reaches_the_next_case(agent, name):
    assert not agent.run(f"mishaps/{name}", deadline=0.2)["unkillable"]
    reply = agent.run("mishaps/forks_an_orphan")
    assert reply["outcome"] == "pass"
    assert (reply["output"], reply["backtrace"], reply["failed_checks"]) == ("", [], [])
    assert list(reply["observations"]) == ["orphan"]


@pytest.mark.parametrize(
    ("case", "near", "far", "failed_end", "lacking_end"),
    [
        ("verdicts/passes", "fake0", "fake1", None, None),
        ("verdicts/fails", "fake0", "fake1", None, None),
        ("verdicts/skips", "fake0", "fake1", None, "near"),
        ("mishaps/crashes", "fake0", "fake1", "near", None),
        ("mishaps/exits_early", "fake0", "fake1", "near", None),
        ("far_end/crashes_there", "fake0", "fake1", "far", None),
        ("far_end/needs_a_feature", "fake0", "fake1", None, "far"),
        ("far_end/needs_a_feature", "fake1", "fake0", None, "near"),
    ],
)
def test_the_reply_names_the_end_at_fault(start_agent, case, near, far, failed_end, lacking_end):
    agent = start_agent(FAKE_VERBS_DEVICES="fake0,fake1")
    for _ in range(2):  # The second time, a capability's answer comes from the cache.
        reply = agent.run(case, "--device", near, "--peer-device", far)
        assert (reply["failed_end"], reply["lacking_end"]) == (failed_end, lacking_end)
        assert "at the far end" not in reply["message"]
