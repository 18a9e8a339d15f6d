"""Where each binary's counters lie, in its ELF file and in the memory shared with a guest."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...support.elf import read_elf
from ..errors import UnusableBuild

# For the compiler. With these flags an object needs nothing of gcov's runtime.
FLAGS = (
    *("-fprofile-arcs", "-ftest-coverage", "-fprofile-update=atomic", "-fprofile-info-section"),
    "-Wa,--defsym,__gcov_merge_add=0",
)

_PAGE = 4096
_PREFIX = "__gcov0."


@dataclass(frozen=True)
class Binary:
    """A module or a library that was built with FLAGS."""

    name: str
    file: Path
    section: str  # The one that holds the counters.
    notes: Path  # A folder with the .gcno files.
    source: Path  # Only lines of files under this folder are shown.
    toolchain: Path = Path("/")  # The root under which the compiler's gcov is.


@dataclass(frozen=True)
class Unit:
    """One source file of a binary, with the place of each function's counters in the section."""

    name: str
    functions: dict[str, slice]


@dataclass(frozen=True)
class Slot:
    """A binary's part of the shared memory.

    Its first word says where in it the section begins, or is 0 if the guest never loaded it.
    """

    binary: Binary
    offset: int
    size: int  # The section's.
    units: Sequence[Unit]

    @property
    def end(self) -> int:
        """After a header page, the section, and a page for a section that begins in mid-page."""
        return self.offset + (self.size // _PAGE + 3) * _PAGE

    def sections(self, memories: Iterable[bytes]) -> Iterator[bytes]:
        """The binary's section, from each guest that loaded it."""
        for memory in memories:
            if start := int.from_bytes(memory[self.offset : self.offset + 8], "little"):
                yield memory[self.offset + start : self.offset + start + self.size]

    def totals(self, sections: Sequence[bytes]) -> Iterator[tuple[str, dict[str, list[int]]]]:
        """For each unit, its name and each function's counters, summed over the guests."""
        for unit in self.units:
            yield unit.name, {name: _sum(sections, at) for name, at in unit.functions.items()}


def _sum(sections: Sequence[bytes], place: slice) -> list[int]:
    count = (place.stop - place.start) // 8
    rows = [struct.unpack(f"<{count}Q", section[place]) for section in sections]
    return [sum(column) for column in zip([0] * count, *rows)]


def lay_out(binaries: Iterable[Binary]) -> list[Slot]:
    slots: list[Slot] = []
    for binary in binaries:
        slots.append(_slot(binary, slots[-1].end if slots else 0))
    return slots


def memory_size(slots: Sequence[Slot]) -> int:
    """A PCI device's memory must be a power of two."""
    return 1 << (slots[-1].end - 1).bit_length()


def _slot(binary: Binary, offset: int) -> Slot:
    elf = read_elf(binary.file.read_bytes())
    section, symbols = (elf.get_section_by_name(name) for name in (binary.section, ".symtab"))
    units: dict[tuple[int, str], dict[str, slice]] = defaultdict(dict)
    unit = (0, "")
    # The symbol of a source file comes before that file's local symbols.
    for number, symbol in enumerate(symbols.iter_symbols() if section and symbols else []):
        if symbol["st_info"]["type"] == "STT_FILE":
            unit = (number, Path(symbol.name).stem)
        elif symbol.name.startswith(_PREFIX):
            start = symbol["st_value"] - section["sh_addr"]
            units[unit][symbol.name.removeprefix(_PREFIX)] = slice(start, start + symbol["st_size"])
    if not units:
        raise UnusableBuild(f"--coverage: {binary.name} has no counters. Its build must use GCC.")
    listed = [Unit(name, functions) for (_, name), functions in units.items()]
    return Slot(binary, offset, section["sh_size"], listed)
