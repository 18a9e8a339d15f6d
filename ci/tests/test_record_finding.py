import pytest
from record_finding import main

from verbs_conform.findings.reading import read_findings
from verbs_conform_reports.codec import encode
from verbs_conform_reports.model import (
    BaselineUsed,
    Case,
    FailedCheck,
    Gate,
    Outcome,
    Results,
    Run,
    SuiteVersion,
    Verdict,
)

NEW = ("mlx5-refuses", "verbs/a", "--title", "It refuses", "--reason", "A wrong test.")


@pytest.fixture
def record(tmp_path):
    """Records a failure, and returns the exit status and the symptoms that the data then has."""

    def run(check, seen, *arguments, provider="mlx5", peer=None):
        case = Case("verbs/a/b[rc]", "", "must", Outcome.FAIL)
        case.failed_checks = [FailedCheck(check, seen=seen)]
        case.gate = Gate(Verdict.CHANGED, findings=["mlx5-refuses"])
        runs = [
            Run("mlx5_0", 1, "roce", environment={"provider": provider, "peer": peer}, cases=[case])
        ]
        results = Results(1, SuiteVersion("1"), baseline=BaselineUsed("lab.toml"), runs=runs)
        (tmp_path / "results.json").write_text(encode(results))
        status = main([str(tmp_path / "results.json"), *arguments], tmp_path)
        signatures = read_findings(tmp_path).signatures(case.id, ["mlx5-refuses"])
        return status, [symptom for each in signatures for symptom in each.symptoms]

    return run


def test_a_finding_may_be_the_peers(record):
    assert record("post", "EIO", *NEW, provider="rxe") == (4, [])
    assert record("post", "EIO", *NEW, provider="rxe", peer={"provider": "mlx5"})[0] == 0


def test_a_new_finding_needs_a_title_and_a_reason(record):
    assert record("post", "EIO", *NEW[:2]) == (4, [])
    assert record("post", 'a "b"\n', *NEW) == (0, [("post", 'a "b"\n')])


def test_a_reworded_check_replaces_the_old_one_and_another_value_is_added(record):
    record("post", "EIO", *NEW)
    assert record("post()", "EIO") == (0, [("post()", "EIO")])
    assert record("post()", "EINVAL") == (0, [("post()", "EIO"), ("post()", "EINVAL")])
    assert record("post()", "EINVAL", "--replace") == (0, [("post()", "EINVAL")])
