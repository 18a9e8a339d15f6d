"""Cases that need what a port is known to lack are not started."""

import pytest
from bench import device, entry

FIRST = "verbs/a/first"
WHY = "the device has no shared receive queues"


def lacking(of_scenario):
    lack = {"needs": 2, "of_scenario": of_scenario}
    return {"outcome": "unsupported", "message": WHY, "lack": lack}


def started(bench):
    return [request["case"] for request in bench.requests()]


@pytest.fixture(autouse=True)
def catalogue(bench):
    bench.catalogue = [
        entry(FIRST, needs=["rc", "srq", "atomics"]),
        entry("verbs/a/alike", needs=["rc", "srq"]),
        entry("verbs/a/in_another_order", needs=["srq", "rc"]),
        entry("verbs/a/with_less", needs=["rc"]),
        entry("verbs/b/alike", needs=["rc", "srq", "lab"], transports=["iwarp"]),
    ]


def test_a_lack_of_the_device_settles_the_cases_of_every_scenario(bench):
    bench.cases = {FIRST: lacking(of_scenario=False)}
    assert bench.run().code == 0
    assert started(bench) == [FIRST, "verbs/a/in_another_order", "verbs/a/with_less"]
    for name, level in (("verbs/a/alike", "must"), ("verbs/b/alike", "should")):
        case = bench.case(name)
        assert (case["outcome"], case["message"], case["level"]) == ("unsupported", WHY, level)


def test_a_scenarios_own_probe_settles_only_its_own_cases(bench):
    bench.cases = {FIRST: lacking(of_scenario=True)}
    bench.run()
    assert "verbs/a/alike" not in started(bench)
    assert bench.case("verbs/b/alike")["outcome"] == "pass"


def test_a_lack_says_nothing_of_another_port(bench):
    bench.devices = [device("rxe0"), device("rxe1")]
    bench.cases = {f"{FIRST}@rxe0": lacking(of_scenario=False)}
    bench.run()
    assert bench.outcomes(run=1) == ["pass"] * 5
