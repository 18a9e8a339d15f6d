"""The wheel in dist/, and a git URL. Both use the system's Python packages, not an index."""

import os
import subprocess
import sys
import zipfile

from installation import ITS_SCENARIO, PRIVATE_CASE, ROOT, SCENARIO, Installation, package

WHEEL = "verbs_conform-{version}-py3-none-linux_*.whl"


def pip_install(what, venv, **variables):
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", venv], check=True)
    inherited = {k: v for k, v in os.environ.items() if k != "VERBS_CONFORM_BUILD"}
    command = [venv / "bin/pip", "install", "--no-index", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run([*command, what], env={**inherited, **variables}, check=True)
    return Installation(venv, venv.parent)


def test_the_wheel_has_every_file_of_the_runner_and_no_other():
    folders = ["runner/verbs_conform", "reports/verbs_conform_reports"]
    tracked = subprocess.check_output(["git", "ls-files", *folders], cwd=ROOT, text=True).split()
    with zipfile.ZipFile(package(WHEEL)) as wheel:
        held = {name for name in wheel.namelist() if not name.startswith("verbs_conform-")}
    assert held == {name.partition("/")[2] for name in tracked}


def test_the_wheel_runs_the_lab(folder):
    installed = pip_install(package(WHEEL), folder / "from-wheel")
    installed.check_the_lab_and_its_models()
    installed.check_the_commands_that_have_data_files()
    installed.check_certification()
    assert PRIVATE_CASE in installed.command(
        "list", VERBS_CONFORM_PRIVATE=installed.build_example()
    )

    pytest = (installed.prefix / "bin/python", "-m", "pytest", "-p", "verbs_conform.plugin")
    assert SCENARIO in installed.shell_out(*pytest, "--lab", "--collect-only", "-q", SCENARIO)


def test_a_git_url_runs_the_lab(folder):
    """Installs the last commit. It builds two scenarios, unless CMAKE_ARGS is set."""
    options = os.environ.get("CMAKE_ARGS", f"-DCONFORM_CASES=^({SCENARIO}|{ITS_SCENARIO})")
    installed = pip_install(f"git+{ROOT.as_uri()}", folder / "from-git", CMAKE_ARGS=options)
    installed.check_the_lab_and_its_models(whole_suite=False)
    installed.check_the_commands_that_have_data_files()
    assert installed.results["suite"]["commit"]
    assert not installed.results["suite"]["modified"]
