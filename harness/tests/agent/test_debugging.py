"""--gdb and --wrap with the real agent, on a fake device of this host."""

import json
import re
import subprocess

import pytest
from agent_driver import BUILD, PATIENCE, SUITE, fake_environment
from shell_program import write_program
from user_terminal import UserTerminal

PROGRAM = BUILD / "bin/verbs-conform"
ENVIRONMENT = fake_environment(VERBS_CONFORM_SUITE=str(SUITE))


@pytest.fixture
def run(tmp_path):
    def run(*arguments, typed=""):
        done = subprocess.run(
            [PROGRAM, "--out", "out", *arguments],
            env=ENVIRONMENT,
            cwd=tmp_path,
            input=typed,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )
        [results] = json.loads((tmp_path / "out/results.json").read_bytes())["runs"]
        done.cases = {case["id"].rpartition("/")[2]: case for case in results["cases"]}
        return done

    return run


def test_a_wrapper_is_heard_and_changes_no_outcome(run, tmp_path):
    write_program(tmp_path / "my tool", 'echo "$1" >&2; shift; exec "$@"')
    verdicts = ["passes", "passes_in_a_fresh_process", "fails", "warns", "skips"]
    names = [f"fake/verdicts/{each}" for each in verdicts]
    names += ["fake/mishaps/crashes", "fake/mishaps/hangs"]
    done = run(*names, "--wrap", "'./my tool' '$HOME; x'")
    assert {name: case["outcome"] for name, case in done.cases.items()} == {
        **dict(zip(verdicts, ["pass", "pass", "fail", "warn", "skip"])),
        "crashes": "crash",
        "hangs": "timeout",
    }
    assert done.stderr.count("$HOME; x\n") == len(names)
    assert done.cases["crashes"]["signal"] == "SIGSEGV"
    assert "mishaps.cc:" in done.cases["crashes"]["backtrace"][0]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 3", "The wrapper exited with code 3 before the case's end"),
        ('"$@"; exit 9', "The case passed, but its wrapper exited with code 9"),
    ],
)
def test_a_wrapper_that_fails_is_not_the_devices_fault(run, tmp_path, script, message):
    wrapper = write_program(tmp_path / "tool", script)
    case = run("fake/verdicts/passes", "--wrap", wrapper).cases["passes"]
    assert (case["outcome"], case["message"]) == ("error", message)


def test_gdb_stops_in_the_case_and_at_its_failed_check_and_knows_the_libraries(run):
    commands = "info sharedlibrary\nshell sleep 0.2\ncontinue\nbacktrace\ncontinue\n"
    done = run("fake/verdicts/fails", "--gdb", "--timeout-scale", "0.005", typed=commands)
    assert re.search(r"Breakpoint 1, conform_case_fails \(\)\s+at \S*verdicts.cc", done.stdout)
    assert re.search(r"Yes .*libibverbs.so", done.stdout)
    assert re.search(r"(?s)#0 .*check_failed.*#\d .*conform_case_fails", done.stdout)
    assert done.cases["fails"]["outcome"] == "fail"  # And no timeout, 0.1 s after the start.


def test_at_a_terminal_ctrl_c_is_for_gdb(tmp_path):
    command = [PROGRAM, "fake/mishaps/hangs", "--gdb", "--out", tmp_path]
    with UserTerminal(command, ENVIRONMENT) as terminal:
        terminal.read_until(r"\(gdb\) ")
        terminal.type("continue\n")
        terminal.read_until("Continuing")
        terminal.type("\x03")
        terminal.read_until(r"(?s)received signal SIGINT.*\(gdb\) ")
        terminal.type("\x1d\x1d\x1d")
        terminal.read_until("(?i)interrupted")
        assert terminal.exit_code() == 2
