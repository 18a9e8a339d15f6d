"""From a run to a verdict on an application."""

import pytest
from sample_results import sample

from verbs_conform_reports import markdown, page
from verbs_conform_reports.application_views import answers_by_application, assess_ports
from verbs_conform_reports.applications import Prognosis, assess
from verbs_conform_reports.capabilities import from_survey
from verbs_conform_reports.model import (
    AT_THE_PEER,
    Application,
    Case,
    Dependency,
    Gate,
    MatchedFinding,
    Outcome,
    Run,
    Verdict,
)

SMALL, LARGE, CLOSE = "send/fills[1]", "send/fills[mtu]", "close/last_wqe"
ADVERTISED = {"srq": True, "atomics": True, "max_sge": 5}
APPLICATION = Application(
    "app",
    "An app",
    "1.0",
    dependencies=[
        Dependency("to connect", "a.c:1", transports=["infiniband", "roce"]),
        Dependency("to receive", "a.c:2", capability="srq"),
        Dependency("to count", "a.c:3", "it counts slowly", capability="atomics"),
        Dependency("to gather", "a.c:4", capability="max_sge", at_least=5),
        Dependency("Sends", "a.c:5", cases=[SMALL, LARGE]),
        Dependency("an event", "a.c:6", "QPs leak", only_on=["roce"], cases=[CLOSE]),
    ],
)


def run_with(outcomes=(), transport="roce", **advertised):
    outcomes = {SMALL: "pass", LARGE: "pass", CLOSE: "pass", **dict(outcomes)}
    cases = [Case(name, "", "must", Outcome(each)) for name, each in outcomes.items() if each]
    sheet = from_survey({**ADVERTISED, **advertised})
    return Run("dev0", 1, transport, cases=cases, capabilities=sheet)


def told(run):
    found = assess(APPLICATION, run)
    return [found.prognosis.value, *(reason.text for reason in found.reasons)]


def test_it_should_work_where_every_need_is_met_and_every_case_passed():
    assert told(run_with()) == ["should work"]
    assert assess(APPLICATION, run_with()).cases_passed == 3


@pytest.mark.parametrize(
    ("device", "reason"),
    [
        ({"transport": "iwarp"}, "needs InfiniBand or RoCE to connect, and this port is iWARP"),
        ({"srq": False}, "needs shared receive queues (SRQ), which this device lacks, to receive"),
        ({"max_sge": 4}, "needs max_sge of 5 or more to gather, and this device has 4"),
    ],
)
def test_a_missing_need_is_the_only_reason_given(device, reason):
    run = run_with({SMALL: "unsupported", LARGE: None}, atomics=False, **device)
    assert told(run) == ["will not work", reason]


@pytest.mark.parametrize("outcome", ["fail", "warn", "crash", "timeout"])
def test_a_case_that_does_not_hold_decides_even_if_it_is_known_and_others_are_missing(outcome):
    run = run_with({LARGE: outcome, CLOSE: None})
    run.cases[1].finding = [MatchedFinding("dev-drops")]
    run.cases[1].gate = Gate(Verdict.KNOWN, findings=["dev-drops"])
    found = assess(APPLICATION, run)
    [reason] = found.reasons
    assert found.prognosis is Prognosis.WILL_NOT_WORK
    assert (reason.case_ids, reason.findings, reason.seen) == ([LARGE], ["dev-drops"], "a.c:5")


def test_what_it_can_do_without_is_a_caveat():
    assert told(run_with({CLOSE: "fail"}, atomics=False)) == [
        "works with a caveat",
        "needs atomic operations, which this device lacks, to count: it counts slowly",
        "relies on an event, which fails here: QPs leak",
    ]


def test_a_setting_that_helps_is_a_caveat_and_is_also_given_as_data():
    need = Dependency("to gather", "a.c:4", setting="SGES=1", capability="max_sge", at_least=6)
    [reason] = assess(Application("app", "An app", "1", dependencies=[need]), run_with()).reasons
    assert (reason.prognosis, reason.setting) == (Prognosis.CAVEAT, "SGES=1")
    assert reason.text.endswith("this device has 5: run it with SGES=1")


def test_a_behaviour_counts_only_on_its_transports():
    assert told(run_with({CLOSE: "fail"}, "infiniband")) == ["should work"]


def test_a_requirement_is_lacking_only_if_none_of_its_parameters_is_supported():
    assert told(run_with({LARGE: "unsupported"})) == ["should work"]
    assert told(run_with({SMALL: "unsupported", LARGE: "unsupported"})) == [
        "will not work",
        "relies on Sends, which this device lacks",
    ]


@pytest.mark.parametrize("outcome", [None, "notrun", "skip", "error"])
@pytest.mark.parametrize("case", [LARGE, CLOSE])
def test_it_cannot_tell_without_an_answer_from_every_case(case, outcome):
    assert told(run_with({case: outcome}, atomics=False))[0] == "cannot tell"


def test_it_cannot_tell_from_what_the_peer_lacks_or_from_a_provisional_failure():
    run = run_with({SMALL: "unsupported", LARGE: "unsupported"})
    for case in run.cases[:2]:
        case.message = f"{AT_THE_PEER}no RC"
    assert told(run)[0] == "cannot tell"
    run = run_with({SMALL: "fail"})
    run.cases[0].tags = ["provisional"]
    assert told(run)[0] == "cannot tell"


def test_it_cannot_tell_without_the_capabilities():
    run = run_with()
    run.capabilities = {}
    assert told(run) == ["cannot tell", "these results have no sheet of features and limits"]
    assert told(run_with(srq=None))[0] == "cannot tell"
    assert told(run_with(max_sge=None))[0] == "cannot tell"


def results_of(*runs):
    results = sample()
    results.runs, results.applications = list(runs), [APPLICATION]
    return results


def test_the_roles_of_a_port_are_judged_together():
    requester, responder = run_with(), run_with({SMALL: "fail", CLOSE: None})
    requester.role, responder.role = "requester", "responder"
    [port] = assess_ports(results_of(requester, responder))
    assert port.label == "dev0:1 with its peer"
    assert port.assessments[0].prognosis is Prognosis.WILL_NOT_WORK
    assert len(requester.cases) == 3


def test_ports_with_the_same_answer_share_it():
    runs = [run_with(), run_with(srq=False), run_with()]
    for number, run in enumerate(runs):
        run.port = number
    [row] = answers_by_application(assess_ports(results_of(*runs)))
    assert [answer.labels for answer in row] == [["dev0:0", "dev0:2"], ["dev0:1"]]


def test_the_reports_have_the_verdicts_before_the_cases_and_keep_text_as_text():
    run = run_with({CLOSE: "skip"})
    run.cases[2].message = "<b>@all"
    results = results_of(run)
    results.selection.applications = ["app"]
    html, text = page.render(results).decode(), markdown.render(results).decode()
    assert html.index("cannot tell") < html.index("By area")
    assert "only read" in html
    assert "<b>@all" not in html
    assert "**cannot tell** on `dev0:1`: `relies on an event," in text


def test_a_run_about_something_else_says_only_that_it_cannot_tell():
    results = results_of(run_with({SMALL: None}))
    assert "too few cases to tell" in page.render(results).decode()
    assert "Applications" not in markdown.render(results).decode()
