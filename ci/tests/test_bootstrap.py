"""What ./bootstrap installs and builds, with scripts in place of the tools that it calls."""

import shutil
import subprocess
from pathlib import Path

import pytest
from shell_program import write_program

ROOT = Path(__file__).resolve().parents[2]
REAL = "bash sh dirname uname sed tr grep paste mkdir touch rm env cat xargs cp flock"
CMAKE = """
echo "cmake $*" >>"$LOG"
[ "$1" = --build ] || { mkdir -p "$4" && touch "$4/build.ninja"; exit; }
mkdir -p "$2/bin" "$2/lib/verbs-conform"
touch "$2/lib/verbs-conform/catalogue.json"
cp "$TOOLS/verbs-conform" "$2/bin"
"""


class Checkout:
    def __init__(self, folder):
        self.folder, self.tools = folder, folder / "tools"
        for name in ("tools", "cmake", "cases/verbs"):
            (folder / name).mkdir(parents=True)
        shutil.copy(ROOT / "bootstrap", folder)
        write_program(folder / "cmake/build-jobs", "echo 2")
        (folder / "cases/verbs/quick.cc").write_text('tags("smoke")')
        (folder / "cases/verbs/slow.cc").write_text('tags("soak")')
        for name in REAL.split():
            (self.tools / name).symlink_to(shutil.which(name))
        write_program(self.tools / "cmake", CMAKE)
        write_program(self.tools / "sudo", 'exec "$@"')
        self.tool("verbs-conform", "exit 1")

    def tool(self, name, then=""):
        write_program(self.tools / name, f'echo "{name} $*" >>"$LOG"\n{then}')

    def run(self, *arguments):
        log = self.folder / "log"
        log.write_text("")
        variables = {"PATH": str(self.tools), "TOOLS": str(self.tools), "LOG": str(log)}
        command = [self.folder / "bootstrap", *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        return done, log.read_text().splitlines()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_apt_installs_only_what_is_missing(checkout):
    listed = ["installed cmake", "installed libelf1t64 libelf1 (= 1), other", "config-files g++"]
    write_program(checkout.tools / "dpkg-query", "\n".join(f"echo '{each}'" for each in listed))
    checkout.tool("apt-get")
    _, calls = checkout.run("build")
    [installed] = [set(call.split()) for call in calls if " install " in call]
    assert {"g++", "cmake", "libelf1", "ccache"} & installed == {"g++", "ccache"}


def test_what_dnf_cannot_install_is_named(checkout):
    write_program(checkout.tools / "rpm", '[ "$4" != json-devel ]')
    checkout.tool("dnf", "exit 1")
    done, calls = checkout.run("build")
    assert calls[0] == "dnf -q -y install json-devel"
    assert "could not be installed: json-devel\n" in done.stderr


def test_the_smoke_verdict_comes_before_the_other_cases_are_built(checkout):
    done, calls = checkout.run("run", "--lab", "--tag", "smoke")
    assert done.returncode == 1
    assert calls[0].endswith("-DBUILD_TESTING=OFF -DCONFORM_CASES=^(verbs/quick.cc)$")
    assert calls[2] == "verbs-conform --lab --tag smoke"
    assert calls[3].endswith("-DCONFORM_CASES=")
    assert calls[4].startswith("cmake --build")


def test_an_interrupted_smoke_run_leaves_no_partial_catalogue(checkout):
    checkout.tool("verbs-conform", "kill $PPID")
    _, calls = checkout.run("run", "--tag", "smoke")
    assert calls[-1].endswith("-DCONFORM_CASES=")
    assert not (checkout.folder / "build/lib/verbs-conform/catalogue.json").exists()


@pytest.mark.parametrize("more", [("--tag", "soak"), ("--baseline", "b.toml")])
def test_any_other_run_builds_every_case(checkout, more):
    _, calls = checkout.run("run", "--tag", "smoke", *more)
    assert not any("CONFORM_CASES" in call for call in calls)
