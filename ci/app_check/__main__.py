"""Runs each program on each lab device, and then with one relied-on behaviour broken."""

import argparse
import sys
from datetime import datetime
from functools import partial
from pathlib import Path

from verbs_conform.lab.devices import ALL_DEVICES
from verbs_conform.support.errors import CommandError
from verbs_conform_reports.applications import Assessment

from .bench import open_bench, predict
from .comparing import Comparison, compare, compare_broken
from .programs import PROGRAMS

_SECONDS = 60
# Every program works there, so each can be broken there.
_DEVICE_FOR_FAULTS = "mlx5_0"


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/appcheck", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="APP", help=f"of {', '.join(PROGRAMS)}")
    parser.add_argument("--device", action="append", help="default: every kind in the lab")
    parser.add_argument("--only", choices=("pairs", "faults"))
    parser.add_argument("--timeout-scale", type=float, default=1.0, metavar="X")
    dated = Path(f"results/apps-{datetime.now():%Y%m%d-%H%M%S}")
    parser.add_argument("--out", type=Path, default=dated, help="for the runs and the logs")
    flags = parser.parse_args()
    if unknown := set(flags.names) - set(PROGRAMS):
        parser.error(f"there is no program for {min(unknown)}")
    if flags.only == "faults" and flags.device not in (None, [_DEVICE_FOR_FAULTS]):
        parser.error(f"the faults are tried on {_DEVICE_FOR_FAULTS}")
    return flags


def _tell(subject: str, predicted: Assessment, found: Comparison) -> bool:
    verdict = "right" if found.right else "WRONG"
    print(f"{verdict}  {subject}: {predicted.prognosis.value}; it {found.seen}", flush=True)
    return found.right


def main() -> int:
    flags = _flags()
    names, seconds = flags.names or list(PROGRAMS), _SECONDS * flags.timeout_scale
    scale = ["--timeout-scale", str(flags.timeout_scale)]
    every = [_DEVICE_FOR_FAULTS] if flags.only == "faults" else [d.names[0] for d in ALL_DEVICES]
    flags.out.mkdir(parents=True)
    pairs, faults = [], []
    for device in flags.device or every:
        sound = predict(device, names, flags.out / device, scale)
        with open_bench(device, flags.out) as bench:
            for name in names:
                attempt = partial(bench.attempt, name)
                if flags.only != "faults":
                    found = compare(sound[name], attempt, seconds)
                    pairs.append(_tell(f"{name} on {device}", sound[name], found))
                if flags.only != "pairs" and device == _DEVICE_FOR_FAULTS:
                    fault = PROGRAMS[name].fault
                    out = flags.out / f"{device}-{name}-{fault}"
                    broken = predict(device, [name], out, [*scale, "--interpose", fault])[name]
                    found = compare_broken(sound[name], broken, fault, attempt, seconds)
                    faults.append(_tell(f"{name} with {fault}", broken, found))
    print(f"{sum(pairs)} of {len(pairs)} predictions are right.")
    print(
        f"{sum(faults)} of {len(faults)} faults are noticed by both. The logs are in {flags.out}."
    )
    return 0 if all(pairs + faults) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(error.report())
