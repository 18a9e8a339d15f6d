"""packages/install_missing, with the real apt in a folder of its own, and a script for dnf."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from shell_program import write_program

SCRIPT = Path(__file__).resolve().parents[2] / "packages/install_missing"
TOOLS = (
    "dpkg g++ cmake ninja-build libcli11-dev libfmt-dev nlohmann-json3-dev libgtest-dev "
    "libgmock-dev zlib1g-dev"
)
ARCHIVE = {
    "ccache=1": "",
    "libibverbs1=50": "",
    "ibverbs-providers=50": "Conflicts: libmlx5-1",
    "libibverbs-dev=50": "Depends: libibverbs1 (= 50), ibverbs-providers",
    "librdmacm-dev=50": "Depends: libibverbs-dev",
}


def run(folder, *groups, **variables):
    write_program(folder / "bin/sudo", 'exec "$@"')
    variables = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "LC_ALL": "C", **variables}
    return subprocess.run([SCRIPT, *groups], env=variables, capture_output=True, text=True)


def records(packages, common):
    lines = []
    for package, relations in packages.items():
        name, version = package.split("=")
        lines += [f"Package: {name}", f"Version: {version}", "Architecture: all", common]
        lines += [relations, ""] if relations else [""]
    return "\n".join(lines)


@pytest.fixture
def apt(tmp_path):
    """Returns what apt would do on a host with these packages, and all that was said."""

    def simulate(installed):
        for name in ("var/lib/dpkg", "var/lib/apt/lists", "var/cache/apt", "etc/apt", "archive"):
            (tmp_path / name).mkdir(parents=True)
        installed = {**{f"{name}=1": "" for name in TOOLS.split()}, **installed}
        files = {
            "var/lib/dpkg/status": records(installed, "Status: install ok installed"),
            "archive/Packages": records(ARCHIVE, "Filename: a.deb\nSize: 1"),
            "etc/apt/sources.list": f"deb [trusted=yes] copy:{tmp_path}/archive ./",
            "settings": f'Dir "{tmp_path}";\nAPT::Get::Simulate "true";\n',
        }
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        admin = tmp_path / "var/lib/dpkg"
        said = run(tmp_path, "build", APT_CONFIG=tmp_path / "settings", DPKG_ADMINDIR=admin).stderr
        return set(re.findall(r"^(?:Inst|Remv) \S+", said, re.MULTILINE)), said

    return simulate


def test_apt_adds_the_headers_of_the_installed_library(apt):
    # Its record differs from the archive's, as that of a patched build does.
    steps, _ = apt({"libibverbs1=50": "Installed-Size: 7", "ibverbs-providers=50": ""})
    assert steps == {"Inst ccache", "Inst libibverbs-dev", "Inst librdmacm-dev"}


@pytest.mark.parametrize(
    "ofed",
    [
        {"libibverbs1=41mlnx1": "", "libibverbs-dev=41mlnx1": "", "librdmacm-dev=41mlnx1": ""},
        {"acme-ofed=1": "Provides: libibverbs-dev (= 9), librdmacm-dev"},
    ],
)
def test_a_vendors_headers_are_enough(apt, ofed):
    assert apt(ofed)[0] == {"Inst ccache"}


@pytest.mark.parametrize(
    "ofed",
    [
        {"libibverbs1=41mlnx1": ""},
        {"libibverbs1=2307mlnx47": ""},
        {"libmlx5-1=41mlnx1": ""},
        {"acme-ofed=1": "Conflicts: libibverbs1"},
    ],
)
def test_a_vendors_library_is_not_replaced_to_get_headers(apt, ofed):
    steps, said = apt(ofed)
    assert steps == set()
    assert "get them from the vendor" in said


def test_dnf_keeps_the_rdma_libraries_and_what_it_lacks_is_named(tmp_path):
    write_program(tmp_path / "bin/dpkg-query", "exit 1")
    installed = tmp_path / "installed"
    absent = f"json-devel | librdmacm | rdma-core) exit 1 ;; cmake) [ -e {installed} ]"
    write_program(tmp_path / "bin/rpm", f"case $4 in {absent} ;; esac")
    write_program(tmp_path / "bin/dnf", f'echo "$*" >{installed}')
    done = run(tmp_path, "build", "lab")
    assert installed.read_text().endswith("=0 --exclude=libibverbs install cmake json-devel\n")
    assert (done.returncode, "could not be installed: json-devel\n" in done.stderr) == (69, True)
