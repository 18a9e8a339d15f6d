"""When ci/appcheck calls a prediction right."""

import pytest
from app_check import comparing
from app_check.bench import Attempt
from app_check.programs import PROGRAMS

from verbs_conform.applications import load_applications
from verbs_conform_reports.applications import Assessment, Prognosis, Reason

WORKS, CAVEAT = Prognosis.WORKS, Prognosis.CAVEAT
WILL_NOT, UNKNOWN = Prognosis.WILL_NOT_WORK, Prognosis.UNKNOWN


def verdict(prognosis, setting=""):
    return Assessment("a", "A", "1", prognosis, reasons=[Reason(prognosis, "", setting=setting)])


def program(works_with):
    return lambda label, seconds, variables: Attempt(works_with(variables), "", 1.0)


@pytest.mark.parametrize(
    ("prognosis", "right_if"),
    [(WORKS, [True]), (CAVEAT, [True]), (WILL_NOT, [False]), (UNKNOWN, [])],
)
@pytest.mark.parametrize("works", [True, False])
def test_a_verdict_must_match_the_program(prognosis, right_if, works):
    found = comparing.compare(verdict(prognosis), program(lambda _: works), 1)
    assert found.right == (works in right_if)


def test_a_setting_must_be_both_enough_and_needed():
    advice = verdict(CAVEAT, "CHECK=n")
    assert comparing.compare(advice, program(lambda given: given == {"CHECK": "n"}), 1).right
    assert not comparing.compare(advice, program(lambda _: True), 1).right
    assert not comparing.compare(advice, program(lambda _: False), 1).right
    with_the_flag = program(lambda given: given == {"FLAGS": "--slow=1"})
    assert comparing.compare(verdict(CAVEAT, "--slow=1"), with_the_flag, 1).right


@pytest.mark.parametrize(
    ("sound", "broken", "works_with", "right"),
    [
        (WORKS, WILL_NOT, ["nothing"], True),
        (WORKS, CAVEAT, ["nothing"], False),
        (WILL_NOT, WILL_NOT, ["nothing"], False),
        (WORKS, WILL_NOT, ["nothing", "fault"], False),
        (WORKS, WILL_NOT, [], False),
    ],
)
def test_a_fault_must_turn_both_the_verdict_and_the_program(
    monkeypatch, sound, broken, works_with, right
):
    monkeypatch.setattr(comparing, "interposed", lambda name: {"with": name})
    attempt = program(lambda given: given["with"] in works_with)
    found = comparing.compare_broken(verdict(sound), verdict(broken), "fault", attempt, 1)
    assert found.right == right


def test_a_fault_that_the_verdict_has_a_setting_for_is_foreseen(monkeypatch):
    monkeypatch.setattr(comparing, "interposed", lambda name: {"with": name})
    attempt, advice = program(lambda given: given["with"] == "nothing"), verdict(CAVEAT, "SRQ=n")
    assert comparing.compare_broken(verdict(WORKS), advice, "fault", attempt, 1).right
    assert not comparing.compare_broken(advice, advice, "fault", attempt, 1).right


def test_exactly_the_applications_with_a_program_call_themselves_checked(catalogue):
    assert {each.name for each in load_applications(catalogue) if each.checked_with} == set(
        PROGRAMS
    )
