"""Measures the suite's speed, and prints a Markdown table. Run it on an idle machine."""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

from .at_scale import cases, fleet, reports
from .in_the_lab import devices, jobs, rxe, shell, smoke, wire
from .on_the_host import build, commands

_ALL = {
    each.__name__: each
    for each in (commands, shell, smoke, rxe, devices, jobs, wire, cases, fleet, reports, build)
}

parser = ArgumentParser(prog="ci/benchmark", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(_ALL)} (default: all)")
names = parser.parse_args().names
for unknown in set(names).difference(_ALL):
    parser.error(f"there is no benchmark {unknown!r}")
print("| Measure | Result |\n|---|---|")
for name in names or _ALL:
    with tempfile.TemporaryDirectory(prefix="verbs-conform-") as scratch:
        for measure, result in _ALL[name](Path(scratch)):
            print(f"| {measure} | {result} |", flush=True)
