"""The stored record of which fault fails which case."""

import fcntl
import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from .spots import Spot

FILE = Path(__file__).with_name("pairs.toml")
_HEADING = "# Which faults fail which case. `ci/selfcheck search` writes this file.\n"


@dataclass
class Pairs:
    faults_at: dict[Spot, set[str]] = field(default_factory=lambda: defaultdict(set))
    sweeping: set[str] = field(default_factory=set)
    """Faults that fail so many cases that they prove nothing about any one."""

    def spots(self) -> list[Spot]:
        return sorted(spot for spot, faults in self.faults_at.items() if faults)

    def keep_only(self, faults: Collection[str], cases: Collection[str]) -> None:
        self.sweeping.intersection_update(faults)
        for spot, its_faults in self.faults_at.items():
            its_faults.intersection_update(faults if spot.case in cases else ())


def parse(text: str) -> Pairs:
    tables = tomlkit.parse(text).unwrap()
    pairs = Pairs(sweeping=set(tables.pop("sweeping", ())))
    for device, cases in tables.items():
        for case, faults in cases.items():
            pairs.faults_at[Spot(device, case)].update(faults)
    return pairs


def text_of(pairs: Pairs) -> str:
    lines = [_HEADING, "sweeping = [", *(f'  "{name}",' for name in sorted(pairs.sweeping)), "]"]
    device = None
    for spot, faults in sorted(pairs.faults_at.items()):
        if faults and spot.device != device:
            device = spot.device
            lines += ["", f"[{device}]"]
        if faults:
            lines.append(f"{json.dumps(spot.case)} = {json.dumps(sorted(faults))}")
    return "\n".join(lines) + "\n"


def read() -> Pairs:
    with FILE.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return parse(file.read())


@contextmanager
def updating() -> Iterator[Pairs]:
    """Under a lock, so that searches of different folders can run side by side."""
    with FILE.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        pairs = parse(file.read())
        yield pairs
        file.seek(0)
        file.write(text_of(pairs))
        file.truncate()
