import pytest

pytestmark = pytest.mark.lab

# Debian updates its kernels, so a finding that has been fixed must not fail the gate.
GATE = ("--baseline", "ci/baselines/lab.toml", "--allow-fixed", "--strict")


def test_the_suite_matches_its_baseline(run_lab):
    assert run_lab(*GATE).status == 0


def test_the_smoke_cases_match_it_on_mlx5(run_lab):
    done = run_lab("--tag", "smoke", "--device", "mlx5_0", *GATE)
    assert (done.status, [run["transport"] for run in done.runs]) == (0, ["infiniband"])


def test_a_few_match_it_on_mlx5_over_roce(run_lab):
    areas = ("semantics/transfer/", "cm/connect/", "wire/roce/network_headers/")
    done = run_lab(*areas, "--tag", "smoke", "--device", "mlx5_1", *GATE)
    assert (done.status, [run["transport"] for run in done.runs]) == (0, ["roce"])


def test_a_few_smoke_cases_match_it_on_efa(run_lab):
    done = run_lab("verbs/qp/", "semantics/ud/", "--tag", "smoke", "--device", "efa_0", *GATE)
    outcomes = {case["outcome"] for case in done.cases.values()}
    assert (done.status, outcomes) == (0, {"pass", "unsupported"})


def test_the_data_path_matches_it_with_the_far_end_in_a_child(run_lab):
    # A child triples the cost of a case, so ci/full runs the other cases.
    assert run_lab("semantics/", "--tag", "smoke", "--peer-in", "child", *GATE).status == 0


def test_two_guests_match_it_in_both_roles(run_lab):
    outage = "semantics/impaired/lost_link/a_context_serves_new_connections_afterwards"
    done = run_lab(
        "semantics/transfer/read/", "cm/connect/establish/", outage, "--peer", "lab", *GATE
    )

    assert done.status == 0
    assert [(run["device"], run["role"]) for run in done.runs] == [
        (device, role) for device in ("rxe0", "siw0") for role in ("requester", "responder")
    ]
    assert done.cases["rxe0", outage]["outcome"] == "pass"


def test_cm_cases_follow_the_device_that_is_named(run_lab):
    done = run_lab("cm/", "--tag", "smoke", "--device", "rxe1", *GATE)
    assert (done.status, {device for device, _ in done.cases}) == (0, {"rxe1"})


@pytest.mark.parametrize(("fault", "status"), [("nothing", 0), ("a_read_overtakes_a_write", 1)])
def test_one_fault_in_the_provider_makes_it_red(run_lab, fault, status):
    case = "semantics/ordering/write_completion/a_later_read_returns_the_written_bytes[wr,16mtu+1]"
    done = run_lab(case, "--device", "rxe0", "--interpose", fault, *GATE)
    verdict = done.cases["rxe0", case]["gate"]["verdict"]
    assert (done.status, verdict) == (status, "changed" if status else "expected")
