"""ci/pipelines/gate, which the GitHub and GitLab templates call."""

import os
import subprocess
from pathlib import Path

import pytest
from shell_program import write_program

from verbs_conform.store.folders import claim_folder

GATE = Path(__file__).resolve().parents[1] / "pipelines/gate"
# Stands in for verbs-conform. A run leaves only a journal, as when its host panics.
PROGRAM = """
for out; do :; done
mkdir -p "$out"
if [ "$1" = report ]; then echo made >"$out/results.json"; else echo "$@" >"$out/journal.jsonl"; fi
"""


@pytest.fixture
def gate(tmp_path):
    write_program(tmp_path / "program", PROGRAM)

    def call(*arguments, **variables):
        given = {"PROGRAM": tmp_path / "program", "PROJECT": "p", "BASELINE": "b.toml", **variables}
        environment = {f"VERBS_CONFORM_{name}": str(value) for name, value in given.items()}
        environment.update(PATH=os.environ["PATH"], XDG_STATE_HOME=str(tmp_path / "state"))
        subprocess.run([GATE, *arguments], env=environment, cwd=tmp_path, check=True)

    return call


@pytest.mark.parametrize(
    ("variables", "flags"),
    [
        ({"TARGET": "--lab", "KERNEL": "6.12.1"}, "--kernel 6.12.1 --lab --allow-fixed"),
        ({"KERNEL": "6.12.1", "ARGUMENTS": "*\n-v", "ALLOW_FIXED": "False"}, "* -v"),
        ({"TARGET": "--lab", "MODULE_SOURCE": "rxe"}, "--lab --module-source rxe --allow-fixed"),
        ({"MODULE_SOURCE": "rxe"}, "--allow-fixed"),
    ],
)
def test_variables_become_flags(gate, tmp_path, variables, flags):
    gate("run", JOB=1, **variables)
    gate("publish", "results", JOB=1)
    command = (tmp_path / "results/journal.jsonl").read_text()
    assert command.startswith(f"{flags} --strict --baseline b.toml --out ")


def test_a_trimmed_cache_keeps_the_downloads_and_the_compiled_suite(gate, tmp_path):
    kept = {"ccache", "kit-6.12", "packages-6.12.1", "linux-6.12", "linux-6.12/initramfs-1"}
    for name in kept | {"linux-6.12/snapshot-1", "own-1", "built-1", "objects-1", "headers-1"}:
        (tmp_path / "cache" / name).mkdir(parents=True, exist_ok=True)
    gate("trim", JOB=1, CACHE=tmp_path / "cache")
    left = (tmp_path / "cache").rglob("*")
    assert {str(path.relative_to(tmp_path / "cache")) for path in left} == kept


def test_the_next_job_publishes_the_journal_of_one_that_died(gate, tmp_path):
    for job in ("died", "going", "next"):
        gate("run", JOB=job)
    with claim_folder(tmp_path / "state/verbs-conform/p/going", resume=True):
        gate("publish", "results", JOB="next")
    published = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("results/**/*.json*")}
    assert published == {
        f"results/{folder}{name}"
        for folder in ("", "earlier/died/")
        for name in ("journal.jsonl", "results.json")
    }
