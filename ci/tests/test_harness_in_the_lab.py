import shlex

import pytest
from shell_program import write_program

pytestmark = pytest.mark.lab

IBV_QPT_RC, IBV_QPT_UD = 2, 4


@pytest.mark.parametrize("peer_in", ["process", "child"])
def test_mistakes_that_the_lab_forgives_are_caught(run_lab, build, peer_in):
    run = run_lab("misuse/forgiven", "--peer-in", peer_in, suite=build / "lib/misuse-suite")

    expected = {
        "reads_an_unordered_write": ("error", "settle()"),
        "never_polls_its_sends": ("error", "overfills the send queue"),
        "locks_too_much_memory": ("error", "locked_memory"),
        "checks_at_the_far_end": ("error", "at the far end"),
        "damages_a_far_guard": ("fail", "damage after a buffer"),
        "loses_its_far_end": ("crash", "SIGSEGV"),
        "fails_in_a_child": ("fail", "seen 1"),
    }
    for device in ("rxe0", "siw0"):
        for name, (outcome, words) in expected.items():
            case = run.cases[device, f"misuse/forgiven/{name}"]
            assert (name, case["outcome"]) == (name, outcome)
            assert words in case["message"]
        assert run.cases[device, "misuse/forgiven/says_where_the_far_end_is"]["observations"] == {
            "same process": "true" if peer_in == "process" else "false",
            "sink has remote write": "true" if device == "siw0" else "false",
        }


def test_a_kernel_warning_or_panic_costs_one_case(run_lab, build):
    run = run_lab("misuse/kernel", "--device", "rxe0", suite=build / "lib/misuse-suite")

    cases = {id.rpartition("/")[2]: case for (_, id), case in run.cases.items()}
    assert cases["logs_a_warning"]["outcome"] == "fail"
    assert cases["panics"]["outcome"] == "crash"
    assert "Kernel panic" in str(cases["panics"])
    assert cases["runs_after_the_panic"]["outcome"] == "pass"
    assert run.status == 1


@pytest.mark.parametrize(
    ("number", "missing", "present"), [(IBV_QPT_RC, "rc", "ud"), (IBV_QPT_UD, "ud", "rc")]
)
def test_a_device_without_a_qp_type_is_not_blamed(
    run_lab, build, tmp_path, number, missing, present
):
    real, suite = build / "lib/verbs-conform", tmp_path / "suite"
    suite.mkdir()
    for name in ("catalogue.json", "suite.json", "scenarios"):
        (suite / name).symlink_to(real / name)
    preload = f"LD_PRELOAD={build}/lib/libwithout_qp_type.so"
    command = shlex.join(["env", preload, f"WITHOUT_QP_TYPE={number}", str(real / "agent")])
    write_program(suite / "agent", f'exec {command} "$@"')

    run = run_lab("verbs/qp/granted_caps", "--device", "rxe0", suite=suite)

    def outcomes(label):
        return {case["outcome"] for (_, id), case in run.cases.items() if f"[{label}]" in id}

    assert outcomes(missing) == {"unsupported"}
    assert outcomes(present) == {"pass"}
    assert run.status == 0
