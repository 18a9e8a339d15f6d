"""results.ktap and summary.md."""

import re
from dataclasses import replace

from sample_results import rendered, sample, sample_without_baseline

from verbs_conform_reports import ktap, markdown
from verbs_conform_reports.model import Outcome, Status

HOSTILE = "x # SKIP\nok 9 forged\n```\n@all <script>|"


def ktap_results(results):
    lines = rendered(ktap, results).decode().splitlines()
    return [line.partition(" (")[0] for line in lines if not line.lstrip().startswith("#")]


def test_ktap_nests_the_cases_in_their_port():
    results = sample()
    known, crashed, first, second = results.runs[0].cases
    second.outcome = Outcome.UNSUPPORTED
    assert ktap_results(results) == [
        "KTAP version 1",
        "1..2",
        "  KTAP version 1",
        "  1..4",
        f"  ok 1 {known.id} # XFAIL",
        f"  not ok 2 {crashed.id} #",
        f"  ok 3 {first.id}",
        f"  ok 4 {second.id} # SKIP",
        "not ok 1 rxe0:1",
        "not ok 2 conclusion",
    ]


def test_ktap_fails_an_incomplete_run_whose_cases_passed():
    results = sample_without_baseline()
    del results.runs[0].cases[:2]
    assert ktap_results(results)[-2:] == ["ok 1 rxe0:1", "ok 2 conclusion"]
    results.status = Status.INCOMPLETE
    assert ktap_results(results)[-2:] == ["ok 1 rxe0:1", "not ok 2 conclusion"]


def test_foreign_text_stays_text():
    results = sample_without_baseline()
    run = results.runs[0]
    run.device = run.cases[1].id = run.cases[1].message = run.cases[1].output = HOSTILE
    lines = ktap_results(results)
    assert len(lines) == 10
    assert not any("# SKIP" in line for line in lines)
    page = markdown.render(results).decode()
    assert not re.search("forged|@all|<script", re.sub(r"(?s)(`+)(?!`).*?(?<!`)\1(?!`)", "", page))


def test_the_summary_of_many_failures_fits_in_a_comment():
    results = sample_without_baseline()
    failed = results.runs[0].cases[0]
    results.runs[0].cases = [replace(failed, id=f"a/b/case{n}") for n in range(500)]
    page = markdown.render(results).decode()
    assert page.startswith("## verbs-conform: FAILED\n\n`500 cases failed; not tested: rxe0:2`")
    assert failed.requirement in page
    assert re.search(r"\.\.\. and \d+ more", page)
    assert len(page) < 65536
