"""Turns counters into counts for each line, with the compiler's gcov.

The file formats are those of gcc/gcov-io.h in GCC 12 and later.
"""

import json
import struct
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UnusableBuild
from ..host_tools import run_tool
from .counters import Slot

_FUNCTION_TAG, _ARC_COUNTS_TAG = 0x01000000, 0x01A10000
_OLDEST_GCC = 12


@dataclass
class FileCounts:
    lines: Counter[int] = field(default_factory=Counter)
    functions: Counter[tuple[int, str]] = field(default_factory=Counter)  # By first line and name.


class _Notes:
    """A .gcno file, as far as it says how the .gcda file for it must look."""

    def __init__(self, path: Path) -> None:
        self.content = data = path.read_bytes()
        # Such as "*22B" for GCC 12.2: backwards, with a letter for the tens.
        self.gcc = (data[7] - ord("A")) * 10 + data[6] - ord("0")
        if self.gcc < _OLDEST_GCC:
            raise UnusableBuild(f"--coverage needs GCC {_OLDEST_GCC} or later, not {self.gcc}.")
        self.identities: dict[str, bytes] = {}  # Each function's number and two checksums.
        at = 24 + struct.unpack_from("<I", data, 16)[0]  # After the compiler's folder and a flag.
        while at + 8 <= len(data):
            tag, length = struct.unpack_from("<II", data, at)
            body, at = data[at + 8 : at + 8 + length], at + 8 + length
            if tag == _FUNCTION_TAG:
                self.identities[body[16:].partition(b"\0")[0].decode()] = body[:12]

    def data_file(self, counters: Mapping[str, Sequence[int]]) -> bytes:
        records = [b"adcg", self.content[4:16]]
        for name in self.identities.keys() & counters.keys():
            values = counters[name]
            records += [struct.pack("<II", _FUNCTION_TAG, 12), self.identities[name]]
            records += [struct.pack("<II", _ARC_COUNTS_TAG, 8 * len(values))]
            records += [struct.pack(f"<{len(values)}Q", *values)]
        return b"".join(records) + bytes(4)


def line_counts(slot: Slot, sections: Sequence[bytes]) -> dict[Path, FileCounts]:
    """The counts of each source file of the slot's binary."""
    binary = slot.binary
    candidates = defaultdict(list)
    for path in sorted(binary.notes.rglob("*.gcno")):
        candidates[Path(path.stem.removesuffix(".c")).name].append(_Notes(path))
    with tempfile.TemporaryDirectory(prefix="verbs-conform-gcov-") as scratch:
        for number, (name, counters) in enumerate(slot.totals(sections)):
            # Files in different folders may share a name, but not their functions.
            notes = max(candidates[name], key=lambda it: len(it.identities.keys() & counters))
            Path(scratch, f"{number}.gcno").write_bytes(notes.content)
            Path(scratch, f"{number}.gcda").write_bytes(notes.data_file(counters))
        gcov = str(binary.toolchain / f"usr/bin/gcov-{notes.gcc}")
        reports = run_tool(gcov, "--json-format", "--stdout", *Path(scratch).glob("*.gcda"))

    counts: dict[Path, FileCounts] = defaultdict(FileCounts)
    for report in map(json.loads, reports.splitlines()):
        for file in report["files"]:
            path = Path(report["current_working_directory"], file["file"]).resolve()
            if not path.is_relative_to(binary.source):
                continue
            # gcov derives most counts from the others, so code that was killed can give -1.
            for line in file["lines"]:
                counts[path].lines[line["line_number"]] += max(0, line["count"])
            for each in file["functions"]:
                place = (each["start_line"], each["name"])
                counts[path].functions[place] += max(0, each["execution_count"])
    return counts
