"""The tarball in dist/, unprivileged and offline, on a Python 3.9 that has no packages."""

import shutil
import subprocess

import pytest
from elf_needs import elves_in, unmet_needs
from installation import BUILD, PRIVATE_CASE, Installation, package
from make_tarball import conda_environment

TARBALL = "verbs-conform-{version}-linux-*.tar.gz"


@pytest.fixture(scope="module")
def python(folder):
    """A copy of conda's Python 3.9, since other users may be unable to read the cache."""
    return shutil.copytree(conda_environment("python=3.9"), folder / "python", symlinks=True)


def unpack(prefix, python):
    prefix.mkdir()
    subprocess.run(["tar", "-xf", package(TARBALL), "--strip-components=1"], cwd=prefix, check=True)
    installed = Installation(prefix, prefix.parent, path=f"{python}/bin:/usr/bin:/bin")
    installed.drop_privileges()
    return installed


@pytest.fixture(scope="module")
def unpacked(folder, python):
    return unpack(folder / "any name", python)


def test_the_setting_is_as_bare_as_it_claims(unpacked):
    facts = (
        "import importlib.util, os, socket, sys; print(sys.version_info[:2], os.getuid() != 0,"
        "importlib.util.find_spec('pytest'), socket.if_nameindex())"
    )
    assert unpacked.shell_out("python3", "-c", facts) == "(3, 9) True None [(1, 'lo')]\n"


def test_it_needs_only_glibc_2_34_and_rdma_core(unpacked):
    assert list(unmet_needs(unpacked.prefix)) == []


def test_the_check_of_needs_finds_what_a_host_may_lack(tmp_path):
    shutil.copy(BUILD / "lib/verbs-conform/agent", tmp_path)
    runtime = subprocess.check_output(["g++", "-print-file-name=libstdc++.so.6"], text=True)
    shutil.copy(runtime.strip(), tmp_path)
    unmet = "\n".join(unmet_needs(tmp_path))
    assert "agent needs all of libfmt" in unmet
    assert "libstdc++.so.6 needs GLIBC_2.36 of libc.so.6" in unmet


def test_it_has_a_licence_for_all_that_it_brings(unpacked):
    notices = unpacked.prefix / "share/doc/verbs-conform/third-party"
    listed = [line.split()[0] for line in (notices / "README").read_text().splitlines()[2:]]
    assert {"pytest", "pluggy", "tomli", "libstdcxx", "libfmt9", "libgtest-dev"} <= set(listed)
    assert [name for name in listed if not (notices / name).exists()] == []


def test_it_runs_the_lab_and_the_other_commands(unpacked):
    unpacked.check_the_lab_and_its_models()
    unpacked.check_the_commands_that_have_data_files()
    unpacked.check_certification()
    (results,) = unpacked.home.glob("results-*")
    assert " added" in unpacked.command("baseline", results, "--out", "own.toml")
    unpacked.command("diff", results, results)
    bundle = unpacked.prefix / "share/doc/verbs-conform/docs/example/rxe.tar.gz"
    assert "is sound" in unpacked.command("verify", bundle, "--profile", bundle.with_name("tiny"))

    line = "verbs-conform --tag smo"
    tab = {"_ARGCOMPLETE": 1, "COMP_LINE": line, "COMP_POINT": len(line)}
    assert unpacked.shell_out("sh", "-c", '"$0" 8>&1', unpacked.program, **tab) == "smoke "


def test_private_cases_build_against_it(unpacked):
    acme = unpacked.build_example()
    assert "GTest_DIR" not in (acme / "CMakeCache.txt").read_text()
    assert PRIVATE_CASE in unpacked.command("list", VERBS_CONFORM_PRIVATE=acme)


def test_its_programs_run_on_a_real_glibc_2_34(folder, python):
    installed = unpack(folder / "old", python)
    suite = installed.prefix / "lib/verbs-conform"
    programs = [suite / "agent", suite / "fork-server"]
    programs += [elf.path for each in ("scenarios", "models") for elf in elves_in(suite / each)]
    (glibc,) = conda_environment("sysroot_linux-64=2.34").glob("*/sysroot/lib64")
    loader = suite / "ld-linux-x86-64.so.2"
    for name in (loader.name, "libc.so.6", "libdl.so.2", "libm.so.6"):
        shutil.copy(glibc / name, suite)
    assert "version 2.34" in subprocess.check_output([loader, "--version"], text=True)

    # Binding every symbol at once shows that each program finds them all.
    for program in programs:
        subprocess.run(["patchelf", "--set-interpreter", loader, program], check=True)
        asked = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}
        loaded = subprocess.run([program], env=asked, capture_output=True, text=True, check=True)
        assert loaded.stderr == ""
        found = dict(line.split()[:3:2] for line in loaded.stdout.splitlines() if "=>" in line)
        from_host = {name for name, path in found.items() if not path.startswith(str(suite))}
        assert all(name.startswith(("libibverbs", "librdmacm", "libnl-")) for name in from_host)

    # That glibc is built for x86-64-v2, and only a guest with a model has all of its instructions.
    assert installed.passes_in_the_lab("--device=rxe0", "--device=efa_0") == {"rxe0", "efa_0"}
