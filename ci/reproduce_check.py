"""Makes a reproducer for each finding in the lab, and runs it on a provider without the bug."""

import argparse
import contextlib
import fnmatch
import json
import random
import shutil
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Callable, NamedTuple, Optional, TypeVar

from self_check import pairs

from verbs_conform.baseline import read_baseline
from verbs_conform.baseline.gate import Expectation
from verbs_conform.catalogue.suite import Suite, current_ids
from verbs_conform.config.port_names import PortName
from verbs_conform.config.settings import CaseSettings, Placement
from verbs_conform.findings import shipped
from verbs_conform.reproduction.making import run_program
from verbs_conform.reproduction.session import Bench, Bug
from verbs_conform_reports.model import INTERPOSE_VARIABLE, Outcome, Run

BASELINE = Path(__file__).with_name("baselines") / "lab.toml"
# A little below the share in docs/trust.md, since races make it vary.
LEAST_SHARE, MOST_MEDIAN_LINES = 0.78, 150
T = TypeVar("T")
DEVICES = {
    "rxe0": ("rxe", "roce"),
    "siw0": ("siw", "iwarp"),
    "mlx5_0": ("mlx5", "infiniband"),
    "mlx5_1": ("mlx5", "roce"),
    "efa_0": ("efa", "other"),
}


class Place(NamedTuple):
    device: str
    kernel: str = "6.12"
    rdma_core: str = "44"

    def __str__(self) -> str:
        return f"{self.device}, Linux {self.kernel}, rdma-core {self.rdma_core}"


@dataclass
class Row:
    finding: str
    place: str = ""
    case: str = ""
    tie: str = ""
    lines: int = 0
    """0 if there is no reproducer."""

    obstacle: str = ""
    control: str = ""
    control_status: Optional[int] = None
    control_output: str = ""


class Measurement:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self._suite = Suite.locate()
        catalogue = self._suite.catalogue()
        names = [n for n in shipped().by_id if any(fnmatch.fnmatch(n, p) for p in flags.findings)]
        self._bugs = [Bug.of(shipped().by_id[name], catalogue) for name in names]
        self.rows = {
            name: Row(name, obstacle="no place of this run is known to have it") for name in names
        }
        self._origins: dict[str, Place] = {}
        baseline = read_baseline(BASELINE, current_ids(catalogue))
        self._expected: dict[Place, dict[str, Expectation]] = {}
        versions = [("6.12", "44"), ("6.1", "44"), *[("6.12", "65")] * bool(flags.newer)]
        for kernel, rdma_core in versions + [("7.3", "44")] * flags.latest:
            for device, (provider, transport) in DEVICES.items():
                facts = {"provider": provider, "kernel": kernel, "rdma_core": rdma_core}
                run = Run(device, 1, transport, environment=facts)
                sections = baseline.sections_for(run)
                # The baseline must have been recorded with just these versions.
                if sections and ((kernel, rdma_core) == versions[0] or len(sections) > 1):
                    self._expected[Place(device, kernel, rdma_core)] = baseline.expectations(run)

    @contextlib.contextmanager
    def _bench(self, place: Place) -> Iterator[Bench]:
        placement = Placement(
            lab=True,
            kernel="latest" if place.kernel == "7.3" else place.kernel,
            rdma_core=self._flags.newer if place.rdma_core == "65" else None,
            devices=[PortName(place.device)],
        )
        settings = CaseSettings(timeout_scale=self._flags.timeout_scale)
        with contextlib.closing(Bench(self._suite, placement, settings, print)) as bench:
            yield bench

    def reproduce(self) -> None:
        """A bug that does not show in its first place, as a race may not, is tried in the next."""
        tried: set[tuple[str, Place]] = set()
        while True:
            due: dict[Place, list[Bug]] = {}
            for bug in (each for each in self._bugs if each.name not in self._origins):
                for place, expected in self._expected.items():
                    showing = [each for each in bug.entries if _shows(expected, each["id"], bug)]
                    if showing and (bug.name, place) not in tried:
                        tried.add((bug.name, place))
                        due.setdefault(place, []).append(replace(bug, entries=showing))
                        break
            if not due:
                return
            self._in_each_place(due, self._reproduce)

    def _in_each_place(
        self, due: dict[Place, list[T]], act: Callable[[Bench, Place, T], None]
    ) -> None:
        def work(place: Place) -> None:
            with self._bench(place) as bench:
                for each in due[place]:
                    act(bench, place, each)

        with ThreadPoolExecutor(self._flags.jobs) as threads:
            list(threads.map(work, due))

    def _reproduce(self, bench: Bench, place: Place, bug: Bug) -> None:
        outcome = bench.reproduce(bug, may_oops=True)
        row = self.rows[bug.name] = Row(
            bug.name, str(place), outcome.case.id if outcome.case else ""
        )
        if outcome.case:
            self._origins[bug.name] = place
        if outcome.reproducer and outcome.evidence:
            row.lines, row.tie = (
                outcome.reproducer.lines,
                outcome.evidence.witness.subject.name.lower(),
            )
            (self._flags.out / f"{bug.name}.c").write_text(outcome.reproducer.source)
            shutil.copy(outcome.reproducer.program, self._flags.out / bug.name)
        else:
            row.obstacle = outcome.reasons[0]
        print(f"{bug.name}: {f'{row.lines} lines' if row.lines else row.obstacle}", flush=True)

    def run_controls(self) -> None:
        controls: dict[Place, list[Row]] = {}
        for row in (each for each in self.rows.values() if each.lines):
            if place := self._control_for(row):
                controls.setdefault(place, []).append(row)
        self._in_each_place(controls, self._run_control)

    def _run_control(self, bench: Bench, place: Place, row: Row) -> None:
        program = self._flags.out.resolve() / row.finding
        ending = run_program(bench.worker, bench.port, program, row.tie == "kernel_log")
        row.control, row.control_status, row.control_output = (
            str(place),
            ending.status,
            ending.output,
        )
        if ending.status != 0:
            print(f"{row.finding}: on {place} it {ending}", flush=True)

    def _control_for(self, row: Row) -> Optional[Place]:
        """A place that passes the case: the same device with other software, or else another."""
        origin = self._origins[row.finding]
        source = (self._flags.out / f"{row.finding}.c").read_text()
        connects_by_hand, needs_veth = "path_to_self" in source, "path_to_script" in source
        passing = [
            place
            for place, expected in self._expected.items()
            if row.case in expected
            and expected[row.case].outcomes == (Outcome.PASS,)
            and not (connects_by_hand and DEVICES[place.device][1] in ("iwarp", "other"))
            and not (needs_veth and DEVICES[place.device][0] != "rxe")
        ]
        passing.sort(key=lambda each: each.device != origin.device)
        return passing[0] if passing else None


def measure_faults(flags: argparse.Namespace) -> list[Row]:
    """For a sample of the self-check's faults. The control is the same device without the fault."""
    suite, rows = Suite.locate(), []
    catalogue = suite.catalogue()
    known = {each["id"] for each in catalogue}
    by_fault = {
        fault: spot.case
        for spot, faults in sorted(pairs.read().faults_at.items())
        for fault in sorted(faults)
        if spot.device == "rxe0" and spot.case in known and not shipped().of_case(spot.case)
    }
    placement = Placement(lab=True, interpose="", devices=[PortName("rxe0")])
    settings = CaseSettings(timeout_scale=flags.timeout_scale)
    with contextlib.closing(Bench(suite, placement, settings, print)) as bench:
        for fault in random.Random(flags.seed).sample(sorted(by_fault), flags.faults):
            bench.variables[INTERPOSE_VARIABLE] = fault
            outcome = bench.reproduce(Bug.named(by_fault[fault], catalogue), may_oops=True)
            row = Row(fault, "rxe0", by_fault[fault], obstacle=next(iter(outcome.reasons), ""))
            if made := outcome.reproducer:
                (flags.out / f"{fault}.c").write_text(made.source)
                ending = run_program(bench.worker, bench.port, made.program, False)
                row.lines, row.control, row.control_status = made.lines, "rxe0", ending.status
            print(
                f"{fault}: {row.obstacle or f'{row.lines} lines; without it, {ending}'}", flush=True
            )
            rows.append(row)
    return rows


def _shows(expected: dict[str, Expectation], case: str, bug: Bug) -> bool:
    return case in expected and bug.name in expected[case].findings


def summary(rows: list[Row]) -> tuple[str, bool]:
    """The figures, and whether they meet the targets."""
    made = [each for each in rows if each.lines]
    controlled = [each for each in made if each.control]
    sound = [each for each in controlled if each.control_status == 0]
    wrong = [each for each in controlled if each.control_status == 1]
    median = statistics.median(each.lines for each in made) if made else 0
    others = len(controlled) - len(sound) - len(wrong)
    counted = len(made) - len(wrong) - others
    text = (
        f"{len(made)} of {len(rows)} bugs have a reproducer that shows the bug, "
        f"with a median of {median:g} lines.\n"
        f"{len(controlled)} of those have a control. There {len(sound)} exit with 0, "
        f"{len(wrong)} with 1, and {others} in another way.\n"
        f"Without those that fail their control: {counted} ({counted / len(rows):.1%})."
    )
    return text, counted >= LEAST_SHARE * len(rows) and median < MOST_MEDIAN_LINES


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/reproducecheck", description=__doc__)
    parser.add_argument("findings", nargs="*", default=["*"], help="globs (default: all)")
    parser.add_argument(
        "--out", type=Path, required=True, help="gets the programs. Some are not for the public"
    )
    parser.add_argument("--newer", type=Path, metavar="PREFIX", help="rdma-core 65")
    parser.add_argument("--latest", action="store_true", help="use `--kernel latest` too")
    parser.add_argument("--faults", type=int, metavar="N", help="take N injected faults instead")
    parser.add_argument("--seed", type=int, default=1, help="chooses those faults")
    parser.add_argument("--jobs", type=int, default=2, help="guests at once (default: 2)")
    parser.add_argument("--timeout-scale", type=float, default=1.0)
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    if flags.faults:
        rows = measure_faults(flags)
    else:
        measurement = Measurement(flags)
        if not measurement.rows:
            parser.error("no finding matches")
        measurement.reproduce()
        measurement.run_controls()
        rows = list(measurement.rows.values())
    (flags.out / "figures.json").write_text(json.dumps([asdict(each) for each in rows], indent=1))
    text, is_met = summary(rows)
    print(text)
    return 0 if is_met or flags.faults else 1


if __name__ == "__main__":
    sys.exit(main())
