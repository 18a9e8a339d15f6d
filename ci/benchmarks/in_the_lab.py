"""Runs of the real suite. Each must match the baseline, or its time would mean nothing."""

import statistics
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from verbs_conform.store.folders import load_results
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.model import JUDGED, Outcome, Results

from .process import ROOT, RUNNER, Cost, Row, cost_of
from .yardsticks import cases_and_bare_forks, upstream_tests


def rxe(scratch: Path) -> Iterator[Row]:
    cost, results = _run(scratch / "rxe", "--device", "rxe0")
    cases = [case for case in results.runs[0].cases if not case.provisional]
    yield f"The default suite on rxe, {len(results.runs[0].cases)} cases", f"{cost.seconds:.1f} s"
    yield "The runner's peak memory in that run", f"{cost.own_megabytes:.0f} MB"

    judged = _judged(results)
    tests, seconds = upstream_tests(scratch)
    ours, theirs = judged / cost.seconds, tests / seconds
    yield f"Requirements judged ({judged}) a second", f"{ours:.1f}"
    yield f"rdma-core's tests executed ({tests}) a second", f"{theirs:.1f}"
    yield "The ratio of the two", f"{ours / theirs:.2f}"

    times = cases_and_bare_forks([c.id for c in cases if c.outcome is Outcome.PASS], scratch)
    floor = statistics.median(times.bare_forks)
    yield "A bare fork that connects and sends, median", f"{floor * 1000:.1f} ms"
    for which, group in (
        ("with no wait", times.without_a_wait),
        ("with or without", times.without_a_wait + times.with_a_wait),
    ):
        median = statistics.median(group)
        yield (
            f"{len(group)} passing cases {which}, median",
            f"{median * 1000:.1f} ms, {median / floor:.2f} times that",
        )


def devices(scratch: Path) -> Iterator[Row]:
    """Times the devices one after another, so that their ratios are of the same machine."""
    on_rxe = None
    for device in ("rxe0", "siw0", "mlx5_0", "mlx5_1", "efa_0"):
        cost_of([RUNNER, "doctor", "--lab", "--device", device])  # Makes the guest's snapshot.
        cost, results = _run(scratch / device, "--device", device)
        judged = _judged(results)
        rxe_seconds, rxe_judged = on_rxe = on_rxe or (cost.seconds, judged)
        ratio = cost.seconds / rxe_seconds
        yield (
            f"The default suite on {device}, {judged} requirements judged",
            f"{cost.seconds:.1f} s, {ratio:.2f} times rxe, {ratio * rxe_judged / judged:.2f} times "
            f"for each requirement, {cost.idle_share:.1%} idle",
        )


def jobs(scratch: Path) -> Iterator[Row]:
    """A guest with two CPUs stands in for a host, so the runner and its jobs share one kernel."""
    script = '"$@" --out "$TMPDIR/out" >/dev/null; cat "$TMPDIR/out/results.json"'
    guest = [str(RUNNER), "lab", "--device", "rxe0", "--lab-cpus", "2", "--"]
    command = [*guest, "sh", "-c", script, "-", str(RUNNER), "--jobs"]
    outcomes = []
    for count in ("1", "4"):
        with (stored := scratch / f"jobs-{count}.json").open("wb") as file:
            subprocess.run([*command, count], stdout=file, check=True)
        results = load_results(stored)
        outcomes.append({case.id: case.outcome for case in results.runs[0].cases})
        yield f"--jobs {count} on a host, {len(outcomes[-1])} cases", f"{results.seconds:.0f} s"
    differing = {name for name, _ in outcomes[0].items() ^ outcomes[1].items()}
    yield "Cases whose outcomes differ", ", ".join(sorted(differing)) or "none"


def wire(scratch: Path) -> Iterator[Row]:
    for device in ("rxe0", "siw0"):
        cost, results = _run(scratch / device, "--device", device, "wire/")
        yield f"wire/ on {device}, {_judged(results)} requirements", f"{cost.seconds:.1f} s"


def shell(scratch: Path) -> Iterator[Row]:
    _prepare_the_lab()
    seconds = statistics.median(cost_of([RUNNER, "lab", "--", "true"]).seconds for _ in range(5))
    yield "`lab -- true`, from start to end, median of 5", f"{seconds:.1f} s"


def smoke(scratch: Path) -> Iterator[Row]:
    tries = [_run(scratch / f"smoke-{number}", "--tag", "smoke") for number in range(5)]
    cases = sum(len(run.cases) for run in tries[0][1].runs)
    seconds = statistics.median(cost.seconds for cost, _ in tries)
    yield f"--tag smoke on both devices, {cases} cases, median of 5", f"{seconds:.1f} s"


def _judged(results: Results) -> int:
    cases = (case for case in results.runs[0].cases if not case.provisional)
    return len({requirement_of(case.id) for case in cases if case.outcome in JUDGED})


def _run(out: Path, *flags: str) -> tuple[Cost, Results]:
    gate = ("--baseline", str(ROOT / "ci/baselines/lab.toml"), "--allow-fixed")
    _prepare_the_lab()
    return cost_of([RUNNER, "--lab", *flags, *gate, "--out", out]), load_results(out)


@cache
def _prepare_the_lab() -> None:
    """Fills the lab's cache, which a user does only once."""
    cost_of([RUNNER, "doctor", "--lab"])
