"""`--repeat` and `--seed`."""

import json
from types import SimpleNamespace

from bench import entry, failure

from verbs_conform.execution import jobs


def order(bench, *flags):
    bench.run(*flags)
    return [request["case"] for request in bench.requests()]


def test_every_attempt_is_kept_and_the_worst_counts(bench):
    bench.cases["verbs/cq/poll"] = [{}, failure("EINVAL"), {}, failure("ENOMEM")]
    done = bench.run("--repeat", "4")
    case = bench.case("verbs/cq/poll")
    assert (done.code, case["outcome"]) == (1, "fail")
    assert [each["outcome"] for each in case["attempts"]] == ["pass", "fail", "pass", "fail"]
    assert [each["seen"] for each in case["failed_checks"]] == ["EINVAL", "ENOMEM"]
    assert "rxe0:1 verbs/cq/poll: fail 2 of 4 (50%), pass 2 of 4 (50%)" in done.out
    assert len(bench.case("cm/connect/accept")["attempts"]) == 4


def test_a_known_failure_does_not_excuse_another_attempt(bench):
    bench.cases["verbs/cq/poll"] = failure()
    bench.run()
    bench.command("baseline", bench.out, "--out", "b.toml")
    assert bench.run("--repeat", "2", "--baseline", "b.toml").code == 0
    for other in ({}, failure("ENOMEM"), {"outcome": "skip"}):
        bench.cases["verbs/cq/poll"] = [failure(), other]
        assert bench.run("--repeat", "2", "--baseline", "b.toml").code == 1


def test_a_seed_reproduces_the_order_even_of_a_part(bench):
    bench.catalogue = [entry(f"verbs/{binary}/case{n}") for binary in "abc" for n in range(4)]
    listed = [each["id"] for each in bench.catalogue]
    assert order(bench) == listed
    shuffled = order(bench, "--seed", "7")
    assert [case["id"] for case in bench.results()["runs"][0]["cases"]] == listed
    assert sorted(shuffled) == listed
    assert shuffled not in (listed, order(bench, "--seed", "8"))
    part = order(bench, "--seed", "7", "--exclude", "*case1")
    assert part == [name for name in shuffled if not name.endswith("case1")]


def test_several_workers_start_the_longest_scenarios_first(bench):
    bench.catalogue = [entry(f"verbs/short{n}/case") for n in range(4)]
    bench.catalogue += [entry("verbs/many/one"), entry("verbs/many/two")]
    bench.catalogue.append(entry("verbs/slow/case", deadline=300.0))
    assert bench.run("--jobs", "2").code == 0
    records = map(json.loads, (bench.out / "journal.jsonl").read_text().splitlines())
    started = [each["id"] for each in records if each["record"] == "start"]
    assert started[0] in ("verbs/slow/case", "verbs/many/one")


def test_scenarios_that_may_wait_are_spread_among_the_others(monkeypatch):
    known = SimpleNamespace(of_case=lambda name: name.startswith("waits"))
    monkeypatch.setattr(jobs, "shipped", lambda: known)
    names = [f"{kind}{n}/case" for kind in ("waits", "works") for n in range(3)]
    ordered = jobs.longest_first([jobs.Job(0, None, entry(name)) for name in names])
    assert [job.entry["id"][:5] for job in ordered] == ["waits", "works"] * 3


def test_an_outcome_that_varied_enters_a_baseline_as_a_flake(bench):
    bench.cases["verbs/cq/poll"] = [{}, failure()]
    bench.run("--repeat", "2")
    done = bench.command("baseline", bench.out, "--out", "b.toml")
    assert "Give a `finding` or a `reason` for 1 case" in done.out
    assert bench.run("--repeat", "2", "--baseline", "b.toml").code == 0
