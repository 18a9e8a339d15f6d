"""`verbs-conform verify`: sound bundles, edited ones, signatures and hostile archives."""

import gzip
import io
import os
import pty
import re
import subprocess
import sys
import tarfile

import pytest
from bench import PYTHONPATH, ROOT, failure
from certifying import POLL, SEND

from verbs_conform.certification import archive, bundle
from verbs_conform_reports import certificate_pages

SAMPLES = ROOT / "runner/tests/samples/bundles"
EXAMPLE = ROOT / "docs/example"
END_OF_POLL = rb'\{"record":"end"[^\n]*"verbs/poll".*\n'


def swap(old, new):
    return lambda content: re.sub(old, new, content)


@pytest.fixture
def failed(bench, certifier):
    bench.cases[POLL] = failure()
    assert certifier.certify().code == 1
    return certifier


def assert_rejected(done, words):
    assert (done.code, done.out) == (1, "")
    assert words in done.err


def test_a_sound_bundle_exits_0_whatever_its_verdict(bench, failed, monkeypatch):
    monkeypatch.delenv("VERBS_CONFORM_SUITE")
    done = failed.verify()
    assert done.code == 0
    assert "NOT CONFORMANT: 4 cases met, 1 failed" in done.out
    assert "nothing proves who made it" in done.out
    assert_rejected(bench.command("verify", failed.bundle), "is unknown")
    assert_rejected(failed.verify("--profile", EXAMPLE / "tiny"), "another profile")


@pytest.mark.parametrize("path", [EXAMPLE / "rxe.tar.gz", SAMPLES / "format-1-rxe.tar.gz"])
def test_the_manuals_example_verifies_as_does_the_first_releases(bench, path):
    done = bench.command("verify", path, "--profile", EXAMPLE / "tiny")
    assert (done.code, "NOT CONFORMANT" in done.out) == (0, True)


def test_an_edit_is_found_by_its_checksum(failed):
    failed.edit("logs/added", lambda _: b"", checksums=False)
    assert_rejected(failed.verify(), "changed, added or removed: logs/added")


def test_an_edit_is_found_even_with_new_checksums(failed):
    sound = failed.bundle.read_bytes()
    for name, change, words in [
        ("report.html", swap(b"NOT CONFORMANT", b"CONFORMANT"), "do not follow"),
        ("certificate.html", swap(b"Acme", b"Other"), "do not follow"),
        ("results.json", swap(b'"fail"', b'"pass"'), "do not follow"),
        ("claim.json", swap(b"not conformant", b"conformant"), "its journal gives not conformant"),
        ("claim.json", swap(b'"format":3', b'"format":4'), "use a newer"),
        ("journal.jsonl", swap(b'"fail"', b'"pass"'), "although a check failed"),
        ("journal.jsonl", swap(b'"fail"', b'"unsupported"'), "its journal gives conformant"),
        ("journal.jsonl", swap(b'"fail"', b'"fine"'), "cannot be read"),
        ("journal.jsonl", swap(END_OF_POLL, b""), "missing from a finished run: verbs/poll"),
        ("journal.jsonl", swap(END_OF_POLL, rb"\g<0>\g<0>"), "are duplicated: verbs/poll"),
        ("journal.jsonl", swap(b"ud/answer", b"ud/other"), "are missing: ud/answer"),
        ("journal.jsonl", lambda journal: journal + b"[\n", "damaged"),
        (
            "journal.jsonl",
            swap(b'"variables":{}', b'"variables":{"VERBS_CONFORM_INTERPOSE":"nothing"}'),
            "interposer",
        ),
        ("journal.jsonl", swap(rb'\{"record":"appraisal".*\n', b""), "not end with an appraisal"),
        ("journal.jsonl", swap(b'"effects":{', b'"effects":{"a":1,'), "appraisal cannot be read"),
        ("templates.json", swap(b"It failed", b"It met"), "unknown templates"),
        ("templates.json", lambda _: b"[]", "templates.json cannot be read"),
        ("waivers.toml", lambda _: b"\xff", "waivers cannot be read"),
        ("logs/certificate.html", lambda _: b"", "do not belong"),
        ("passed.html", lambda _: b"", "do not belong"),
    ]:
        failed.bundle.write_bytes(sound)
        failed.edit(name, change)
        assert_rejected(failed.verify(), words)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("format-1-waived", "CONFORMANT WITH WAIVERS"),
        ("format-1-peer-lxml", "NOT CONFORMANT"),
        ("format-1-lab", "NOT CONFORMANT"),
        ("format-2", "INCOMPLETE"),
        ("format-3", "CONFORMANT WITH WAIVERS"),
    ],
)
def test_a_stored_bundle_verifies_until_a_page_is_edited(certifier, name, verdict):
    """If this fails, a change to how a bundle is made again has broken users' bundles."""
    stored = (SAMPLES / f"{name}.tar.gz").read_bytes()
    certifier.bundle.write_bytes(stored)
    done = certifier.verify()
    assert (done.code, f"): {verdict}: " in done.out) == (0, True)
    for page, change in [
        ("certificate.html", swap(verdict.encode(), b"CONFORMANT")),
        ("certificate.html", swap(b"6.12.1", b"6.12.2")),
        ("report.html", swap(b"</style>", b"#failures { display: none }</style>")),
        ("report.html", swap(rb"\bfail\b", b"pass")),
        ("junit.xml", swap(rb'failures="\d+"', b'failures="0"')),
        ("junit.xml", swap(b"<testsuites", b"<!-- All passed --><testsuites")),
        ("certificate.json", swap(b'"why":"', b'"why":"all ')),
    ]:
        certifier.bundle.write_bytes(stored)
        files = certifier.files()
        files.pop(bundle.SIGNATURE_FILE, None)
        certifier.bundle.write_bytes(archive.pack(files, 0))
        certifier.edit(page, change)
        certifier.edit("claim.json", swap(b"}", b',"renderer":"another"}'))
        assert_rejected(certifier.verify(), f"do not follow from its journal: {page}")


def test_the_current_templates_are_a_listed_edition():
    """Otherwise the next change to them would leave this version's bundles unverifiable."""
    edition = certificate_pages.edition_of(certificate_pages.current_templates())
    assert edition in certificate_pages.EDITIONS.read_text().split(), f"add the line {edition}"


def test_a_bundle_outlives_the_templates_that_made_it(certifier, monkeypatch):
    certifier.certify()
    earlier = certificate_pages.current_templates()
    later = {**earlier, "certificate.html": "A new page"}
    monkeypatch.setattr(certificate_pages, "current_templates", lambda: later)
    assert certifier.verify().code == 0
    certifier.edit("certificate.html", lambda _: b"A new page")
    assert_rejected(certifier.verify(), "do not follow from its journal: certificate.html")


def test_a_stored_bundle_that_is_conformant_over_an_oops_needs_new_pages(bench, certifier):
    certifier.bundle.write_bytes((SAMPLES / "format-1-oops.tar.gz").read_bytes())
    assert_rejected(certifier.verify(), f"tainted by a fault during {POLL}")
    done = certifier.verify("--out", "fresh")
    assert (done.code, "): INCOMPLETE: " in done.out) == (0, True)
    assert "<strong>INCOMPLETE" in (bench.folder / "fresh/certificate.html").read_text()
    assert certifier.verify("--out", "again", "--require", "conformant").code == 1


@pytest.mark.parametrize(
    ("result", "codes"),
    [({}, [0, 0]), (failure(), [1, 0]), ({"outcome": "skip"}, [1, 1])],
)
def test_a_verdict_can_be_required(bench, certifier, result, codes):
    bench.cases[SEND] = result
    certifier.certify(*certifier.waivers())
    wanted = ("Conformant", "conformant-with-waivers")
    assert [certifier.verify("--require", each).code for each in wanted] == codes


@pytest.mark.parametrize(
    ("name", "addition", "words"),
    [
        ("journal.jsonl", b"0" * (17 << 20), "longer than the limit of 16 MiB"),
        ("journal.jsonl", b"\n" * 100_000, "more than 100000 lines"),
        ("claim.json", b" " * (64 << 10), "larger than the limit of 64 KiB"),
        ("results.json", b" " * (1 << 20), "do not follow"),
        ("waivers.toml", b"a." * 30_000 + b"a = 1", "levels deep"),
    ],
    ids=["line", "lines", "claim", "results", "waivers"],
)
def test_a_file_past_its_limit_is_rejected(certifier, name, addition, words):
    certifier.bundle.write_bytes((SAMPLES / "format-1-lab.tar.gz").read_bytes())
    certifier.edit(name, lambda stored: (stored or b"") + addition)
    assert_rejected(certifier.verify(), words)


def test_a_passphrase_is_asked_for_on_the_terminal_even_with_a_display(tmp_path):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a1", "-Nsecret", "-f", key], check=True)
    code = "import sys; from verbs_conform.certification.signing import sign as s; "
    code += "sys.exit(b'SSH SIGNATURE' not in s(b'text', sys.argv[1]))"
    ours, theirs = pty.openpty()
    variables = {"PYTHONPATH": PYTHONPATH, "DISPLAY": ":0", "SSH_ASKPASS": str(tmp_path / "none")}
    child = subprocess.Popen(
        ["setsid", "--ctty", "--wait", sys.executable, "-c", code, key],
        stdin=theirs,
        env={"PATH": os.environ["PATH"], **variables},
    )
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        assert b"passphrase" in terminal.read(200)
        terminal.write(b"secret\n")
        assert child.wait(60) == 0


def test_signatures(certifier):
    (key, signers), (_, strangers) = certifier.key("acme"), certifier.key("stranger")
    certifier.certify("--sign", key)
    assert "Signed by acme@example.com" in certifier.verify("--signers", signers).out
    assert "nothing proves whose key" in certifier.verify().out
    assert_rejected(certifier.verify("--signers", strangers), "does not allow")

    certifier.edit("logs/added", lambda _: b"")
    assert_rejected(certifier.verify(), "signature is bad")

    files = certifier.files()
    del files[bundle.SIGNATURE_FILE]
    certifier.bundle.write_bytes(archive.pack(files, 0))
    assert_rejected(certifier.verify("--signers", signers), "not signed")


def tar_of(*names, kind=tarfile.REGTYPE):
    stored = io.BytesIO()
    with tarfile.open(fileobj=stored, mode="w") as made:
        for name in names:
            member = tarfile.TarInfo(name)
            member.type = kind
            made.addfile(member)
    return stored.getvalue()


BAD_ARCHIVES = {
    "outside its folder": gzip.compress(tar_of("certification/../escaped")),
    "is outside": gzip.compress(tar_of("/certification/escaped")),
    "not a plain file": gzip.compress(tar_of("certification/a", kind=tarfile.SYMTYPE)),
    "twice": gzip.compress(tar_of("certification/a", "./certification/a")),
    "data follows": gzip.compress(tar_of("certification/a") + tar_of("certification/b")),
    "more than 3 files": gzip.compress(tar_of(*(f"certification/{n}" for n in range(4)))),
    "more than 1 MiB": gzip.compress(bytes(2 << 20)),
    "not a whole .tar.gz": gzip.compress(tar_of("certification/a"))[:-9],
    "not a whole": b"PK",
    "has no SHA256SUMS": gzip.compress(tar_of("certification/a")),
}


@pytest.mark.parametrize("words", BAD_ARCHIVES)
def test_a_bad_archive_is_rejected_and_nothing_is_written(certifier, monkeypatch, words):
    monkeypatch.setattr(archive, "LARGEST_UNPACKED", 1 << 20)
    monkeypatch.setattr(archive, "MOST_FILES", 3)
    certifier.bundle.write_bytes(BAD_ARCHIVES[words])
    assert_rejected(certifier.verify("--out", "fresh"), words)
    assert not (certifier.bench.folder / "fresh").exists()
