"""line_coverage.py TRACEFILE [--list]: holds a default run to the targets of line-coverage.toml.

TRACEFILE is coverage/lcov.info of `verbs-conform --lab --coverage`. --list also prints each line
that was neither reached nor excluded.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

TARGETS = Path(__file__).with_name("line-coverage.toml")
_RANGE = " ... "


class Mistake(Exception):
    """The targets do not fit the tracefile or the source."""


@dataclass
class SourceFile:
    name: str
    text: list[str]  # With a first entry that makes the indexes line numbers.
    counts: dict[int, int]

    def function(self, name: str) -> range:
        """In the kernel's style, a definition begins and ends in the first column."""
        for first, line in enumerate(self.text):
            if re.match(rf"(\w.*[ *])?{name}\([^;]*$", line):
                return range(first, self.text.index("}", first) + 1)
        raise Mistake(f"{self.name} has no function {name}")

    def span(self, function: str, wanted: str) -> range:
        """`wanted` is the start of a line, or "START ... END" for the lines from one to another."""
        within, places = self.function(function), []
        for start in wanted.split(_RANGE):
            found = [n for n in within if self.text[n].strip().startswith(start)]
            if not found:
                raise Mistake(f"{function}() in {self.name} has no line {start!r}")
            places.append(found[0])
            within = range(found[0] + 1, within.stop)
        return range(places[0], places[-1] + 1)


def read_tracefile(path: Path) -> dict[str, tuple[Path, dict[int, int]]]:
    files = {}
    for source, body in re.findall(r"^SF:(.*)\n((?s:.*?))^end_of_record", path.read_text(), re.M):
        counts = {int(n): int(count) for n, count in re.findall(r"^DA:(\d+),(\d+)", body, re.M)}
        files[Path(source).name] = Path(source), counts
    return files


def excluded_lines(file: SourceFile, exclusions: list[dict[str, Any]]) -> set[int]:
    """A range may begin with a condition that is reached, so only unreached lines are left out."""
    lines: set[int] = set()
    for exclusion in exclusions:
        for function, parts in exclusion["lines"].get(file.name, {}).items():
            spans = [file.span(function, part) for part in parts] or [file.function(function)]
            for span in spans:
                if not (unreached := {n for n in span if file.counts.get(n) == 0}):
                    raise Mistake(f"{file.name}:{span[0]} is excluded, but the run reached it")
                lines |= unreached
    return lines


def report(tracefile: Path, targets: dict[str, Any], listing: bool) -> Iterator[tuple[str, bool]]:
    """Lines to print, each with whether it is good news."""
    measured = read_tracefile(tracefile)
    for target in targets["target"]:
        reached = total = left_out = 0
        for name in target["files"]:
            if name not in measured:
                raise Mistake(f"{tracefile} does not measure {name}")
            path, counts = measured[name]
            file = SourceFile(name, ["", *path.read_text().split("\n")], counts)
            excluded = excluded_lines(file, targets["exclusion"])
            missed = [n for n, count in sorted(counts.items()) if not count and n not in excluded]
            yield from ((f"{name}:{n}: {file.text[n].strip()}", True) for n in missed if listing)
            reached += len(counts) - len(missed) - len(excluded)
            total += len(counts)
            left_out += len(excluded)
        share = 100 * reached / (total - left_out)
        whole = f"{target['name']}: {reached} of {total} lines ({100 * reached / total:.1f}%)"
        rest = f"Without the {left_out} that user space cannot reach: {share:.1f}%"
        yield f"{whole}. {rest} (target {target['percent']}%)", share >= target["percent"]


def main(tracefile: Path, listing: bool = False, targets: Path = TARGETS) -> int:
    try:
        lines = list(report(tracefile, tomlkit.parse(targets.read_text()).unwrap(), listing))
    except (OSError, Mistake) as error:
        sys.exit(f"line_coverage.py: {error}")
    print(*(line for line, _ in lines), sep="\n")
    return 0 if all(good for _, good in lines) else 1


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--list"]):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), listing=len(sys.argv) == 3))
