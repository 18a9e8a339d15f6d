import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def build():
    return Path(os.environ.get("VERBS_CONFORM_BUILD", ROOT / "build"))


@pytest.fixture
def catalogue(build):
    return json.loads((build / "lib/verbs-conform/catalogue.json").read_text())


@pytest.fixture
def run_built(build, tmp_path):
    """Runs the built `verbs-conform`. Gives its `status`, and the `runs` of its results."""

    def run(*arguments, suite, **variables):
        out = tmp_path / "results"
        done = subprocess.run(
            [build / "bin/verbs-conform", "--out", out, *arguments],
            env={**os.environ, **variables, "VERBS_CONFORM_SUITE": str(suite)},
            cwd=ROOT,
        )
        runs = json.loads((out / "results.json").read_text())["runs"]
        return SimpleNamespace(status=done.returncode, runs=runs)

    return run


@pytest.fixture
def run_lab(build, run_built):
    """Runs `verbs-conform --lab`. The result's `cases` maps (device, id) to a case's results."""

    def run(*arguments, suite=build / "lib/verbs-conform"):
        done = run_built("--lab", *arguments, suite=suite)
        done.cases = {(r["device"], case["id"]): case for r in done.runs for case in r["cases"]}
        return done

    return run
