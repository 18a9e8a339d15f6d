"""What a certificate's first page says, and how waivers are drafted, bound and changed."""

import json
import re
from pathlib import Path

import pytest
from bench import ROOT, device, entry, failure, port
from certifying import ANSWER, DATAGRAM, LIST, POLL, SEND, WAIVER

from verbs_conform.certification import archive, issuing
from verbs_conform.certification.appraisal import Appraisal
from verbs_conform.certification.profiles import Profile
from verbs_conform.session.progress import TerminalDisplay

WRONG_BYTES = failure("other bytes", "sink: Holds(pattern(8))")
ERRATUM = WAIVER.replace('case = "verbs/send"', f'cases = ["verbs/send", "{DATAGRAM}"]')
STORE = """format = 1
title = "Store"
version = "2"
[[relies]]
on = "an unlisted behaviour"
cases = ["verbs/unlisted", "verbs/send"]
seen = "net.c:1"
"""


def first_page(certifier):
    page = certifier.files()["certificate.html"].decode()
    text = re.sub("<[^>]*>", "", page[page.index("<main>") : page.index('<div id="details">')])
    return " ".join(text.split())


def with_reasons(text):
    return text.replace('reason = ""', 'reason = "Erratum 7"')


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (WRONG_BYTES, "wrong data"),
        (failure("access granted", "attempt: Denied()"), "lost protection"),
        ({"outcome": "timeout"}, "a crash or a hang"),
        ({"outcome": "unsupported"}, "a missing"),
    ],
)
def test_a_grave_waived_fault_stands_beside_the_verdict(bench, certifier, result, words):
    bench.cases[SEND] = result
    done = certifier.certify(*certifier.waivers(WAIVER.replace("Erratum 12", "Only cosmetic")))
    assert done.code == 0
    for out in (done.out, certifier.verify().out):
        assert f"the waived faults include {words}" in out.splitlines()[-1]
    verdict = first_page(certifier).partition("What was tested")[0].lower()
    assert "some of them grave" in verdict
    assert f"the waived faults include: {words}" in verdict
    assert f"Required: The requirement of {SEND}" in certifier.files()["certificate.html"].decode()
    assert certifier.verify("--require", "conformant-with-minor-waivers").code == 1


def test_the_words_for_several_grave_kinds_are_part_of_the_format(bench, certifier):
    bench.cases = {SEND: {"outcome": "crash"}, DATAGRAM: WRONG_BYTES}
    certifier.certify(*certifier.waivers(ERRATUM))
    why = "3 cases met, 2 waived; the waived faults include wrong data, a crash or a hang"
    assert certifier.certificate()["why"] == why


def test_a_wrong_status_is_minor_and_no_waiver_can_say_so_of_another_fault(bench, certifier):
    bench.cases[SEND] = failure()
    claim = certifier.waivers(WAIVER + 'effect = "wrong_status"\n')
    assert "unknown key 'effect'" in certifier.certify(*claim).err
    certifier.certify(*certifier.waivers())
    assert "GRAVE" not in first_page(certifier)
    assert "Erratum 12A wrong status" in first_page(certifier)
    assert certifier.verify("--require", "conformant-with-minor-waivers").code == 0


def test_verify_judges_for_itself_what_goes_wrong(bench, certifier, monkeypatch):
    """As when the bundle was issued by a version that knew less."""
    bench.cases[SEND] = WRONG_BYTES
    with monkeypatch.context() as older:
        older.setattr(issuing.appraisal, "appraise", lambda _: Appraisal())
        older.setattr("verbs_conform.findings.effects.OF_DATA", frozenset())
        certifier.certify(*certifier.waivers())
    assert "GRAVE" not in first_page(certifier)
    done = certifier.verify("--require", "conformant-with-minor-waivers")
    assert (done.code, f"graver effect than the bundle's pages in: {SEND}" in done.out) == (1, True)


def test_the_libraries_bugs_do_not_read_as_the_vendors(bench, certifier):
    bench.catalogue[4]["tags"] = ["library"]
    bench.cases[LIST] = WRONG_BYTES
    done = certifier.certify(*certifier.waivers(WAIVER.replace("verbs/send", LIST)))
    page = certifier.files()["certificate.html"].decode()
    assert "They are not faults of this device" in page
    for text in (done.out, page):
        assert "not conformant" not in text.lower()
        assert "wrong data" not in text.lower()


def test_an_applications_cases_run_but_stay_out_of_the_verdict(bench, certifier):
    Path("store.toml").write_text(STORE)
    bench.devices = [device("acme0", port(advertised={"rc": True, "max_sge": 30}))]
    bench.cases["verbs/unlisted"] = failure()
    done = certifier.certify("--app", "store.toml")
    assert (done.code, certifier.verify().code) == (0, 0)
    assert "Store: will not work: relies on an unlisted behaviour" in done.out
    assert "will not work It relies on an unlisted behaviour, which fails" in first_page(certifier)
    assert certifier.certificate()["capabilities"]["max_sge"]["limit"] == 30
    assert b"failed in 1 of 7 cases" in certifier.files()["certificate.html"]


def test_a_released_profile_also_tests_the_limits(bench, certifier, monkeypatch):
    widest = "verbs/device/exact_limits/max_sge_is_granted[send_sge]"
    bench.catalogue.append(entry(widest))
    bench.devices = [device("acme0", port(advertised={"max_sge": 30}))]
    bench.cases[widest] = failure()
    monkeypatch.setattr(Profile, "released", True)
    assert (certifier.certify().code, certifier.verify().code) == (0, 0)
    assert certifier.certificate()["capabilities"]["max_sge"]["standing"] == "broken"
    assert "UCX" in first_page(certifier)


@pytest.mark.parametrize(
    ("binding", "effect"),
    [
        ("", "waives 2"),
        ('firmware = "28.40.1"\ndriver_version = "24.10-1"\nrdma_core = "44.*"', "waives 2"),
        ('firmware = ["27.*", "28.*"]', "waives 2"),
        ('firmware = "28.40"', "for another firmware"),
        ('driver_version = "6.12.*"', "for another driver version"),
    ],
)
def test_one_waiver_covers_an_erratum_in_the_versions_it_names(bench, certifier, binding, effect):
    bench.devices[0].update(firmware="28.40.1", driver_version="24.10-1")
    bench.cases = {SEND: failure(), DATAGRAM: failure()}
    done = certifier.certify(*certifier.waivers(ERRATUM + binding))
    assert (done.code, f"Waiver ({effect})" in done.out) == (int(effect != "waives 2"), True)
    assert certifier.verify().code == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ERRATUM + "firmware = 28.40", "firmware must be text in quotes"),
        (ERRATUM + "firmware = []", "firmware must be text in quotes"),
        (ERRATUM.replace(DATAGRAM, "ud/sned"), "Did you mean ud/send"),
        (WAIVER.replace('case = "verbs/send"', ""), "it has no cases"),
    ],
)
def test_a_bad_erratum_is_refused(certifier, text, words):
    done = certifier.certify(*certifier.waivers(text))
    assert (done.code, words in done.err) == (4, True)


def test_drafted_waivers_are_applied_without_another_run(bench, certifier):
    bench.devices[0]["firmware"] = '1"\n\x1b[[waiver]]'
    bench.cases = {SEND: WRONG_BYTES, DATAGRAM: failure(), ANSWER: failure(), LIST: failure()}
    assert certifier.certify().code == 1
    drafting = ("waivers", certifier.bundle, "--profile", certifier.profile, "--out", "w.toml")
    assert "Drafted 2 waivers" in bench.command(*drafting).err
    text = Path("w.toml").read_text()
    assert "# What goes wrong: wrong data." in text
    assert ('driver_version = "6.12.1-amd64"' in text, LIST in text) == (True, False)

    (key, signers), first = certifier.key("acme"), certifier.bundle
    certifier.bundle = Path("second.tar.gz")
    again = ("certify", "--from", first, "--profile", certifier.profile, "--waivers", "w.toml")
    again += ("--sign", key, "--out", certifier.bundle)
    assert "waiver 1: reason must be text" in bench.command(*again).err
    Path("w.toml").write_text(with_reasons(text))
    assert (bench.command(*again).code, bench.requests("survey")) == (0, [])
    done = certifier.verify("--signers", signers)
    assert "Acme NIC, profile own (not a released profile): CONFORMANT WITH WAIVERS" in done.out
    assert certifier.files()["journal.jsonl"] == archive.unpack(first)["journal.jsonl"]


def test_drafts_are_added_to_a_file_as_it_was_saved(bench, certifier):
    bench.cases = {SEND: failure(), POLL: {"outcome": "error"}}
    bench.devices += [device("other0")]
    bench.run()
    _, path = certifier.waivers(f"# Mine\n{WAIVER}".replace("\n", "\r\n"), "utf-8-sig")
    before = path.read_bytes()
    drafting = ("waivers", bench.out, "--profile", certifier.profile, "--out", path)
    assert "one of acme0:1, other0:1" in bench.command(*drafting).err
    assert "Drafted 1 waiver" in bench.command(*drafting, "--device", "acme0").err
    after = path.read_bytes()
    assert (after.startswith(before), f'"{POLL}",\r\n'.encode() in after) == (True, True)
    assert "No failure" in bench.command(*drafting, "--device", "acme0:1").err
    assert path.read_bytes() == after


def test_a_draft_names_only_the_parameters_that_fail(bench, certifier):
    core = certifier.profile / "core.toml"
    core.write_text(core.read_text().replace('"old/poll"', '"old/poll", "verbs/send[uc]"'))
    bench.catalogue.append(entry("verbs/send[uc]"))
    bench.cases = {SEND: failure()}
    bench.run()
    assert f'"{SEND}"' in bench.command("waivers", bench.out, "--profile", certifier.profile).out


def test_a_bundle_of_the_first_release_can_be_issued_again(bench, certifier):
    old = ROOT / "runner/tests/samples/bundles/format-1-waived.tar.gz"
    again = ("certify", "--from", old, "--profile", certifier.profile, "--out", certifier.bundle)
    assert "takes no flag" in bench.command(*again, "--jobs", "2").err
    assert (bench.command(*again).code, certifier.verify().code) == (0, 0)
    assert certifier.certificate()["waived_kinds"] == ["wrong_status"]


def test_an_edited_bundle_cannot_be_issued_again(bench, certifier):
    certifier.certify()
    certifier.edit("journal.jsonl", lambda old: old.replace(b"6.12.1", b"6.12.2"), checksums=False)
    again = ("--from", certifier.bundle, "--profile", certifier.profile, "--out", "b.tar.gz")
    assert "REJECTED" in bench.command("certify", *again).err


@pytest.fixture
def interrupted(certifier, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as briefly:
        briefly.setattr(TerminalDisplay, "case_ended", interrupt)
        assert certifier.certify("--jobs", "1").code == 2
    return certifier


def test_a_certification_can_be_resumed(bench, interrupted):
    assert "finish its run with --resume" in interrupted.certify().err
    with Path("acme/journal.jsonl").open("a") as journal:
        journal.write('{"record":"sta')
    assert interrupted.certify("--resume").code == 0
    assert len(bench.requests()) == 5
    done = interrupted.verify()
    assert (done.code, "and then resumed" in done.out) == (0, True)


def test_resuming_hides_neither_a_new_taint_nor_a_crash(bench, interrupted):
    bench.host["taint"] = 1 << 9
    start = {"record": "start", "run": 0, "id": POLL}
    with Path("acme/journal.jsonl").open("a") as journal:
        journal.write(json.dumps(start) + "\n")
    done = interrupted.certify("--resume")
    assert done.code == 1
    assert "had the taint W" in done.out
    assert f"The host was lost during {POLL}" in done.out


def test_resuming_does_not_replace_another_bundle(interrupted):
    other = (ROOT / "runner/tests/samples/bundles/format-2.tar.gz").read_bytes()
    interrupted.bundle.write_bytes(other)
    assert (interrupted.certify("--resume").code, interrupted.bundle.read_bytes()) == (4, other)


def test_list_shows_a_profiles_cases(bench, certifier):
    out = bench.command("list", "verbs/", "--profile", certifier.profile, "-v").out
    assert [line for line in out.splitlines() if line[0] != " "] == [SEND, POLL]
    assert "in the profile's core" in out
    assert "this build lacks a case" in bench.command("list", "--profile").err


@pytest.mark.parametrize("name", ["acme0", "acme0:1", "node/acme0", "node/acme0:1"])
def test_waivers_finds_another_hosts_port_as_baseline_does(bench, certifier, hosts, name):
    bench.cases[SEND] = failure()
    bench.run("--host", "node")
    done = bench.command("waivers", bench.out, "--profile", certifier.profile, "--device", name)
    assert (done.code, "Drafted 1 waiver" in done.err) == (0, True)
