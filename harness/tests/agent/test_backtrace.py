"""A real crash's backtrace, as the runner shows it."""

import re
import subprocess

import pytest
from agent_driver import SUITE

from verbs_conform.agent.backtrace import with_readable_backtrace


@pytest.fixture
def crash(agent):
    return agent.run("mishaps/crashes")


def readable(reply, binary="fake/mishaps"):
    return with_readable_backtrace(reply, SUITE, binary)["backtrace"]


def test_frames_have_their_lines_and_the_start_up_is_folded(crash):
    innermost, case, rest = readable(crash)
    file, line = re.fullmatch(
        r".*write_to_a_forbidden_page.* at .*?(harness/.*):(\d+)", innermost
    ).groups()
    source = (SUITE.parents[2] / file).read_text().splitlines()
    assert "volatile char" in source[int(line) - 1]
    assert re.search(r"conform_case_crashes.* at .*mishaps.cc:\d+$", case)
    assert rest == f"[{len(crash['backtrace']) - 2} frames of the harness]"


def test_a_crash_on_another_host_is_looked_up_in_the_suite_here(crash):
    here = readable(crash)
    crash["modules"]["mishaps"]["path"] = "/only/on/that/host/mishaps"
    assert readable(crash) == here


def test_another_build_at_the_same_path_gives_no_line(crash):
    crash["modules"]["mishaps"]["build_id"] = "ab" * 20
    assert readable(crash)[:2] == crash["backtrace"][:2]


def test_a_stripped_library_gets_its_names_and_lines_from_its_debug_file(tmp_path):
    (tmp_path / "rxe.c").write_text(
        "static int __attribute__((noinline)) post(int *p) { return *p; }\n"
        "int exported(int *p) { return post(p) + 1; }\n"
    )
    script = """gcc -g -shared -fPIC -Wl,--build-id=0xabcd -o lib.so rxe.c && nm lib.so &&
        objcopy --only-keep-debug lib.so lib.debug && objcopy --strip-all lib.so &&
        objcopy --add-gnu-debuglink=lib.debug lib.so"""
    symbols = subprocess.check_output(script, shell=True, cwd=tmp_path, text=True)
    place = f"(lib.so+{int(re.search(r'(.*) t post', symbols)[1], 16):#x})"
    modules = {"lib.so": {"path": str(tmp_path / "lib.so"), "build_id": "abcd"}}
    reply = {"backtrace": [f"?? {place}"], "modules": modules}
    assert readable(reply) == [f"post {place} at {tmp_path}/rxe.c:1"]


def test_the_harness_frame_that_called_the_provider_is_kept():
    harness = [f"step{n} (libconform.so+0x{n})" for n in range(4)]
    provider, case = "post (librxe.so+0x1)", "case (caps+0x2)"
    assert readable({"backtrace": [provider, *harness, case, *harness]}) == [
        provider,
        harness[0],
        "[3 frames of the harness]",
        case,
        "[4 frames of the harness]",
    ]
