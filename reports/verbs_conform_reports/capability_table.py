"""The capability sheets of several ports as one table, in words."""

from collections.abc import Iterable
from dataclasses import dataclass

from .model import Capability, Kind, Support
from .text import counted, some

Sheet = dict[str, Capability]
_HEADINGS = {Kind.TRANSPORT: "Transports", Kind.FEATURE: "Features", Kind.LIMIT: "Limits"}
_IN_BYTES = ("max_mr_size", "max_msg_sz")


@dataclass
class Cell:
    advertised: str
    tested: str
    standing: Support


@dataclass
class Line:
    name: str
    title: str
    cells: list[Cell]


@dataclass
class CapabilityTable:
    columns: list[str]
    sections: dict[str, list[Line]]


def capability_table(sheets: Iterable[tuple[str, Sheet]]) -> CapabilityTable:
    """Ports whose sheets read the same share a column, so that a fleet's table stays narrow."""
    columns: list[tuple[list[str], Sheet]] = []
    for label, sheet in sheets:
        if labels := next((labels for labels, other in columns if other == sheet), None):
            labels.append(label)
        elif sheet:
            columns.append(([label], sheet))
    rows = {name: row for _, sheet in columns for name, row in sheet.items()}
    sections: dict[str, list[Line]] = {}
    for name, row in rows.items():
        unknown = Capability(row.title, row.kind)
        cells = [_cell(name, sheet.get(name, unknown)) for _, sheet in columns]
        sections.setdefault(_HEADINGS[row.kind], []).append(Line(name, row.title, cells))
    return CapabilityTable([some(labels, 3) for labels, _ in columns], sections)


def _cell(name: str, capability: Capability) -> Cell:
    return Cell(_advertised(name, capability), _tested(capability), capability.standing)


def _advertised(name: str, capability: Capability) -> str:
    if capability.limit is None:
        return {True: "yes", False: "no", None: "unknown"}[capability.advertised]
    if name in _IN_BYTES and capability.limit >= 1 << 63:
        return "no limit"
    if name in _IN_BYTES and capability.limit >= 1 << 20:
        for shift, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB")):
            if capability.limit % (1 << shift) == 0:
                return f"{capability.limit >> shift:,} {unit}"
    return f"{capability.limit:,}"


def _tested(capability: Capability) -> str:
    cases = counted(capability.judged, "case")
    return {
        Support.HELD: f"held in {cases}",
        Support.CAVEAT: f"held, with a warning in {capability.warned} of {cases}",
        Support.BROKEN: f"failed in {capability.failed} of {cases}",
        Support.UNTESTED: "not tested",
        Support.ABSENT: "absent",
    }[capability.standing]
