"""The ways to start a run: from pytest, and on a terminal."""

import os
import pty

import pytest
from bench import failure

from verbs_conform import VERSION, cli


def from_pytest(bench, *arguments):
    plugin = ("-p", "verbs_conform.plugin", "-p", "no:cacheprovider")
    process = bench.spawn("pytest", *plugin, f"--out={bench.next_out()}", *arguments)
    out, _ = process.communicate(timeout=120)
    return process.returncode, out


def test_pytest_selects_by_keyword_and_hears_the_results(bench):
    bench.cases = {"verbs/qp/create[ud]": failure("ENOMEM"), "verbs/cq/poll": {"outcome": "skip"}}
    code, out = from_pytest(bench, "verbs/", "-k", "smoke or poll")
    assert (code, bench.outcomes()) == (1, ["fail", "skip"])
    assert "1 failed, 1 skipped, 1 deselected" in out
    assert "ENOMEM" in out


def test_pytest_collects_without_running(bench):
    code, out = from_pytest(bench, "--collect-only", "-q")
    assert (code, bench.requests()) == (0, [])
    assert "verbs/qp/create[rc]@rxe0:1" in out


def test_a_terminal_gets_a_progress_bar_and_a_log_gets_none(bench, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b" not in bench.run().out

    screen, terminal = pty.openpty()
    runner = bench.spawn("verbs_conform", "--out", bench.next_out(), stdout=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as output, pytest.raises(OSError):
        while chunk := output.read(4096):
            shown += chunk
    assert runner.wait(60) == 0
    assert b"4/4" in shown


def test_help_is_a_word_too(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["help", "diff"])
    assert "usage: verbs-conform diff" in capsys.readouterr().out


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["--version"])
    assert capsys.readouterr().out == f"verbs-conform {VERSION}\n"
