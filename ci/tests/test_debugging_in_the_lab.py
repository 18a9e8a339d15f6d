"""`verbs-conform lab`, and the flags that look into a case, on real drivers."""

import os
import re
import subprocess

import pytest
from user_terminal import UserTerminal

pytestmark = pytest.mark.lab

PROMPT = r"lab:\S*# "
SENDS = "semantics/transfer/empty_entries/a_gather_list_skips_them"  # siw oopses in this one.
CONNECTS = "cm/connect/establish/an_accepted_connection_carries_sends[ipv4]"


def test_a_command_has_its_streams_and_exit_code(build, tmp_path):
    (tmp_path / "file").write_text("here\n")
    script = 'cat - file; ls /sys/class/infiniband; echo "$@" >&2; exit 7'
    done = subprocess.run(
        [build / "bin/verbs-conform", "lab", "--", "sh", "-c", script, "sh", "--", "--device"],
        cwd=tmp_path,
        input=b"\0\xff\r\n",
        capture_output=True,
    )
    assert (done.returncode, done.stdout) == (7, b"\0\xff\r\nhere\nrxe0\nrxe1\nsiw0\n")
    assert done.stderr.endswith(b"-- --device\n")


def test_the_shell_is_a_real_terminal_and_shows_a_panic(build, tmp_path):
    (tmp_path / "file").write_text("old")
    with UserTerminal([build / "bin/verbs-conform", "lab"], os.environ, tmp_path) as terminal:

        def answer(keys):
            terminal.type(keys)
            return terminal.read_until(f"(?s)\n.*{PROMPT}")

        terminal.read_until(PROMPT)
        assert "30 100" in answer("size\x01stty \n")  # Ctrl-A goes to the line's start.
        assert "old" in answer("cat file\n")
        (tmp_path / "file").write_text("new")
        assert "new" in answer("cat file\n")

        terminal.type("sh -c 'echo $((6 * 7)); exec sleep 600'\n")
        terminal.read_until("42")
        terminal.resize(40, 90)
        answer("\x03")
        assert "130 40 90" in answer("echo $? $(stty size)\n")

        terminal.type("echo c >/proc/sysrq-trigger\n")
        terminal.read_until("(?s)The guest was lost.*Kernel panic")
        terminal.read_until("sysrq_handle_crash")
        assert terminal.exit_code() == 69


def test_a_case_gives_its_packets_and_messages_and_an_oops_its_lines(run_lab, tmp_path):
    def dissected(case):
        file = tmp_path / "results" / case["capture"]
        return subprocess.check_output(["tshark", "-n", "-r", file], text=True)

    flags = ["--jobs", "1", "--history", "fresh", "--no-garbage"]
    cases = run_lab(SENDS, CONNECTS, *flags, "--pcap", "--dyndbg", "file rxe_qp.c").cases
    assert "RC Send Only" in dissected(cases["rxe0", SENDS])
    assert dissected(cases["siw0", CONNECTS]).count("MPA Request Frame") == 1
    assert any("state -> RTS" in line for line in cases["rxe0", SENDS]["kernel_log"])
    innermost = cases["siw0", SENDS]["backtrace"][0]
    assert re.search(r"\[siw\] at drivers/infiniband/sw/siw/\w+\.c:\d+", innermost)
