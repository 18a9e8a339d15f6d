"""ci/full's choice of steps and its table, with stand-ins for the programs that it runs."""

import shutil
import subprocess
from pathlib import Path

import pytest
from shell_program import write_program


@pytest.fixture
def full(tmp_path):
    write_program(tmp_path / "bootstrap", "echo built")
    write_program(tmp_path / "build/bin/verbs-conform", 'echo "ran $*"')
    write_program(tmp_path / "ci/selfcheck", "exit 1")
    script = shutil.copy(Path(__file__).parents[1] / "full", tmp_path / "ci")
    return lambda *steps: subprocess.run([script, *steps], capture_output=True, text=True)


def table_of(done):
    return [row.split()[:2] for row in done.stdout.split("\n\n")[-2].splitlines()]


def test_only_the_named_steps_run(full):
    done = full("child", "6.1")
    runs = [line for line in done.stdout.splitlines() if line.startswith("ran ")]
    assert (done.returncode, table_of(done)) == (0, [["child", "ok"], ["6.1", "ok"]])
    assert [run.split()[-2:] for run in runs] == [["--peer-in", "child"], ["--kernel", "6.1"]]


def test_a_failed_step_does_not_stop_the_next(full):
    done = full("selfcheck", "child")
    assert (done.returncode, table_of(done)) == (1, [["selfcheck", "FAILED"], ["child", "ok"]])


def test_a_certification_that_left_no_results_fails(full):
    assert table_of(full("certify-rxe")) == [["certify-rxe", "FAILED"]]


def test_an_unknown_step_is_refused_before_anything_runs(full):
    done = full("child", "chlid")
    assert (done.returncode, done.stdout) == (4, "")
    assert "no step 'chlid'" in done.stderr


def test_the_list_names_each_step_once(full):
    listed = full("--list").stdout.split()
    assert "child" in listed
    assert len(listed) == len(set(listed))
