"""A step is announced only if it is slow."""

import threading

from verbs_conform_reports import slow_steps


def await_timers():
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()


def test_a_slow_step_is_named_on_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(slow_steps, "SECONDS_OF_SILENCE", 0)
    with slow_steps.announced_if_slow("Reading big.json"):
        await_timers()
    assert capsys.readouterr() == ("", "Reading big.json\n")


def test_a_quick_step_says_nothing(capsys):
    with slow_steps.announced_if_slow("Reading small.json"):
        pass
    await_timers()
    assert capsys.readouterr() == ("", "")
