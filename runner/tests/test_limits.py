"""Input that is too large, too deep or oddly saved gets one clear line."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from bench import PYTHONPATH

from verbs_conform.support.errors import UsageError, did_you_mean
from verbs_conform.support.toml import DEEPEST, Source

JOURNAL = (Path(__file__).parent / "samples/journal-format-1.jsonl").read_bytes()
DOTS = "a." * 30000


def parse(text):
    return Source(Path("x.toml"), text).parse()


@pytest.mark.parametrize(
    "text",
    [
        f"{DOTS}a = 1",
        f"[{DOTS}a]",
        f"x = {{ {DOTS}a = 1 }}",
        "\"a\" . 'a' ." * 9000 + "a = 1",
        f'x = {{ y = """ " # """", z = "\\\\", {DOTS}a = 1 }}',
        f"x = {{ y = ''' ' # '''', {DOTS}a = 1 }}",
        "x = " + "{ a.a.a.a.a.a.a.a = " * 200 + "1" + " }" * 200,
        "x = " + "[" * 9000,
    ],
    ids=["key", "table", "inline", "quoted", "after-text", "after-literal", "mixed", "arrays"],
)
def test_deep_toml_is_refused(text):
    with pytest.raises(UsageError, match=f"at most {DEEPEST} levels deep"):
        parse(text)


@pytest.mark.parametrize("form", ['"{}"', "'{}'", '"""\n{}"""', "'''\n{}'''", '"{0}" # {0}'])
def test_dots_in_text_are_not_keys(form):
    assert parse("x = " + form.format(DOTS)) == {"x": DOTS}


def test_a_merge_conflict_is_named():
    with pytest.raises(UsageError, match=r"x.toml:2: .* merge conflict"):
        parse("a = 1\n<<<<<<< HEAD\nb = 1\n=======\nb = 2\n>>>>>>> topic\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_is_read_and_written_back_as_it_was_saved(tmp_path, encoding, newline):
    stored = f'# Notes{newline}name = "Zoë"{newline}'.encode(encoding)
    (tmp_path / "x.toml").write_bytes(stored)
    source = Source.read(tmp_path / "x.toml")
    assert (source.parse(), source.stored()) == ({"name": "Zoë"}, stored)


def test_a_suggestion_ignores_letter_case():
    assert did_you_mean("a/b[RC,small]", ["a/b[ud,small]", "a/b[rc,small]"]).endswith("[rc,small]?")


def test_a_message_does_not_repeat_a_huge_input(capsys):
    UsageError(f"base.toml:3: {'x' * 900_000}: no case has this id").report()
    printed = capsys.readouterr().err
    assert (len(printed) < 2000, printed.endswith("x: no case has this id\n")) == (True, True)


@pytest.mark.parametrize(
    ("name", "start", "size", "words"),
    [
        ("results.json", JOURNAL, 3 << 30, "larger than the limit of 2048 MiB"),
        ("journal.jsonl", JOURNAL, 3 << 30, "larger than the limit of 2048 MiB"),
        ("journal.jsonl", JOURNAL, 900 << 20, "line 13 is longer than the limit of 16 MiB"),
        ("results.json", JOURNAL, 1 << 30, "it is not JSON"),
        ("results.json", b'{"format":1,"started":"', 1 << 30, "out of memory"),
    ],
    ids=["large-results", "large-journal", "long-line", "not-json", "endless-value"],
)
def test_huge_results_are_refused_in_little_memory(tmp_path, name, start, size, words):
    (tmp_path / name).write_bytes(start)
    os.truncate(tmp_path / name, size)  # Sparse, so it takes no space.
    done = subprocess.run(
        [sys.executable, "-m", "verbs_conform", "report", tmp_path, "--out", tmp_path / "out"],
        env={**os.environ, "PYTHONPATH": PYTHONPATH},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (4, False)
    assert words in done.stderr
