"""What goes wrong in a problem."""

import re

import pytest
from bench import POLL, ROOT, WARNING, failure

from verbs_conform.findings import effects, shipped
from verbs_conform_reports.model import Case, FailedCheck, Outcome

KEYS = "semantics/protection/remote_keys/a_wrong_key_is_denied"


def effects_of(case_id, *checks, outcome=Outcome.FAIL):
    failed = [FailedCheck(check, "", "any value") for check in checks]
    case = Case(case_id, "", "must", outcome, "wrong bytes, access granted", failed_checks=failed)
    shipped().attribute(case, None)
    return [each.value for each in case.effects]


@pytest.mark.parametrize(
    ("case_id", "checks", "expected"),
    [
        (POLL, ["qp.post(send(source)): Accepted()"], ["wrong_status"]),
        (POLL, ["sink: Holds(pattern(8))", "done: Succeeded()"], ["wrong_data"]),
        (POLL, ["sink.bytes() == pattern(8)"], ["wrong_data"]),
        (POLL, ["guard bytes"], ["wrong_data"]),
        (POLL, ["sink: Unchanged()"], ["wrong_data"]),
        (KEYS, ["sink: Unchanged()"], ["lost_protection"]),
        (KEYS, ["done: Failed(IBV_WC_REM_ACCESS_ERR)"], ["wrong_status"]),
        (POLL, ["attempt: Denied()", "kernel log"], ["lost_protection", "crash"]),
    ],
)
def test_the_kind_of_check_decides(case_id, checks, expected):
    assert effects_of(case_id, *checks) == expected


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [("crash", ["crash"]), ("timeout", ["crash"]), ("error", []), ("pass", [])],
)
def test_the_outcome_decides_where_no_check_failed(outcome, expected):
    assert effects_of(POLL, outcome=Outcome(outcome)) == expected


def test_a_request_that_never_completes_is_a_hang():
    assert f'"{effects.NO_COMPLETION}"' in (ROOT / "harness/src/verbs/completion.cc").read_text()
    shown = [("qp.next_send_completion(): Succeeded()", effects.NO_COMPLETION)]
    assert effects.effects_of(POLL, Outcome.FAIL, shown) == ["crash"]


def test_a_finding_may_state_its_effect():
    finding = shipped().named("mlx5-ah-pd-unchecked")
    [signature] = finding.signatures
    failed = [FailedCheck(check, "", seen) for check, seen in signature.symptoms]
    case = Case(signature.case, "", "must", Outcome.FAIL, failed_checks=failed)
    shipped().attribute(case, None)
    assert case.effects == finding.effects == ["lost_protection"]
    assert effects_of(case.id, *(each.check for each in failed)) == ["wrong_status"]


def test_a_later_attempt_cannot_hide_a_graver_one(bench):
    bench.cases[POLL] = [failure(check="sink: Holds(data)"), {"kernel_log": WARNING}]
    done = bench.run(POLL, "--repeat", "2")
    assert bench.case(POLL)["effects"] == ["wrong_data", "crash"]
    assert "wrong data and a crash" in done.out


def test_every_name_that_gives_a_kind_is_still_in_the_cases():
    files = [path for path in (ROOT / "cases").rglob("*") if path.suffix in (".cc", ".h")]
    called = {name for path in files for name in re.findall(r"(\w+)\(", path.read_text())}
    assert called >= effects.OF_DATA | effects.OF_PROTECTION | effects.OF_REFUSAL
    scenarios = [f"{path.relative_to(ROOT / 'cases').with_suffix('')}/" for path in files]
    for prefix in effects.PROTECTION_CASES:
        assert any(each.startswith(prefix) for each in scenarios), prefix
