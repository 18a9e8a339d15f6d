import json
import subprocess
from pathlib import Path

import pytest
from self_check import pairs as stored
from self_check.effect import Effect, effect_in
from self_check.profiles import Change, in_no_profile, profiles_among
from self_check.score import Score, musts_of
from self_check.spots import Spot, cheapest_spots
from self_check.variations import Tally, Trial, choose

from verbs_conform.backends.interposer import Behaviour
from verbs_conform.support.errors import UsageError
from verbs_conform_reports.model import Case, FailedCheck, Outcome

SPOT = Spot("rxe0", "verbs/qp/create[rc]")
BEHAVIOURS = [
    Behaviour("fault", "loses_data", "events", ""),
    Behaviour("variation", "late", "", ""),
    Behaviour("variation", "forgotten", "", ""),
    Behaviour("absence", "no_srq", "no shared receive|no SRQ", ""),
    Behaviour("profile", "small", "rxe0: late no_srq", ""),
]
(SMALL,) = profiles_among(BEHAVIOURS)


def result(outcome, **members):
    return Case(SPOT.case, "The requirement", "must", Outcome(outcome), **members)


def test_pairs_survive_being_written_and_read():
    pairs = stored.Pairs(sweeping={"breaks_all"})
    pairs.faults_at[SPOT] = {"b", "a"}
    pairs.faults_at[Spot("siw0", SPOT.case)] = {"a"}

    assert stored.parse(stored.text_of(pairs)) == pairs


def test_pairs_forget_faults_and_cases_that_are_gone():
    pairs = stored.Pairs(sweeping={"gone"})
    pairs.faults_at[SPOT] = {"kept", "gone"}
    pairs.faults_at[Spot("rxe0", "removed/case")] = {"kept"}

    pairs.keep_only({"kept"}, {SPOT.case})

    assert stored.parse(stored.text_of(pairs)) == stored.Pairs({SPOT: {"kept"}})


@pytest.mark.parametrize(
    ("outcome", "struck", "file", "effect"),
    [
        ("fail", "loses_data", "cases/verbs/qp.cc", Effect.OWN_CHECK_FAILED),
        ("fail", "loses_data", "harness/src/verbs/guards.cc", Effect.CAUGHT),
        ("crash", "loses_data", None, Effect.CAUGHT),
        ("fail", "loses_data_twice", "cases/verbs/qp.cc", Effect.NONE),
        ("error", "loses_data", "cases/verbs/qp.cc", Effect.NONE),
        ("pass", "loses_data", None, Effect.NONE),
    ],
)
def test_a_fault_is_caught_only_by_blame_after_it_struck(outcome, struck, file, effect):
    checks = [FailedCheck("a check", file=file)] if file else []
    case = result(outcome, output=f"interposer: {struck}\n", failed_checks=checks)

    assert effect_in(case, "loses_data") is effect


@pytest.mark.parametrize(
    ("effect", "sweeping", "score"),
    [
        (Effect.NONE, False, Score(stale=[(SPOT, "f")])),
        (Effect.CAUGHT, False, Score(caught={"f"})),
        (Effect.OWN_CHECK_FAILED, True, Score(caught={"f"})),
        (Effect.OWN_CHECK_FAILED, False, Score(caught={"f"}, proved={"verbs/qp/create"})),
    ],
)
def test_only_its_own_check_and_a_narrow_fault_prove_a_requirement(effect, sweeping, score):
    counted = Score()

    counted.count(SPOT, "f", effect, sweeping)

    assert counted == score


def test_a_model_runs_only_the_requirements_that_rxe_and_siw_cannot():
    passing = {
        "everywhere": {"rxe0", "siw0", "mlx5_0", "mlx5_1", "efa_0"},
        "partly[rc]": {"siw0", "mlx5_0"},
        "partly[xrc]": {"mlx5_0"},
        "offload": {"mlx5_0", "mlx5_1"},
        "flow": {"mlx5_1"},
        "nowhere": set(),
    }
    passes = {
        Spot(device, case): device in devices
        for case, devices in passing.items()
        for device in passing["everywhere"]
    }

    assert set(cheapest_spots([*passing, "new"], passes)) == {
        *(Spot(device, case) for device in ("rxe0", "siw0") for case in ("everywhere", "new")),
        Spot("siw0", "partly[rc]"),
        Spot("mlx5_0", "offload"),
        Spot("mlx5_1", "flow"),
    }


def test_musts_are_counted_by_requirement_and_without_the_provisional():
    entries = [
        {"id": "a[rc]", "level": "must", "tags": []},
        {"id": "a[ud]", "level": "must", "tags": []},
        {"id": "b", "level": "should", "tags": []},
        {"id": "c", "level": "must", "tags": ["provisional"]},
    ]

    assert musts_of(entries) == {"a"}


@pytest.mark.parametrize(
    ("outcome", "message", "change"),
    [
        ("pass", "", Change.NONE),
        ("warn", "", Change.WARNS),
        ("skip", "", Change.SKIPS),
        ("unsupported", "the device has no SRQ", Change.REMOVED),
        ("unsupported", "the device has no atomics", Change.FALSE_FAILURE),
        *((bad, "no SRQ", Change.FALSE_FAILURE) for bad in ("fail", "error", "crash", "timeout")),
    ],
)
def test_what_a_profile_may_do_to_a_passing_case(outcome, message, change):
    assert SMALL.change_in(result(outcome, message=message)) is change


def test_a_variation_outside_every_profile_is_noticed():
    assert in_no_profile(BEHAVIOURS) == {"forgotten"}


def test_an_unknown_profile_is_refused():
    with pytest.raises(UsageError, match="The profiles are: small"):
        choose([SMALL], ["smal"])


def test_the_variations_pass_only_if_all_were_tried_and_nothing_failed():
    warned, failed = Trial(SMALL, result("warn")), Trial(SMALL, result("fail"))

    assert Tally([warned], set()).passed
    assert not Tally([warned, failed], set()).passed
    assert not Tally([warned], {"late"}).passed
    assert not Tally([], set()).passed


@pytest.mark.lab
def test_interposed_results_are_marked_and_make_no_baseline(run_lab, build, tmp_path):
    results, baseline = tmp_path / "results", tmp_path / "baseline.toml"
    run_lab("verbs/pd/allocate", "--device", "rxe0", "--interpose", "small_and_slow")

    refusal = subprocess.run(
        [build / "bin/verbs-conform", "baseline", results, "--out", baseline],
        capture_output=True,
        text=True,
    )

    (run,) = json.loads((results / "results.json").read_text())["runs"]
    assert run["environment"]["variables"]["VERBS_CONFORM_INTERPOSE"] == "small_and_slow"
    assert refusal.returncode != 0
    assert "was made with --interpose" in refusal.stderr
    assert not baseline.exists()


@pytest.mark.lab
def test_the_quick_self_check_passes():
    selfcheck = Path(__file__).parent.parent / "selfcheck"

    done = subprocess.run([selfcheck, "--quick"], stdout=subprocess.PIPE, text=True)

    print(done.stdout)
    assert done.returncode == 0
    assert done.stdout.splitlines()[-1].startswith("false failures: 0 in ")
