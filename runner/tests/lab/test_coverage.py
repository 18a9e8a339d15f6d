"""--coverage from the build to the page, on a small stand-in for rdma-core and with no guest."""

import shutil
import subprocess
import sys

import pytest
from kernel_stubs import write

from verbs_conform.config.settings import Placement
from verbs_conform.lab import LabError
from verbs_conform.lab.archive import source_lines
from verbs_conform.lab.coverage import instrumented
from verbs_conform.lab.coverage.counters import lay_out, memory_size
from verbs_conform.lab.coverage.libraries import build_libraries, source_in
from verbs_conform.lab.coverage.page import write_page
from verbs_conform.support.errors import UsageError

PROVIDER = """volatile int sink;
void post(int kind) {
  if (kind == 1)
    sink = 10;
  if (kind == 2)
    sink = 20;
  if (kind == 3)
    sink = 30;
}
"""
SOURCE = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.18)
        project(small C)
        set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
        add_library(ibverbs SHARED libibverbs/verbs.c)
        add_library(rdmacm SHARED libibverbs/verbs.c)
        add_library(acme-rdmav34 SHARED acme/verbs.c)""",
    "libibverbs/CMakeLists.txt": "",
    "libibverbs/verbs.c": "int version(void) { return 1; }\n",
    "acme/verbs.c": PROVIDER,
}
# As a case does, the child ends in _exit. The parent is killed.
PROGRAM = """import ctypes, os, sys
provider = ctypes.CDLL(sys.argv[1])
if os.fork() == 0:
    provider.post(1)
    os._exit(0)
os.wait()
provider.post(2)
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(tmp_path / "cache"))
    return write(tmp_path / "my rdma-core", SOURCE)


def run_guest(slots, memory):
    memory.write_bytes(bytes(memory_size(slots)))
    variables = {"LAB_COUNTERS": str(memory), "LAB_SLOT_libacme": f"{slots[-1].offset}:0"}
    subprocess.run([sys.executable, "-c", PROGRAM, slots[-1].binary.file], env=variables)
    return memory


def test_counts_outlive_their_processes_and_add_up_over_guests(source, tmp_path):
    slots = lay_out(build_libraries(source, ["acme"], print))
    guests = [run_guest(slots, tmp_path / name) for name in ("first", "second")]

    shares = write_page(slots, guests, tmp_path / "page")

    records = (tmp_path / "page/lcov.info").read_text().splitlines()
    assert {f"SF:{source}/acme/verbs.c", "FNDA:4,post", "DA:4,2", "DA:6,2", "DA:8,0"} <= {*records}
    assert list(shares) == ["libacme"]  # Nothing loaded the others.
    assert 0 < shares["libacme"] < 1
    [page] = (tmp_path / "page").rglob("verbs.c.gcov.html")
    assert "sink = 30" in page.read_text()


def test_a_patch_is_built_and_an_error_in_it_is_shown(source):
    before = build_libraries(source, ["acme"], print)[-1].file.read_bytes()
    write(source, {"acme/verbs.c": PROVIDER.replace("30", "31")})
    assert build_libraries(source, ["acme"], print)[-1].file.read_bytes() != before
    with pytest.raises(LabError, match="no library or provider called other"):
        build_libraries(source, ["other"], print)
    write(source, {"acme/verbs.c": "#error no luck\n"})
    with pytest.raises(LabError, match="no luck"):
        build_libraries(source, ["acme"], print)
    assert {str(file.relative_to(source)) for file in source.rglob("*.*")} == set(SOURCE)


def test_a_build_tree_leads_to_its_source_and_a_prefix_has_none(source, tmp_path):
    write(tmp_path, {"build/CMakeCache.txt": f"CMAKE_HOME_DIRECTORY:INTERNAL={source}\n"})
    assert source_in(tmp_path / "build") == source_in(source) == source
    shutil.rmtree(source)
    assert source_in(tmp_path / "build") is source_in(tmp_path) is None


def test_a_mirror_without_source_costs_only_the_libraries(monkeypatch):
    def refuse(progress):
        raise LabError("404 Not Found")

    monkeypatch.setattr(instrumented, "debian_source", refuse)
    said = []
    assert instrumented._libraries(None, ["rxe"], said.append) == []
    assert "404" in said[0]
    assert "--rdma-core" in said[1]


def test_source_packages_are_checked_with_debians_key_too():
    [line] = source_lines("http://mirror/debian/ bookworm main", ["bookworm"], "deb-src")
    assert line.startswith("deb-src [")
    assert "signed-by=" in line
    assert "target=Sources" in line


def test_it_needs_the_lab():
    with pytest.raises(UsageError, match="needs --lab"):
        Placement(coverage=True)
