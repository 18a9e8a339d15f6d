"""Writes the counts of a run as an lcov tracefile, and has genhtml make pages of that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..host_tools import run_tool
from .counters import Slot
from .gcov import FileCounts, line_counts

TRACEFILE = "lcov.info"


def write_page(slots: Sequence[Slot], guests: Sequence[Path], folder: Path) -> dict[str, float]:
    """`guests` are the files of shared memory. Returns the share of each binary's lines reached."""
    memories = [file.read_bytes() for file in guests]
    merged: dict[Path, FileCounts] = defaultdict(FileCounts)
    shares = {}
    for slot in slots:
        if not (sections := list(slot.sections(memories))):
            continue  # A folder such as drivers/infiniband/core has modules that no guest loads.
        files = line_counts(slot, sections)
        counts = [count for file in files.values() for count in file.lines.values()]
        shares[slot.binary.name] = sum(map(bool, counts)) / len(counts) if counts else 0.0
        for path, file in files.items():  # rdma-core's libraries have some files in common.
            merged[path].lines.update(file.lines)
            merged[path].functions.update(file.functions)

    folder.mkdir(exist_ok=True)
    (folder / TRACEFILE).write_text(_tracefile(merged), errors="surrogateescape")
    prefixes = sorted({f"--prefix={slot.binary.source.parent}" for slot in slots})
    options = ("--quiet", "--legend", "--title=verbs-conform", "--ignore-errors=source")
    run_tool("genhtml", *options, *prefixes, TRACEFILE, cwd=folder)
    return shares


def _tracefile(files: Mapping[Path, FileCounts]) -> str:
    lines = []
    for path, file in sorted(files.items()):
        functions = sorted(file.functions.items())
        lines += [f"SF:{path}", *(f"FN:{first},{name}" for (first, name), _ in functions)]
        lines += [f"FNDA:{count},{name}" for (_, name), count in functions]
        lines += [f"DA:{number},{count}" for number, count in sorted(file.lines.items())]
        lines.append("end_of_record")
    return "\n".join(lines) + "\n"
