"""Writes the README's picture and its table of differences between providers.

    verbs-conform --lab --device all --out all
    python3 ci/readme_matrix.py all/results.json

The picture needs Chromium.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional

from generated_page import ROOT

sys.path.insert(0, str(ROOT / "reports"))

from verbs_conform_reports import page
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.codec import FormatError
from verbs_conform_reports.files import read_results
from verbs_conform_reports.markdown_text import code, table_row
from verbs_conform_reports.matrix import Column, cases_by_id, columns_of
from verbs_conform_reports.model import Results

PICTURE = ROOT / "docs/images/report.png"
_TABLE = re.compile(r"(?<=<!-- ci/readme_matrix.py -->\n).*?(?=<!-- end -->)", re.DOTALL)
_ROWS = 8


class Difference(NamedTuple):
    subject: str
    values: list[Optional[str]]
    """For each column, unless its device could not run the case."""

    @property
    def weight(self) -> tuple[int, int]:
        answers = [value for value in self.values if value is not None]
        return len(answers), len(set(answers))


def differences(columns: list[Column]) -> list[Difference]:
    """For each `observe` requirement on which devices differ, the value that most of them gave."""
    best: dict[str, Difference] = {}
    for case_id, cases in cases_by_id(columns).items():
        if case_id.startswith("verbs/device/"):
            continue  # A program can ask for these.
        first = next(iter(cases.values()))
        names = dict.fromkeys(name for case in cases.values() for name in case.observations)
        for name in names if first.level == "observe" else ():
            values = [
                cases[i].observations.get(name) if i in cases else None for i in range(len(columns))
            ]
            which = [*re.findall(r"\[(.*)]", case_id), *([name] if len(names) > 1 else [])]
            detail = f" ({', '.join(map(code, which))})" if which else ""
            found = Difference(first.requirement + detail, values)
            earlier = best.get(requirement_of(case_id))
            if found.weight[1] > 1 and (not earlier or found.weight > earlier.weight):
                best[requirement_of(case_id)] = found
    return sorted(best.values(), key=lambda each: each.weight, reverse=True)


def table(results: Results) -> str:
    columns = columns_of([results])
    rows = [
        ["", *(column.label for column in columns)],
        ["---"] * (1 + len(columns)),
        *(
            [each.subject, *("" if value is None else code(value) for value in each.values)]
            for each in differences(columns)[:_ROWS]
        ),
    ]
    return "".join(table_row(row) + "\n" for row in rows)


def photograph(results: Results, picture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        report.write_bytes(page.render(results))
        flags = ["--headless=new", "--disable-gpu", "--hide-scrollbars", "--window-size=1200,900"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium does not start as root without it.
        command = ["chromium", *flags, f"--screenshot={picture}", report.as_uri()]
        subprocess.run(command, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    path = parser.parse_args().results
    try:
        results = read_results(path)
        if not differences(columns_of([results])):
            sys.exit(f"{path} has no observation on which two devices differ")
        photograph(results, PICTURE)
    except (OSError, FormatError, subprocess.CalledProcessError) as failure:
        sys.exit(str(failure))
    readme = ROOT / "README.md"
    text, count = _TABLE.subn(lambda _: table(results), readme.read_text())
    if count != 1:
        sys.exit("README.md lacks the two comments that mark its table")
    readme.write_text(text)


if __name__ == "__main__":
    main()
