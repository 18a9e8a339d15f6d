"""A driver with planted faults, on the debug kernel and with --coverage. ci/full runs this."""

import functools
import json
import re
import shutil

import pytest

from verbs_conform import lab

pytestmark = pytest.mark.lab

# A case's process has the name of its scenario, which chooses the fault.
FAULTS = """
static noinline void siw_planted_fault(void)
{
	static DEFINE_MUTEX(one);
	static DEFINE_MUTEX(other);
	static volatile int distance = 40, result;
	int *volatile memory;
	int i;

	if (!strcmp(current->comm, "write")) {
		memory = kmalloc(64, GFP_KERNEL);
		kfree(memory);
		result = *memory;
	} else if (!strcmp(current->comm, "read")) {
		mutex_lock(&one); mutex_lock(&other); mutex_unlock(&other); mutex_unlock(&one);
		mutex_lock(&other); mutex_lock(&one); mutex_unlock(&one); mutex_unlock(&other);
	} else if (!strcmp(current->comm, "gather")) {
		result = 1 << distance;
	} else if (!strcmp(current->comm, "zero_length")) {
		for (i = 0; i < 8; i++)
			memory = kmalloc(64, GFP_KERNEL);
	} else if (!strcmp(current->comm, "scatter")) {
		result = 1; /* before the panic */
		panic("planted");
	} else if (!strcmp(current->comm, "no such case")) {
		result = 2; /* never */
	}
}
"""


@pytest.fixture(scope="module")
def faulty_siw(tmp_path_factory):
    """Gives the flags of a run. The last is the driver's folder."""

    @functools.cache
    def make(kernel):
        source = lab.headers_of(kernel, print).fetch(print) / "drivers/infiniband/sw/siw"
        file = shutil.copytree(source, tmp_path_factory.mktemp(kernel) / "siw") / "siw_verbs.c"
        start = r"(?s)int siw_alloc_ucontext\(.*?\n\n"
        planted = re.sub(start, lambda m: f"{FAULTS}{m[0]}siw_planted_fault();\n", file.read_text())
        file.write_text(planted)
        flags = "--device siw0 --jobs 1 --timeout-scale 10 --history fresh --no-garbage"
        return *flags.split(), "--kernel", kernel, "--module-source", file.parent

    return make


@pytest.fixture
def first_case_of(build):
    catalogue = json.loads((build / "lib/verbs-conform/catalogue.json").read_text())

    def find(scenario):
        binary = f"semantics/transfer/{scenario}"
        return next(case["id"] for case in catalogue if case["binary"] == binary)

    return find


def reports_in(case):
    return [each["seen"] for each in case["failed_checks"] if each["check"] == "kernel log"]


def test_each_checker_reaches_a_verdict_every_time(run_lab, faulty_siw, first_case_of):
    expected = {
        "write": ["KASAN slab-use-after-free in siw_planted_fault"],
        "read": ["lockdep possible circular locking dependency detected in siw_planted_fault"],
        "gather": ["UBSAN shift-out-of-bounds in siw_verbs.c"],
    }
    done = run_lab(*faulty_siw("debug"), "--repeat", "2", *map(first_case_of, expected))

    for scenario, reports in expected.items():
        case = done.cases["siw0", first_case_of(scenario)]
        assert reports_in(case) == reports
        assert [attempt["outcome"] for attempt in case["attempts"]] == ["fail", "fail"]


def test_a_leak_fails_the_teardown(run_lab, faulty_siw, first_case_of, tmp_path):
    done = run_lab(*faulty_siw("debug"), first_case_of("zero_length"))

    teardown = json.loads((tmp_path / "results/results.json").read_text())["teardown"]
    assert (done.status, reports_in(teardown)) == (1, ["kmemleak in siw_planted_fault"])


def test_coverage_outlives_a_panic(run_lab, faulty_siw, first_case_of, tmp_path):
    case = first_case_of("scatter")
    done = run_lab(*faulty_siw("6.12"), "--coverage", case)

    assert done.cases["siw0", case]["outcome"] == "crash"
    source = faulty_siw("6.12")[-1] / "siw_verbs.c"
    tracefile = (tmp_path / "results/coverage/lcov.info").read_text()
    record = tracefile.partition(f"SF:{source}\n")[2].partition("end_of_record")[0]
    lines = source.read_text().splitlines()
    counts = {lines[int(n) - 1].strip(): int(c) for n, c in re.findall(r"DA:(\d+),(\d+)", record)}
    assert counts["result = 1; /* before the panic */"] == 1
    assert counts["result = 2; /* never */"] == 0
