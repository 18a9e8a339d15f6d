"""Which results are red, and what every format says of owners and fixes."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest
from sample_results import rendered, sample, sample_without_baseline
from test_renderings import Page, summary

from verbs_conform_reports import junit, ktap, markdown
from verbs_conform_reports.conclusion import conclude
from verbs_conform_reports.model import (
    Case,
    Gate,
    Harm,
    MatchedFinding,
    Outcome,
    Owner,
    Policy,
    Status,
    UntestedPort,
    Verdict,
)

SPINS = MatchedFinding("librdmacm-spins", "rpoll spins", fix="fixed in rdma-core 63")


def case(outcome, name="verbs/a/b", **members):
    return Case(name, "It works", "must", Outcome(outcome), **members)


def results_of(*cases, **members):
    results = sample_without_baseline()
    results.runs[0].cases = list(cases)
    return replace(results, **members)


def every_format(results):
    files = (rendered(module, results).decode() for module in (markdown, junit, ktap))
    return [summary(results), Page(results).text, *files]


PASS, SKIP = case("pass"), case("skip", "cm/a/b")
LIBRARY_BUG = case("crash", owner=Owner.LIBRDMACM, finding=[SPINS])
OOPS = case("fail", harm=Harm.KERNEL_REPORT)
INCOMPLETE = {"status": Status.INCOMPLETE}
DOWN, CLOSED = UntestedPort("mlx5_1", 1, "it is down"), UntestedPort("mlx5_1", None, "no provider")
SITUATIONS = {
    "a known bug of a library": (
        results_of(PASS, LIBRARY_BUG),
        0,
        "no failure is the device's; not counted: 1 known failure of librdmacm",
    ),
    "the same, strictly": (results_of(LIBRARY_BUG, policy=Policy(strict=True)), 1, "1 case failed"),
    "the same, in the library under test": (
        results_of(LIBRARY_BUG, policy=Policy(library_under_test=True)),
        1,
        "1 case failed",
    ),
    "a new bug of a library": (results_of(replace(LIBRARY_BUG, finding=[])), 1, "1 case failed"),
    "a known bug of the device": (
        results_of(replace(LIBRARY_BUG, owner=Owner.DEVICE)),
        1,
        "1 case failed",
    ),
    "a provisional failure": (
        results_of(PASS, case("fail", tags=["provisional"])),
        0,
        "only provisional cases failed",
    ),
    **{
        f"a provisional case with {harm.value}": (
            results_of(PASS, case("crash", tags=["provisional"], harm=harm)),
            1,
            "1 case failed",
        )
        for harm in Harm
    },
    "a library's bug that does harm": (
        results_of(replace(LIBRARY_BUG, harm=Harm.TAINT)),
        1,
        "1 case failed",
    ),
    "harm that the baseline expects": (
        results_of(replace(OOPS, gate=Gate(Verdict.KNOWN)), baseline=sample().baseline),
        0,
        "no regression",
    ),
    "an oops that ends the run": (
        results_of(OOPS, case("notrun"), **INCOMPLETE),
        1,
        "the kernel had a fault in 1 case; 1 case did not run",
    ),
    "a host that never came back": (
        results_of(case("crash", harm=Harm.HOST_LOST), case("notrun"), **INCOMPLETE),
        2,
        "1 case did not run",
    ),
    "a host that was never reached": (
        results_of(PASS, untested_ports=[UntestedPort("*", None, "no route")], **INCOMPLETE),
        2,
        "1 host could not be tested",
    ),
    "a damaged journal with every result": (
        results_of(PASS, notices=["Resumed.", "The journal has no end."], **INCOMPLETE),
        2,
        "The journal has no end",
    ),
    "a crash on opening": (
        results_of(PASS, untested_ports=[replace(CLOSED, crashed=True)]),
        1,
        "the provider crashed on opening mlx5_1",
    ),
    "a device that does not open": (
        results_of(PASS, untested_ports=[CLOSED]),
        2,
        "mlx5_1 could not be opened",
    ),
    "the same, but left out by --device": (
        results_of(PASS, untested_ports=[replace(CLOSED, by_choice=True, crashed=True)]),
        0,
        "no case failed",
    ),
    "no cable and no address": (
        results_of(PASS, PASS, SKIP, untested_ports=[DOWN]),
        0,
        "no case failed; not tested: mlx5_1:1, 1 skipped case (in cm)",
    ),
    "no cable, strictly": (
        results_of(PASS, untested_ports=[DOWN], policy=Policy(strict=True)),
        1,
        "--strict needs every port to be tested; not tested: mlx5_1:1",
    ),
    "mostly skipped": (results_of(PASS, SKIP, SKIP), 5, "most of the selected cases were skipped"),
    "mostly skipped, as the baseline expects": (
        results_of(
            PASS, *[replace(SKIP, gate=Gate(Verdict.EXPECTED))] * 2, baseline=sample().baseline
        ),
        0,
        "no regression",
    ),
    "mostly unsupported": (results_of(PASS, *[case("unsupported")] * 2), 0, "no case failed"),
    "nothing judged": (results_of(case("unsupported")), 5, "no case ran to a verdict"),
}


@pytest.mark.parametrize("name", SITUATIONS)
def test_the_exit_code_and_junit_agree(name):
    results, exit_code, why = SITUATIONS[name]
    conclusion = conclude(results)
    assert (conclusion.exit_code, conclusion.why[: len(why)]) == (exit_code, why)
    totals = ElementTree.fromstring(rendered(junit, results)).attrib
    assert (int(totals["failures"]) + int(totals["errors"]) > 0) == (exit_code != 0)


@pytest.mark.parametrize("strict", [False, True])
def test_every_format_names_the_owner_and_the_finding(strict):
    for text in every_format(results_of(PASS, LIBRARY_BUG, policy=Policy(strict=strict))):
        assert "known: librdmacm-spins, fixed in rdma-core 63" in text
        assert "librdmacm" in text.replace("librdmacm-spins", "")


def test_problems_are_counted_by_owner():
    own = [case(outcome, owner=Owner.DEVICE) for outcome in ("fail", "timeout", "warn", "skip")]
    for text in every_format(results_of(PASS, LIBRARY_BUG, *own))[:3]:
        assert "device: 2 failures (0 known), 1 warning (0 known)" in text
        assert "librdmacm: 1 failure (1 known)" in text


@pytest.mark.parametrize("allow_fixed", [False, True])
@pytest.mark.parametrize(
    ("verdicts", "line"),
    [
        ("fixed fixed fixed", "FIXED rxe-a (3 of 3 cases)"),
        ("fixed", "FIXED rxe-a (1 of 3 cases, 2 not run)"),
        ("fixed known changed", "PARTLY FIXED rxe-a (1 of 3 cases, 1 as before, 1 changed)"),
    ],
)
def test_a_fix_takes_one_line_and_gives_the_command(verdicts, line, allow_fixed):
    gate = Gate(Verdict.KNOWN, [Outcome.FAIL], ["rxe-a"], finding_sizes={"rxe-a": 3})
    cases = [
        case("pass" if word == "fixed" else "fail", gate=replace(gate, verdict=Verdict(word)))
        for word in verdicts.split()
    ]
    baseline = replace(sample().baseline, file="my lab.toml")
    results = results_of(*cases, baseline=baseline, policy=Policy(allow_fixed=allow_fixed))
    terminal, *files = every_format(results)[:3]
    assert f"  {line}\n" in terminal
    assert "(fixed)" not in terminal
    assert f"; {verdicts.count('fixed')} case" in terminal.splitlines()[-1]
    assert "verbs-conform baseline out --out 'my lab.toml'" in terminal
    for text in files:
        assert line in text
        assert "verbs-conform baseline RESULTS --out 'my lab.toml'" in text


def test_a_red_gate_gives_the_command_and_a_green_one_does_not():
    results = sample()
    assert "verbs-conform baseline out --out" in summary(results)
    del results.runs[0].cases[1]
    assert "verbs-conform baseline" not in summary(results)


def test_a_responders_failure_says_which_end_a_check_calls_the_peer():
    results = results_of(case("fail"))
    results.runs[0].role, results.runs[0].peer = "responder", "other/siw0:1"
    assert "rxe0:1, the port under test, which is `peer` in the case's code" in summary(results)


@pytest.mark.parametrize(
    ("facts", "told"),
    [({"taint": 512}, True), ({"taint": 4096}, False), ({"taint": 512, "lab": True}, False)],
)
def test_a_kernel_that_had_already_warned_is_told_of(facts, told):
    results = results_of(PASS)
    results.runs[0].environment.update(facts)
    assert ("had already warned" in summary(results)) is told
