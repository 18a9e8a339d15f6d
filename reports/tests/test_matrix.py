from dataclasses import replace

import pytest
from sample_results import rendered, sample

from verbs_conform_reports import junit, ktap, markdown, page
from verbs_conform_reports.matrix import cases_by_id, columns_of, outcomes_by_area
from verbs_conform_reports.model import INTERPOSE_VARIABLE


def test_runs_of_one_device_are_told_apart():
    old, new, again = sample(), sample(), sample()
    old.runs[0].environment["kernel"] = "6.1"
    assert [column.label for column in columns_of([old, new, again])] == [
        "rxe0:1 6.1",
        "rxe0:1 6.12.1-amd64 #2",
        "rxe0:1 6.12.1-amd64 #3",
    ]


def test_a_case_that_moved_keeps_one_row():
    old, new = sample(), sample()
    case = old.runs[0].cases[0]
    new.runs[0].cases[0] = replace(case, id="verbs/moved/here", former_ids=[case.id])
    rows = cases_by_id(columns_of([old, new]))
    assert case.id not in rows
    assert list(rows["verbs/moved/here"]) == [0, 1]


def test_the_chart_leaves_out_provisional_cases():
    results = sample()
    for case in results.runs[0].cases:
        case.tags = [] if case.id.startswith("verbs/cq") else ["provisional"]
    assert list(outcomes_by_area(columns_of([results]))) == ["verbs/cq"]


def test_an_interposed_run_is_marked():
    distorted = sample()
    distorted.runs[0].environment["variables"] = {INTERPOSE_VARIABLE: "lose_a_completion"}
    assert b"rxe0:1 (roce, interposed: lose_a_completion)" in rendered(junit, distorted)
    assert b"rxe0:1 (interposed)" in page.render(sample(), distorted)
    assert b"nterposed" not in page.render(sample(), sample())


def test_several_models_are_named_together():
    results = sample()
    results.runs[0].environment["model"] = True
    results.runs.append(replace(results.runs[0], device="efa_0"))
    assert b"rxe0, efa_0 are device models, not hardware" in page.render(results)


@pytest.mark.parametrize("report", [junit, ktap, markdown, page])
def test_every_report_calls_a_model_a_model(report):
    on_a_model = sample()
    on_a_model.runs[0].environment["model"] = True
    mark = b"roce, model" if report is junit else b"rxe0 is a device model, not hardware"
    assert (mark in rendered(report, on_a_model), mark in rendered(report, sample())) == (
        True,
        False,
    )
