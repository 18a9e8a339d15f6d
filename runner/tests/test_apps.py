"""`apps`, `--app`, and the files that describe applications."""

import json
from pathlib import Path

import pytest
from bench import ACCEPT, POLL, RC, ROOT, UD, device, failure, port

MINE = (Path(__file__).parent / "samples/application-format-1.toml").read_text()


@pytest.fixture
def mine(bench):
    bench.devices = [device("rxe0", port(advertised={"srq": True, "max_sge": 4}))]
    path = bench.folder / "store.toml"
    path.write_text(MINE)
    return path


def verdicts(done):
    ports = json.loads(done.out)["ports"]
    return [each["prognosis"] for port in ports for each in port["applications"]]


def test_it_runs_the_cases_and_judges(bench, mine):
    done = bench.run("apps", "--app", mine)
    assert done.code == 0
    assert "\nMy store 2.1 (source only read)\n  rxe0:1: should work" in done.out
    assert [case["id"] for case in bench.results()["runs"][0]["cases"]] == [RC, POLL]


def test_a_failure_is_explained_and_the_json_is_alone_on_the_output(bench, mine):
    bench.cases[POLL] = [failure()]
    done = bench.run("apps", "--app", mine, "--json")
    [found] = json.loads(done.out)["ports"][0]["applications"]
    assert (done.code, found["prognosis"]) == (1, "will not work")
    assert found["reasons"][0]["case_ids"] == [POLL]
    assert (
        "relies on new QPs, which fails here" in bench.command("apps", bench.out, "--app", mine).out
    )


def test_a_run_that_lacks_a_case_cannot_tell(bench, mine):
    bench.run(RC)
    done = bench.command("apps", bench.out, "--app", mine)
    assert done.code == 2
    assert "this run lacks 1 of the 2 cases that it relies on" in done.out


def test_results_of_the_first_release_cannot_tell(bench, mine):
    old = ROOT / "reports/tests/samples/results-format-1.json"
    mine.write_text(MINE.replace('"verbs/qp/create", "verbs/cq/"', f'"{ACCEPT}"'))
    done = bench.command("apps", old, "--app", mine, "--json")
    assert "no sheet of features and limits" in done.out
    assert verdicts(done) == ["cannot tell"]


def test_a_case_that_moved_still_counts(bench, mine):
    bench.run()
    bench.catalogue[2].update(id="verbs/cq/moved", former_ids=[POLL])
    assert verdicts(bench.command("apps", bench.out, "--app", mine, "--json")) == ["should work"]


def test_app_selects_for_list_and_for_a_run(bench, mine):
    assert bench.command("list", "--app", mine).out.split() == [RC, POLL]
    assert bench.command("list", "verbs/cq", "--app", mine).out.split() == [POLL]
    bench.cases[UD] = bench.cases[ACCEPT] = [failure()]
    done = bench.run("--app", mine)
    assert done.code == 0
    assert "should work" in done.out


def test_a_report_needs_only_the_results(bench, mine):
    bench.run("--app", mine)
    mine.unlink()
    again = bench.folder / "again"
    bench.command("report", bench.out / "results.json", "--out", again)
    assert "**should work** on `rxe0:1`" in (again / "summary.md").read_text()


def test_results_do_not_go_with_the_flags_of_a_run(bench, mine):
    bench.run()
    done = bench.command("apps", bench.out, "--device", "rxe0")
    assert (done.code, "either RESULTS" in done.err) == (4, True)


def test_a_file_reads_the_same_however_it_was_saved(bench, mine):
    text = MINE.replace("at_least", "At-Least").replace('"srq"', '" SRQ "').replace("\n", "\r\n")
    mine.write_text(text, "utf-8-sig")
    assert verdicts(bench.run("apps", "--app", mine, "--json")) == ["should work"]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("format = 1", "", "no format number"),
        ("title =", "titel =", "store.toml:2: unknown key 'titel'. Did you mean title?"),
        ('"2.1"', "2.1", "store.toml:3: version must be text in quotes"),
        ('"srq"', '"sqr"', "[[needs]] number 1: feature cannot be 'sqr'. Did you mean srq?"),
        ('feature = "srq"', 'feature = "max_sge"', "feature cannot be 'max_sge'"),
        ('feature = "srq"', 'transport = ["ib"]', "The choices are: infiniband, roce"),
        ('feature = "srq"', "transport = []", "transport is empty"),
        ('feature = "srq"', "", "give exactly one of"),
        ("at_least = 4", "", "[[needs]] number 2: limit and at_least go together"),
        ("at_least = 4", 'at_least = "4"', "at_least must be a whole number"),
        ('seen = "net.c:30"', "", "[[relies]] number 1: seen is missing"),
        ("verbs/cq/", "verbs/pol", "[[relies]] number 1: no case matches 'verbs/pol'"),
        ('["ud"]', '["udd"]', "no case has the parameter 'udd'. Did you mean ud?"),
        ('["ud"]', '["ud", "rc"]', "`without` leaves no case of 'verbs/qp/create'"),
        ("[[relies]]", "[relies]", "write [[relies]], with two pairs of brackets"),
        (MINE[MINE.index("[[relies]]") :], "", "it names no case to judge by"),
        ('"verbs/cq/"', '"verbs/cq/",' * 1000, "at most 1000 ids and patterns"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_a_file_is_named(bench, mine, right, wrong, message):
    mine.write_text(MINE.replace(right, wrong))
    done = bench.command("list", "--app", mine)
    assert done.code == 4
    assert message in done.err


def test_two_files_may_not_share_a_name(bench, mine):
    other = Path(bench.folder, "other", mine.name)
    other.parent.mkdir()
    other.write_text(MINE)
    assert "have the same name" in bench.command("list", "--app", mine, "--app", other).err
