"""Checks the manual's list of the requirements that have never run.

The list, the `provisional` tags and the lab's baselines must all name the same requirements.
"""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from generated_page import ROOT

sys.path.insert(0, str(ROOT / "runner"))
sys.path.insert(0, str(ROOT / "reports"))

from verbs_conform.baseline.reading import read_baseline
from verbs_conform.catalogue.suite import Entry, Suite, current_ids
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.model import JUDGED

PAGE = ROOT / "docs/lab.md"
HEADING = "## Requirements that have never run"
BASELINES = (ROOT / "baselines/lab.toml", ROOT / "ci/rare-setups.toml")
MOST = 10


def listed_in(page: str) -> set[str]:
    """The requirements in the first column of the section's table, if a reason follows."""
    section = page.partition(HEADING)[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (.+?) \| \S.* \|$", section, flags=re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([^`]+)`", cell)}


def judged_in(paths: Iterable[Path], catalogue: list[Entry]) -> dict[str, bool]:
    """For each requirement that a baseline has, whether any device has given it a verdict."""
    judged: dict[str, bool] = {}
    for path in paths:
        for section in read_baseline(path, current_ids(catalogue)).sections:
            for case, expected in section.entries.items():
                name = requirement_of(case)
                judged[name] = judged.get(name, False) or not JUDGED.isdisjoint(expected.outcomes)
    return judged


def mistakes(catalogue: list[Entry], listed: set[str], judged: dict[str, bool]) -> Iterator[str]:
    known = {requirement_of(entry["id"]) for entry in catalogue}
    tagged = {requirement_of(entry["id"]) for entry in catalogue if "provisional" in entry["tags"]}
    for name in sorted(known | listed):
        if name in tagged and judged.get(name, False):
            yield f"{name} has run: take its tag `provisional` off"
        elif name in tagged and name not in listed:
            yield f"{name} is provisional: give the reason in {PAGE.name}"
        elif name in listed and name not in tagged:
            yield f"{name} is not a provisional requirement: take it out of {PAGE.name}"
        elif name not in tagged and not judged.get(name, True):
            yield f"{name} is judged on no device: run it somewhere, or tag it `provisional`"
    if len(tagged) > MOST:
        yield f"{len(tagged)} requirements are provisional, and at most {MOST} may be"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    catalogue = Suite(parser.parse_args().build / "lib/verbs-conform").catalogue()
    listed = listed_in(PAGE.read_text("utf-8"))
    if found := list(mistakes(catalogue, listed, judged_in(BASELINES, catalogue))):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
