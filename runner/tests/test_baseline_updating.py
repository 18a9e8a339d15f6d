"""`verbs-conform baseline`, and runs against the files that it writes."""

from pathlib import Path

import pytest
from bench import POLL, RC, UD, WARNING, device, entry, failure, port
from hypothesis import given, settings
from hypothesis import strategies as st

from verbs_conform.baseline.gate import compare
from verbs_conform.baseline.updating import update
from verbs_conform.baseline.writing import NEW_FILE
from verbs_conform.findings import shipped
from verbs_conform.support.toml import Source
from verbs_conform_reports.model import Case, FailedCheck, Outcome, Results, Run, SuiteVersion

SAMPLE = (Path(__file__).parent / "samples/baseline-format-1.toml").read_text()
FILE = Path("base.toml")


@pytest.fixture
def sampled(bench):
    """A bench that behaves as the sample baseline says."""
    FILE.write_text(SAMPLE)
    bench.cases = {RC: failure(), "cm/connect/accept": {"observations": {"depth": "127"}}}
    return bench


def record(bench, *flags, run=()):
    bench.run(*run)
    return bench.command("baseline", bench.out, "--out", FILE, *flags)


def gated(bench, *flags):
    return bench.run("--baseline", FILE, *flags)


def test_a_run_is_green_against_its_own_baseline(bench, scripted_lab):
    bench.cases[f"{POLL}@siw0"] = failure()
    bench.teardown = {"kernel_log": WARNING}
    done = record(bench, run=["--lab"])
    assert "Give a `finding` or a `reason` for 2 cases" in done.out
    assert gated(bench, "--lab").code == 0
    assert bench.case(POLL, 1)["outcome"] == "fail"

    bench.teardown = {"kernel_log": [line.replace("rxe_pool_c", "other_c") for line in WARNING]}
    assert gated(bench, "--lab").code == 1


def test_known_failures_take_one_line_for_each_finding(sampled):
    sampled.cases[UD] = failure()
    record(sampled, "--finding", "rxe-refuses-send=verbs/qp")
    done = gated(sampled, "--fail-fast")
    assert done.code == 0
    assert "rxe-refuses-send: rxe refuses a valid Send (2 cases on rxe0:1)" in done.out
    assert "verbs/qp" not in done.out


def test_a_known_failure_does_not_hide_a_new_one(sampled):
    sampled.cases[RC] = failure("ENOMEM")
    done = gated(sampled)
    assert done.code == 1
    assert "not expected: post(send): Accepted(), seen ENOMEM" in done.out


def test_a_fix_is_red_unless_allowed(sampled):
    del sampled.cases[RC]
    assert gated(sampled).code == 1
    allowed = gated(sampled, "--allow-fixed")
    assert allowed.code == 0
    assert "FIXED rxe-refuses-send (1 of 1 case)" in allowed.out
    assert "No case shows these findings: rxe-refuses-send" in record(sampled).out
    assert gated(sampled).code == 0


def test_a_device_with_no_section_is_refused_before_any_case(sampled):
    sampled.devices.append(device("mlx0"))
    assert (gated(sampled).code, sampled.requests()) == (4, [])


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_an_update_changes_only_what_differs(sampled, newline, encoding):
    FILE.write_bytes(SAMPLE.replace("\n", newline).encode(encoding))
    sampled.catalogue.append(entry("verbs/cq/arm"))
    sampled.cases |= {RC: failure("ENOMEM"), UD: {"outcome": "unsupported"}}
    assert "check that its reason still holds" in record(sampled).out
    wanted = (
        SAMPLE.replace("EINVAL", "ENOMEM")
        .replace('"pass" # Since', '"unsupported" # Since')
        .replace("# Loses", '"verbs/cq/arm" = "pass"\n# Loses')
    )
    assert FILE.read_bytes() == wanted.replace("\n", newline).encode(encoding)


def test_a_comment_inside_a_rewritten_entry_moves_above_it(sampled):
    FILE.write_text(SAMPLE.replace('"EINVAL" },', '"#1" }, # It\'s "odd".'))
    record(sampled)
    assert FILE.read_text() == SAMPLE.replace(f'"{RC}"', f'# It\'s "odd".\n"{RC}"')


def test_a_partial_run_leaves_other_entries_alone(sampled):
    sampled.cases = {}
    record(sampled, run=[UD])
    assert FILE.read_text() == SAMPLE


def test_wildcards_survive_an_update(sampled):
    loose = SAMPLE.replace('"EINVAL"', '"E*"').replace('"127"', '"*"')
    FILE.write_text(loose)
    sampled.cases[RC]["outcome"] = "warn"
    record(sampled)
    assert FILE.read_text() == loose.replace('"fail"', '"warn"')


def test_an_entry_written_as_a_table_is_updated_in_place(sampled):
    head = 'format = 1\n[[section]]\nprovider = "rxe"\ntransport = "roce"\n[section.cases]\n'
    FILE.write_text(f'{head}[section.cases."{RC}"]\noutcome = "warn"\nreason = "Why" # Note\n')
    assert record(sampled).code == 0
    assert 'reason = "Why" # Note' in FILE.read_text()
    assert gated(sampled).code == 0
    assert sampled.case(RC)["gate"]["reason"] == "Why"


def test_findings_may_stand_between_and_after_the_sections(sampled):
    finding = '# About {0}\n[findings.{0}]\ntitle = "T"\nreason = "R"\n\n'
    head, mark, tail = SAMPLE.rpartition("[[section]]")
    scattered = f"{head}{finding.format('a')}{mark}{tail}\n{finding.format('b').rstrip()}\n"
    FILE.write_text(scattered)
    sampled.cases[RC] = failure("ENOMEM")
    sampled.devices.append(device("mlx0"))
    assert record(sampled).code == 0
    assert FILE.read_text().startswith(scattered.replace("EINVAL", "ENOMEM"))
    assert '"verbs/cq/poll" = "pass"' in FILE.read_text()


def test_a_former_id_is_renamed(sampled):
    FILE.write_text(SAMPLE.replace(RC, "old/qp/make[rc]"))
    record(sampled)
    assert FILE.read_text() == SAMPLE


def test_an_unknown_id_is_deleted_only_by_prune(sampled):
    stale = SAMPLE + '"verbs/gone" = "pass"\n'
    FILE.write_text(stale)
    assert (record(sampled).code, FILE.read_text()) == (4, stale)
    assert (record(sampled, "--prune").code, FILE.read_text()) == (0, SAMPLE)


def test_device_takes_the_results_of_one_device(bench, scripted_lab):
    record(bench, "--device", "siw0", run=["--lab"])
    assert 'provider = "siw"' in FILE.read_text()
    assert "rxe" not in FILE.read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--finding absent=verbs", "has no [findings.absent]"),
        ("--finding verbs", "is not NAME=PATTERN"),
        ("--device mlx0", "only for rxe0:1"),
    ],
)
def test_a_refused_update_leaves_the_file_as_it_was(sampled, flags, cause):
    sampled.cases = {}
    done = record(sampled, *flags.split())
    assert (done.code, FILE.read_text()) == (4, SAMPLE)
    assert cause in done.err


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text(), st.text(), st.dictionaries(st.text(), st.text(), max_size=2))
def test_any_text_that_a_case_gives_is_read_back(check, seen, observations):
    checks = [FailedCheck(check, seen=seen)]
    case = Case("a/b", "", "must", Outcome.FAIL, failed_checks=checks, observations=observations)
    run = Run("rxe0", 1, "roce", environment={"provider": "rxe"}, cases=[case])
    results = Results(1, SuiteVersion("1"), runs=[run])
    written = update(Source(FILE, NEW_FILE), results, {"a/b": "a/b"}, {}).baseline
    gate = compare(case, written.expectations(run)["a/b"])
    assert (gate.verdict, gate.changed_observations) == ("known", [])


def test_a_section_written_by_hand_with_no_cases_is_filled(sampled):
    head = 'format = 1\n\n[[section]]\nprovider = "rxe"\ntransport = "roce"\n'
    FILE.write_text(f'{head}\n[findings.a]\ntitle = "T"\nreason = """\n[[section]]"""\n')
    assert record(sampled, "--finding", "a=verbs").code == 0
    assert "a: T (1 case on rxe0:1)" in gated(sampled).out


def test_a_misspelt_provider_gets_no_second_section(bench):
    text = 'format = 1\n[[section]]\nprovider = "rex"\ntransport = "roce"\n'
    path = bench.folder / "typo.toml"
    path.write_text(text)
    bench.run()
    done = bench.command("baseline", bench.out, "--out", path)
    assert (done.code, path.read_text()) == (4, text)
    assert 'typo.toml:3: is "rex" a typo for rxe?' in done.err
    done = bench.command("baseline", bench.out, "--out", path, "--new-provider")
    assert "new section: rxe on roce" in done.out
    assert "Not used: " in bench.command("baseline", bench.out, "--out", path).out


GID_TABLE = "verbs/port/gid_table/a_larger_array_is_accepted[thousands_more]"
GID_FINDING = "libibverbs-gid-table-refuses-large-arrays"


@pytest.fixture
def library_bug(bench):
    [(check, seen)] = shipped().named(GID_FINDING).signatures[0].symptoms
    bench.catalogue.append(entry(GID_TABLE))
    bench.cases[GID_TABLE] = failure(seen, check)
    bench.devices = [device("mlx5_0", port(transport="infiniband"), provider="mlx5")]
    return bench


def test_a_known_bug_gets_its_finding_and_the_file_stands_alone(library_bug):
    assert "Give a `finding`" not in record(library_bug).out
    text = FILE.read_text()
    assert f"[findings.{GID_FINDING}]\ntitle = " in text
    assert f'finding = "{GID_FINDING}", checks = [' in text
    assert gated(library_bug).code == 0
    record(library_bug)
    assert FILE.read_text() == text


def test_a_baseline_may_leave_the_checks_to_the_shipped_findings(library_bug):
    FILE.write_text("format = 1\nshipped_findings = true\n")
    record(library_bug)
    assert f'= {{ outcome = "fail", finding = "{GID_FINDING}" }}' in FILE.read_text()
    assert "[findings." not in FILE.read_text()
    assert gated(library_bug).code == 0
    library_bug.cases[GID_TABLE]["failed_checks"][0]["seen"] = "-12"
    assert gated(library_bug).code == 1


@pytest.mark.parametrize(
    ("host", "part_id", "limit"),
    [
        ({"kernel": "5.14.0-362.el9"}, 4123, 'kernel = "5.14"'),
        ({"kernel": "6.12.122-debug"}, 4123, 'kernel = "debug"'),
        ({"rdma_core": "65.0"}, 4123, 'rdma_core = "65"'),
        ({}, 4129, 'part_id = "4129"'),
    ],
)
def test_another_set_up_does_not_rewrite_the_shared_section(bench, host, part_id, limit):
    record(bench)
    shared, usual = FILE.read_text(), (bench.host, bench.devices)
    bench.host, bench.devices = {**bench.host, **host}, [device("rxe0", part_id=part_id)]
    record(bench)
    assert FILE.read_text() == shared

    bench.cases[RC] = failure()
    record(bench)
    added = FILE.read_text().removeprefix(shared)
    assert (added.count("[[section]]"), limit in added, UD in added) == (1, True, False)
    assert gated(bench).code == 0
    bench.host, bench.devices = usual
    assert gated(bench).code == 1


def test_a_stable_update_of_the_kernel_is_the_same_set_up(bench):
    record(bench)
    bench.host["kernel"], bench.cases[RC] = "6.12.57-amd64", failure()
    record(bench)
    assert (FILE.read_text().count("[[section]]"), gated(bench).code) == (1, 0)


def test_what_only_a_peer_shows_stays_out_of_the_shared_section(bench):
    record(bench)
    bench.devices.append(device("rxe1"))
    bench.cases[RC] = failure()
    record(bench, run=["--device", "rxe0", "--peer", "rxe1", "--role", "requester"])
    assert 'role = "requester"' in FILE.read_text()
    assert gated(bench, "--device", "rxe0").code == 1


def test_an_entry_is_updated_in_the_twin_section_that_holds_it(sampled):
    twin = '\n[[section]]\nprovider = "rxe"\ntransport = "roce"\n'
    FILE.write_text(SAMPLE + twin)
    sampled.cases[RC] = failure("ENOMEM")
    assert 'add the line: recorded_with = { part_id = "4123"' in record(sampled).out
    assert FILE.read_text() == SAMPLE.replace("EINVAL", "ENOMEM") + twin


@pytest.mark.parametrize("provider", ["rxe ", "rxe\n", "r\udc80"])
def test_odd_text_from_the_agent_survives_the_round_trip(bench, provider):
    bench.devices = [device("rxe0", provider=provider)]
    bench.cases[RC] = failure("a\udc80", check="b\udc80")
    assert (record(bench).code, gated(bench).code) == (0, 0)


@pytest.mark.parametrize(
    ("host", "fixed"),
    [({"taint": 0}, True), ({"taint": 512}, False), ({"kernel_log": False}, False)],
)
def test_a_warning_that_the_run_could_have_missed_is_not_fixed(bench, host, fixed):
    bench.cases[RC] = {"kernel_log": WARNING}
    record(bench)
    before = bench.out
    bench.cases, bench.host = {}, {**bench.host, **host}
    gated(bench)
    assert (bench.case(RC)["gate"]["verdict"] == "fixed") is fixed
    assert ("and 1 fixed" in bench.command("diff", before, bench.out).out) is fixed
    record(bench)
    assert ("kernel log" not in FILE.read_text()) is fixed
