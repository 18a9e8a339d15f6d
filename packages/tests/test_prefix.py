"""`cmake --install`, and what every kind of package takes from it."""

import os
import pty
import re
import subprocess

import pytest
from installation import BUILD, PRIVATE_CASE, ROOT, SCENARIO, Installation

from verbs_conform import VERSION
from verbs_conform.cli import COMMANDS, parser_for

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def installed(folder):
    install = ["cmake", "--install", BUILD, "--prefix", folder / "first"]
    subprocess.run(install, stdout=subprocess.DEVNULL, check=True)
    return Installation((folder / "first").rename(folder / "moved prefix"), folder)


def test_it_stands_without_the_checkout(installed):
    assert installed.shell_out("ls", "-A", ROOT) == ""
    link = installed.home / "link"
    link.symlink_to(installed.program)
    assert installed.shell_out(link, "--version") == f"verbs-conform {VERSION}\n"
    listed = subprocess.check_output([BUILD / "bin/verbs-conform", "list"], text=True)
    assert installed.command("list") == listed


def test_it_has_the_whole_suite(installed):
    built, copied = (set(os.listdir(p / "lib/verbs-conform")) for p in (BUILD, installed.prefix))
    assert built == copied
    assert "libinterposer.so" in copied
    for model in ("connectx", "efa"):
        assert os.access(installed.prefix / "lib/verbs-conform/models" / model, os.X_OK)


def test_it_runs_the_lab_with_a_vendors_cases(installed):
    acme = installed.build_example()
    public = installed.command("list", SCENARIO).split()[0]
    cases = installed.run_lab(public, "private/", "--device=rxe0", VERBS_CONFORM_PRIVATE=acme)
    private = cases["rxe0", PRIVATE_CASE]
    assert (private["outcome"], private["tags"]) == ("pass", ["private"])
    assert private["file"] == "cases/private/acme/data_sheet.cc"
    assert cases["rxe0", public]["outcome"] == "pass"

    # Installed beside the suite's own, they need neither a setting nor their first prefix.
    installed.shell_out("cmake", "--install", acme, "--prefix", installed.prefix)
    moved = installed.prefix.rename(installed.prefix.with_name("moved again"))
    try:
        assert installed.shell_out(moved / "bin/verbs-conform", "list", "private/").split() == [
            PRIVATE_CASE
        ]
        program = moved / "lib/verbs-conform/scenarios/private/acme/data_sheet"
        assert PRIVATE_CASE in installed.shell_out(program, "--list-json")
    finally:
        moved.rename(installed.prefix)
        installed.shell_out("rm", "-r", installed.prefix / "lib/verbs-conform/scenarios/private")


def test_the_man_page_has_every_command_and_flag(installed):
    page = installed.prefix / "share/man/man1/verbs-conform.1"
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", page]
    done = subprocess.run(groff, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    sections = dict(re.findall(r"^   ([\w-]+)\n((?:(?: {7}.*)?\n)*)", done.stdout, re.MULTILINE))
    assert list(sections) == list(COMMANDS)
    for name, text in sections.items():
        flags = set(parser_for(name)._option_string_actions) - {"-h", "--help", "--version"}
        assert flags <= set(re.findall(r"-[\w-]+", text))
    assert re.search(r"^ +69 +no such device", done.stdout, re.MULTILINE)


# What is typed, and the words that the shell then runs. An X shows whether a space was added.
TYPED = {
    "doct\tX": ["doctor", "X"],
    "list --js\t": ["list", "--json"],
    "sem\tX": ["semantics/X"],
    "--lab --device si\t": ["--lab", "--device", "siw0"],
    "--lab --device=rxe0:\t": ["--lab", "--device=rxe0:1"],
    "--peer l\t": ["--peer", "lab"],
    "--tag smo\t": ["--tag", "smoke"],
    "--kernel lat\t --peer-in ch\t": ["--kernel", "latest", "--peer-in", "child"],
    "cm/ --lab sem\t": ["cm/", "--lab", "semantics/"],
    "report some\t": ["report", "some-file"],
    "explain CASE\t": ["explain", "CASE"],
}
SET_UP = {
    "bash": 'source "$prefix/share/bash-completion/completions/verbs-conform"',
    "zsh": 'fpath+=("$prefix/share/zsh/site-functions"); '
    "autoload compinit; compinit -uD; bindkey -e",
}


@pytest.mark.parametrize(("shell", "flag"), [("bash", "--norc"), ("zsh", "--no-rcs")])
def test_the_tab_key_completes(installed, tmp_path, shell, flag):
    (tmp_path / "some-file").touch()
    case = installed.command("list", "*[*,*]").split()[0]
    record = "\x01record \n"  # Ctrl-A, so that the line is recorded and not run.
    begun = case[:-2].replace("[", "\\[")
    lines = [f"verbs-conform {typed.replace('CASE', begun)}{record}" for typed in TYPED]
    script = [SET_UP[shell], '\nrecord() { shift; echo "$(printf "%s;" "$@")" >>words; }\n']
    variables = {"PATH": f"{installed.prefix}/bin:/usr/bin:/bin", "prefix": installed.prefix}

    keyboard, terminal = pty.openpty()
    with open(keyboard, "r+b", buffering=0) as screen:
        process = subprocess.Popen(
            ["setsid", "--ctty", "--wait", shell, flag, "-i"],
            cwd=tmp_path,
            env={**variables, "HOME": tmp_path, "TERM": "xterm"},
            **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        )
        os.close(terminal)
        screen.write("".join([*script, *lines, "exit\n"]).encode())
        with pytest.raises(OSError):
            while True:
                print(screen.read(4096).decode(errors="replace"), end="")
        process.wait()
    expected = [";".join([*words, ""]).replace("CASE", case) for words in TYPED.values()]
    assert (tmp_path / "words").read_text().splitlines() == expected
