from readme_matrix import table

from verbs_conform_reports.model import Case, Outcome, Results, Run, SuiteVersion


def run(device, *cases, **environment):
    return Run(device, 1, "roce", environment=environment, cases=list(cases))


def observed(id, level="observe", **values):
    return Case(id, f"What {id[0]} does", level, Outcome.PASS, observations=values)


def test_the_table_has_a_row_for_each_open_question_on_which_devices_differ():
    same, judged = observed("s/s", it="1"), "m/m"
    runs = [
        run("a", observed("c/c[rc]", it="x|y"), observed("q/q", n="1", m="1"), same),
        run("b", observed("c/c[rc]", it="z"), observed("q/q", n="1", m="2"), same),
        run("e", observed("q/q", n="2", m="3"), model=True),
    ]
    for each in runs:
        each.cases.append(observed(judged, "must", it=each.device))

    assert table(Results(1, SuiteVersion("1"), runs=runs)).splitlines() == [
        "|  | a:1 | b:1 | e:1 (model) |",
        "| --- | --- | --- | --- |",
        "| What q does (`m`) | `1` | `2` | `3` |",
        "| What c does (`rc`) | `x\\|y` | `z` |  |",
    ]
