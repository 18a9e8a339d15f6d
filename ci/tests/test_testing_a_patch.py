"""Follows docs/testing-a-patch.md in the lab, and boots a pinned kernel. ci/full runs this."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from verbs_conform import lab
from verbs_conform.lab.cache import cache_folder

pytestmark = pytest.mark.lab

ROOT = Path(__file__).resolve().parents[2]
RXE = "drivers/infiniband/sw/rxe"
PROMPT = "(gdb) "


def steps():
    """The language and text of each block of the walk, with the output that the page shows next."""
    walk = (ROOT / "docs/testing-a-patch.md").read_text().partition("\n## Your own build")[0]
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", walk)
    for (language, text), after in zip(blocks, [*blocks[1:], ("", "")]):
        if language != "text":
            yield language, text, after[1].splitlines() if after[0] == "text" else []


def assert_shown(lines, output):
    """Each line must be there, in order. Three dots stand for any text."""
    for line in lines:
        found = re.search(".*".join(map(re.escape, line.split("..."))), output)
        assert found, f"the page shows {line!r}, but the output goes on:\n{output}"
        output = output[found.end() :]


@pytest.fixture
def linux(tmp_path):
    """The reader's checkout, as far as the page needs it."""
    source = lab.headers_of(lab.DEFAULT_KERNEL, print).fetch(print)
    shutil.copytree(source / RXE, tmp_path / "linux" / RXE)
    (tmp_path / "verbs-conform").symlink_to(ROOT)
    return tmp_path / "linux"


@pytest.fixture
def shell(build, linux):
    variables = {"HOME": str(linux.parent), "VERBS_CONFORM_CACHE": str(cache_folder())}
    variables["PATH"] = f"{build.resolve()}/bin:/usr/bin:/bin"

    def run(command, typed=""):
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"],
            cwd=linux,
            env={**os.environ, **variables},
            input=typed,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(f"$ {command}\n{done.stdout}")
        return done

    return run


def test_the_walk_goes_as_the_page_says(shell, linux):
    source_files = set((linux / RXE).iterdir())
    for language, text, shown in steps():
        if language == "diff":
            assert shell("patch -p1 --no-backup-if-mismatch", text).returncode == 0
            continue
        typed = "".join(f"{x.removeprefix(PROMPT)}\n" for x in shown if x.startswith(PROMPT))
        for command in text.replace("\\\n", "").splitlines():
            done = shell(command, typed)
            assert done.returncode == (1 if command.endswith("# exits 1") else 0)
        assert_shown([line for line in shown if not line.startswith(PROMPT)], done.stdout)

    assert set((linux / RXE).iterdir()) == source_files
    line = (linux / RXE / "rxe_cq.c").read_text().splitlines().index("\t\tsolicited = 1;")
    tracefile = (linux / "results/patched/coverage/lcov.info").read_text()
    [record] = [each for each in tracefile.split("end_of_record") if "/rxe_cq.c\n" in each]
    assert re.search(rf"(?m)^DA:{line},[1-9]", record)  # The condition, on the line before.


def test_a_pinned_kernel_is_the_one_that_boots(shell):
    refusal = shell("verbs-conform lab --kernel 6.12.0 -- true")
    assert refusal.returncode == 4
    oldest = re.findall(r"6\.12\.\d+", refusal.stdout)[1]
    done = shell(
        f"verbs-conform lab --kernel {oldest} --device rxe0 -- sh -c 'uname -r; rdma link'"
    )
    assert re.search(rf"(?ms)^{re.escape(oldest)}\D.*rxe0/1 state ACTIVE", done.stdout)
