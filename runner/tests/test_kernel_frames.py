"""Source lines for a kernel's report, from small programs that stand in for it and a module."""

import lzma
import subprocess

import pytest

from verbs_conform.execution.kernel_frames import kernel_backtrace

BUILD_ID = "ab" * 20
SOURCE = """const char facts[] __attribute__((section(".modinfo"))) = "name=siw\\0vermagic=6.12";
int send_it(int *p) { return *p; }
__attribute__((section(".text.unlikely"))) int rare(int *p) { return *p; }
"""
OOPS = """[ 1.0] BUG: kernel NULL pointer dereference, address: 0000000000000030
[ 1.0] RIP: 0010:rare+0x0/0x40 [siw]
[ 1.0] Call Trace:
[ 1.0]  <TASK>
[ 1.0]  ? stale+0x1/0x40 [siw]
[ 1.0]  send_it+0x5/0x40 [siw]
[ 1.0]  ib_uverbs_write+0x5/0x40 [ib_uverbs]
[ 1.0]  send_it+0x5/0x40
[ 1.0]  </TASK>
[ 1.0] Allocated by task 1:
[ 1.0]  rare+0x5/0x40 [siw]
"""
BARE = [
    "rare+0x0/0x40 [siw]",
    "send_it+0x5/0x40 [siw]",
    "ib_uverbs_write+0x5/0x40 [ib_uverbs]",
    "send_it+0x5/0x40",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "a.c").write_text(SOURCE)
    script = f"""gcc -g -c -ffile-prefix-map={folder}=/src/linux-headers-6.12-amd64 a.c &&
        ld -r --build-id=0x{BUILD_ID} -o siw.ko a.o &&
        ld -e send_it --build-id=0x{BUILD_ID} -o vmlinux a.o"""
    subprocess.run(script, shell=True, cwd=folder, check=True)
    (folder / "siw.ko.xz").write_bytes(lzma.compress((folder / "siw.ko").read_bytes()))
    return {"siw": folder / "siw.ko.xz", "vmlinux": folder / "vmlinux"}


def test_each_frame_of_the_first_stack_has_its_line(files):
    frames = kernel_backtrace([OOPS], lambda name: (files.get(name), BUILD_ID))
    suffixes = [" at a.c:3", " at a.c:2", "", " at a.c:2"]
    assert frames == [frame + suffix for frame, suffix in zip(BARE, suffixes)]


def test_another_build_or_a_missing_file_gives_no_line(files, tmp_path):
    assert kernel_backtrace([OOPS], lambda name: (files.get(name), "cd" * 20)) == BARE
    assert kernel_backtrace([OOPS], lambda name: (tmp_path / name, BUILD_ID)) == BARE


def test_a_log_with_no_report_has_no_backtrace():
    assert kernel_backtrace(["send_it+0x5/0x40 [siw]"], lambda name: (None, None)) == []
