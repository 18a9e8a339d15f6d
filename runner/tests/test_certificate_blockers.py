"""What rules out a conformant certificate, whose bugs count, and what a bundle leaves out."""

import json
from pathlib import Path

import pytest
from bench import OOPS, WARNING, device, failure
from certifying import ACCEPT, DATAGRAM, LIST, POLL, SEND

from verbs_conform.certification.issuing import issue
from verbs_conform.certification.profiles import find_profile

KNOWN = [{"id": "a-known-bug"}]
BLIND = {"kernel_log": None}


def assert_incomplete(certifier, done, words):
    assert (done.code, certifier.certificate()["verdict"]) == (2, "incomplete")
    verified = certifier.verify()
    assert verified.code == 0
    pages = [
        certifier.files()[n].decode() for n in ("certificate.html", "report.html", "junit.xml")
    ]
    for told in (done.out, verified.out, *pages):
        assert words in told


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        (POLL, {**BLIND, "taint_after": 1 << 7}),
        (POLL, {**BLIND, "taint_after": 1 << 9}),
        (POLL, {"kernel_log": ["WARNING: CPU: 0 PID: 1 at mm/slub.c:1 kfree+0x1/0x2"]}),
        (SEND, {"kernel_log": WARNING}),
        (SEND, {"act": "die"}),
        (DATAGRAM, {"kernel_log": OOPS}),
        (LIST, {"kernel_log": OOPS}),
    ],
    ids=["oops", "warning", "elsewhere", "waived", "waived-loss", "provisional", "library"],
)
def test_no_certificate_is_conformant_over_a_fault(bench, certifier, name, reply):
    bench.catalogue[1]["tags"] = ["provisional"]
    bench.cases[name] = reply
    done = certifier.certify(*certifier.waivers())
    assert done.code in (1, 2)
    assert certifier.verify("--require", "conformant-with-waivers").code == 1
    for told in (done.out, certifier.verify().out, certifier.files()["certificate.html"].decode()):
        assert f"during {name}" in told


@pytest.mark.parametrize("taint", [1 << 5, 1 << 7, 1 << 9, 1 << 14])
def test_a_kernel_that_had_a_fault_before_the_run_makes_it_incomplete(bench, certifier, taint):
    bench.host["taint"] = taint
    assert_incomplete(certifier, certifier.certify(), "before the run")


def test_an_unsigned_or_external_module_is_no_fault(bench, certifier):
    bench.host["taint"] = 1 << 12 | 1 << 13
    assert certifier.certify().code == 0


@pytest.fixture
def reissue(bench, certifier):
    """Issues a clean run's certificate again, with other members in some of its records."""
    certifier.certify()
    journal = Path("acme/journal.jsonl")
    records = [json.loads(line) for line in journal.read_text().splitlines()]

    def with_members(changes):
        for record in records:
            record.update(changes.get(record["record"], {}))
            record.update(changes.get(record["id"], {}) if record["record"] == "end" else {})
        journal.write_text("".join(json.dumps(record) + "\n" for record in records))
        profile = find_profile(str(certifier.profile))
        certificate = issue(
            journal.read_bytes(),
            journal.parent,
            certifier.bundle,
            profile,
            None,
            "Acme",
            "NIC",
            None,
        )
        assert certifier.verify().code == 0
        return certificate

    return with_members


@pytest.mark.parametrize(
    ("name", "members", "device", "libraries"),
    [
        (POLL, {"owner": "libibverbs"}, "conformant", "not conformant"),
        (POLL, {"owner": "librdmacm", "outcome": "crash"}, "conformant", "not conformant"),
        (POLL, {"owner": "kernel"}, "conformant", "conformant"),
        (POLL, {"owner": "kernel", "harm": "kernel_report"}, "incomplete", "conformant"),
        (POLL, {"owner": "device"}, "not conformant", "conformant"),
        (SEND, {"owner": "libibverbs"}, "incomplete", "conformant"),
    ],
)
def test_a_known_bug_counts_against_its_owner(certifier, reissue, name, members, device, libraries):
    certificate = reissue({name: {**failure(), "finding": KNOWN, **members}})
    assert (certificate.verdict, certificate.library_verdict) == (device, libraries)
    page = "certificate.html" if device == "conformant" else "report.html"
    assert b"a-known-bug" in certifier.files()[page]


@pytest.mark.parametrize("name", [POLL, ACCEPT, LIST])
def test_a_case_that_was_withheld_rules_out_conformance(reissue, name):
    certificate = reissue({name: {"outcome": "skip", "finding": KNOWN}})
    assert certificate.verdict == "incomplete"
    assert f"(a-known-bug): {name}" in certificate.blockers[0]


def test_a_bundle_holds_no_identifier_and_no_login_banner(certifier, reissue):
    guid, gid = "0002:c903:00ab:cdef", "fe80::2:c903:ab:cdef"
    Path("acme/logs/agent-1.log").write_text("Private banner")
    reissue(
        {
            "session": {"boot": "private-boot"},
            "run": {"environment": {"guid": guid, "gid": gid, "peer": {"guid": "private-guid"}}},
            "finish": {"notices": ["A worker was lost: Private banner"]},
            POLL: {
                **failure(seen=f"0x2c90300abcdef against 0002C90300ABCDEF, {guid}, {gid}"),
                "console_log": "Private banner",
            },
        }
    )
    for name, content in certifier.files().items():
        for secret in (b"private", b"c903:", b"c90300ab"):
            assert secret not in content.lower(), name
    assert Path("acme/logs/agent-1.log").exists()


def test_an_oops_at_the_peer_rules_out_conformance(bench, certifier, hosts):
    bench.give_host("p", device("irdma0"), far_ends={DATAGRAM: {**BLIND, "taint_after": 1 << 7}})
    done = certifier.certify("--peer", "p/irdma0")
    assert (done.code, f"during {DATAGRAM}" in done.out) == (2, True)
