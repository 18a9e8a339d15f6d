import pytest
from false_failures import false_failures

from verbs_conform_reports.model import Case, Gate, Outcome, Results, Run, SuiteVersion, Verdict

OVERFLOW = "==7==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x6020"
UNDEFINED = "cases/a.cc:9:3: runtime error: signed integer overflow"


@pytest.mark.parametrize(
    ("expected", "outcome", "output", "cause"),
    [
        ("pass", "error", "", "no\\nluck"),
        ("pass", "skip", "", None),
        ("fail", "fail", "", None),
        ("crash", "crash", f"====\n{OVERFLOW}\n", OVERFLOW),
        ("pass", "pass", UNDEFINED, UNDEFINED),
    ],
)
def test_new_failures_and_all_sanitizer_reports_count(expected, outcome, output, cause):
    gate = Gate(Verdict.CHANGED, [Outcome(expected)])
    case = Case("a/b", "", "must", Outcome(outcome), "no\nluck", output=output, gate=gate)
    results = Results(1, SuiteVersion("1"), runs=[Run("rxe0", 1, "roce", cases=[case])])

    assert false_failures(results) == ([f"{outcome}: rxe0 a/b: {cause}"] if cause else [])


@pytest.mark.parametrize(
    ("library", "findings", "count"),
    [("librdmacm.so.1", ["a-bug"], 0), ("librdmacm.so.1", [], 1), ("libconform.so", ["a-bug"], 1)],
)
def test_only_a_known_bug_inside_rdma_core_is_spared(library, findings, count):
    output = (
        f"{OVERFLOW}\n    #0 0x1 in poll src/libsanitizer/a.inc\n    #1 0x2 (/lib/{library}+0x2)\n"
    )
    gate = Gate(Verdict.CHANGED, [Outcome.FAIL], findings)
    case = Case("a/b", "", "must", Outcome.CRASH, "", output=output, gate=gate)
    results = Results(1, SuiteVersion("1"), runs=[Run("rxe0", 1, "roce", cases=[case])])

    assert len(false_failures(results)) == count
