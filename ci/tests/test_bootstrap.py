"""What ./bootstrap builds, with scripts in place of the tools that it calls."""

import shutil
import subprocess
from pathlib import Path

import pytest
from shell_program import write_program

ROOT = Path(__file__).resolve().parents[2]
REAL = "bash echo dirname uname sed tr grep paste mkdir touch rm env cat xargs cp flock"
CMAKE = """
echo "cmake $*" >>"$LOG"
[ "$1" = --build ] || { mkdir -p "$4" && touch "$4/build.ninja" "$4/CMakeCache.txt"; exit; }
mkdir -p "$2/bin" "$2/lib/verbs-conform"
touch "$2/lib/verbs-conform/catalogue.json"
cp "$TOOLS/verbs-conform" "$2/bin"
"""


class Checkout:
    def __init__(self, folder):
        self.folder, self.tools = folder, folder / "tools"
        for name in ("tools", "cmake", "cases/verbs", "sys/class/infiniband/mlx5_0"):
            (folder / name).mkdir(parents=True)
        for name in ("bootstrap", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        write_program(folder / "packages/install_missing", 'echo "$*" >>"$TOOLS/installed"')
        (folder / "cmake/check_python.py").touch()
        write_program(folder / "cmake/build-jobs", "echo 2")
        (folder / "cases/verbs/quick.cc").write_text('tags("smoke")')
        (folder / "cases/verbs/slow.cc").write_text('tags("soak")')
        for name in REAL.split():
            (self.tools / name).symlink_to(shutil.which(name))
        write_program(self.tools / "cmake", CMAKE)
        self.tool("verbs-conform", "exit 1")

    def tool(self, name, then=""):
        write_program(self.tools / name, f'echo "{name} $*" >>"$LOG"\n{then}')

    def run(self, *arguments):
        log = self.folder / "log"
        log.write_text("")
        variables = {"PATH": str(self.tools), "TOOLS": str(self.tools), "LOG": str(log)}
        variables["SYSFS_PATH"] = str(self.folder / "sys")
        command = [self.folder / "bootstrap", *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        return done, log.read_text().splitlines()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_a_host_with_no_device_is_told_so_before_anything_is_installed(checkout):
    shutil.rmtree(checkout.folder / "sys")
    done, calls = checkout.run("run", "--device", "mlx5_0")
    assert (done.returncode, calls, (checkout.tools / "installed").exists()) == (69, [], False)
    assert "./bootstrap run --lab --device mlx5_0\n" in done.stderr
    for elsewhere in ("--lab", "--host=n1"):
        assert checkout.run("run", "--device", "mlx5_0", elsewhere)[0].returncode == 1


def test_without_cmake_a_failed_installation_is_the_end(checkout):
    write_program(checkout.folder / "packages/install_missing", "exit 69")
    assert checkout.run("build")[0].returncode == 0
    assert checkout.run("test")[0].returncode == 69
    (checkout.tools / "cmake").unlink()
    assert checkout.run("build")[0].returncode == 69


@pytest.fixture
def old_python(checkout):
    (checkout.folder / "cmake/check_python.py").write_text("exit('it needs pytest>=7.2')")
    venv = 'mkdir -p "$4/bin" && cp "$TOOLS/python3" "$4/bin"'
    checkout.tool("python3", f"case $2 in venv) {venv} ;; pip) pip ;; *) exit 1 ;; esac")
    return checkout


def test_python_packages_that_are_too_old_come_from_pip(old_python):
    old_python.tool("pip")
    _, calls = old_python.run("build")
    [pip] = [call for call in calls if call.startswith("python3 -m pip install")]
    assert " pytest>=" in pip and " tomlkit>=" in pip and "setuptools" not in pip
    assert f"-DPYTHON={old_python.folder}/build/python/bin/python3" in calls[-2]


def test_if_pip_fails_the_packages_are_named(old_python):
    old_python.tool("pip", "exit 1")
    done, _ = old_python.run("build")
    assert (done.returncode, "'pytest>=" in done.stderr.splitlines()[-1]) == (69, True)
    assert not (old_python.folder / "build/python").exists()


def test_the_smoke_verdict_comes_before_the_rest_is_built(checkout):
    done, calls = checkout.run("run", "--lab", "--tag", "smoke")
    assert done.returncode == 1
    assert calls[0].endswith("-DBUILD_TESTING=OFF -DCONFORM_CASES=^(verbs/quick.cc)$")
    assert calls[1].endswith("--target conform_suite")
    assert calls[2] == "verbs-conform --lab --tag smoke"
    assert calls[3].endswith("-DCONFORM_CASES=")
    assert calls[4].endswith("--parallel 2")


def test_a_smoke_run_on_a_model_builds_the_models_first(checkout):
    _, calls = checkout.run("run", "--lab", "--device", "efa_0", "--tag", "smoke")
    assert calls[1].endswith("--target conform_suite connectx efa")


@pytest.mark.parametrize("end", ["kill $PPID", "exit 69"])
def test_a_smoke_run_with_no_verdict_leaves_no_partial_catalogue(checkout, end):
    checkout.tool("verbs-conform", end)
    for _ in ("first", "again"):
        _, calls = checkout.run("run", "--tag", "smoke")
        assert calls[0].endswith("-DCONFORM_CASES=^(verbs/quick.cc)$")
        assert calls[-1].endswith("-DCONFORM_CASES=")
        assert not (checkout.folder / "build/lib/verbs-conform/catalogue.json").exists()


@pytest.mark.parametrize("more", [("--tag", "soak"), ("--baseline", "b.toml")])
def test_any_other_run_builds_every_case(checkout, more):
    _, calls = checkout.run("run", "--tag", "smoke", *more)
    assert not any("CONFORM_CASES" in call for call in calls)
