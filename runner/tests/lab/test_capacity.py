"""The number of guests, under the limits of a pretend /proc and cgroup file system."""

import os

import pytest
from kernel_stubs import write

from verbs_conform import lab

GIB = 1 << 30
V2 = ("0::/ci/job\n", "/ {top}/v2 rw - cgroup2 cgroup2 rw")
V1 = (
    "4:memory:/ci/job\n2:cpu,cpuacct:/ci/job\n0::/\n",
    "/ {top}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "2 1 0:2 /ci {top}/memory rw shared:1 - cgroup cgroup rw,memory",
)


@pytest.mark.parametrize(
    ("layout", "limits", "guests"),
    [
        (V2, {"v2/ci/job/cpu.max": "max 100000", "v2/ci/job/memory.max": "max"}, 64),
        (V2, {"v2/ci/job/cpu.max": "450000 100000"}, 4),
        (V2, {"v2/ci/job/cpu.max": "800000 100000", "v2/ci/cpu.max": "300000 100000"}, 3),
        (V2, {"v2/ci/job/cpu.max": "50000 100000"}, 1),
        (V2, {"v2/memory.max": str(4 * GIB)}, 3),
        (V2, {"v2/ci/job/memory.max": str(GIB // 2)}, 1),
        (V2, {"proc/meminfo": f"MemAvailable:  {8 * GIB >> 10} kB\n"}, 6),
        (V1, {"cpu/ci/job/cpu.cfs_quota_us": "-1", "cpu/ci/job/cpu.cfs_period_us": "1000"}, 64),
        (V1, {"cpu/ci/job/cpu.cfs_quota_us": "2000", "cpu/ci/job/cpu.cfs_period_us": "1000"}, 2),
        (V1, {"memory/job/memory.limit_in_bytes": "9223372036854771712"}, 64),
        (V1, {"memory/job/memory.limit_in_bytes": str(3 * GIB)}, 2),
    ],
)
def test_guests_fit_the_tightest_limit(tmp_path, monkeypatch, layout, limits, guests):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    proc = {
        "proc/meminfo": f"MemTotal: 1 kB\nMemAvailable:  {200 * GIB >> 10} kB\n",
        "proc/self/cgroup": layout[0],
        "proc/self/mountinfo": "1 0 0:1 " + layout[1].format(top=tmp_path) + "\n",
    }
    assert lab.guests_that_fit(write(tmp_path, proc | limits) / "proc") == guests


def test_a_run_starts_no_more_guests_than_fit(bench, scripted_lab, monkeypatch):
    monkeypatch.setattr("verbs_conform.backends.lab.CASES_PER_WORKER", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    monkeypatch.setattr(lab, "guests_that_fit", lambda on_each_cpu: 2)
    assert bench.run("--lab").code == 0
    assert len(scripted_lab) == 2


def test_only_a_long_run_puts_two_guests_on_a_cpu(bench, scripted_lab, monkeypatch):
    monkeypatch.setattr("verbs_conform.backends.lab.CASES_PER_WORKER", 1)
    monkeypatch.setattr(lab, "guests_that_fit", lambda on_each_cpu: on_each_cpu)
    assert bench.run("--lab").code == 0
    assert len(scripted_lab) == 1
    monkeypatch.setattr("verbs_conform.backends.lab._CASES_PER_SHARING_GUEST", 1)
    assert bench.run("--lab").code == 0
    assert len(scripted_lab) == 1 + 2
