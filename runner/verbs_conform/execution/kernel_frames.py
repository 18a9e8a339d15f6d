"""The backtrace in a kernel's report of a fault, with source lines where they can be found."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Optional

from ..lab.errors import LabError
from ..lab.kernel.module_file import read_module
from ..support.build_ids import KERNEL
from ..support.source_lines import output_of, places
from .kernel_log import KernelReport, find_reports

# A file that may hold the debug information of a module or of "vmlinux", and the running build id.
FindSymbols = Callable[[str], tuple[Optional[Path], Optional[str]]]

# The kernel puts a ? before a frame that is only a guess, so those do not match.
_FRAME = re.compile(
    r"(?P<counter>RIP: \w+:|pc : )?(?P<text>(?P<symbol>[A-Za-z_][\w.]*)"
    r"\+(?P<offset>0x[0-9a-f]+)/(?P<size>0x[0-9a-f]+)(?: \[(?P<module>\w+)[ \w]*\])?)"
)
# A module is compiled in the folder of the kernel's headers, which is of no use to the reader.
_HEADERS = re.compile(r"(?<= )/\S*/linux-headers-[^/]+/")
_FUNCTION = re.compile(r"^([0-9a-f]+) .{6}F (\S+)\s+([0-9a-f]+) (?:\.hidden )?(\S+)$", re.MULTILINE)


class _Frame(NamedTuple):
    text: str
    module: str
    symbol: str
    offset: int
    size: int


class _Function(NamedTuple):
    address: int
    section: str
    size: int


def kernel_backtrace(log: Sequence[str], find: FindSymbols) -> list[str]:
    """The frames of the log's first report, from the innermost."""
    frames = [frame for report in find_reports(log)[:1] for frame in _frames_in(report)]
    suffixes: dict[_Frame, str] = {}
    for module in {frame.module for frame in frames}:
        file, running = find(module)
        if file and running:
            own = tuple(frame for frame in frames if frame.module == module)
            suffixes.update(_suffixes(file, running, own))
    return [frame.text + suffixes.get(frame, "") for frame in frames]


def _frames_in(report: KernelReport) -> Iterator[_Frame]:
    # After the first stack, a report may tell where memory was allocated or a lock was taken.
    for line in takewhile(lambda line: not line.startswith("</TASK>"), report.lines):
        if found := _FRAME.match(line):
            # A return address lies after the call, and so may belong to the next line.
            offset = int(found["offset"], 16) - (0 if found["counter"] else 1)
            module, size = found["module"] or KERNEL, int(found["size"], 16)
            yield _Frame(found["text"], module, found["symbol"], offset, size)


@lru_cache(maxsize=64)
def _suffixes(file: Path, running: str, frames: tuple[_Frame, ...]) -> dict[_Frame, str]:
    """Empty unless the file is of the build that is running."""
    if frames[0].module == KERNEL:
        is_running = f"Build ID: {running}" in output_of("readelf", "--notes", file)
        return _look_up(file, frames, linked=True) if is_running else {}
    try:
        module = read_module(file)
    except LabError:
        return {}
    if module.build_id != running:
        return {}
    with tempfile.NamedTemporaryFile(suffix=".ko") as plain:  # The file may be compressed.
        Path(plain.name).write_bytes(module.content)
        return _look_up(Path(plain.name), frames, linked=False)


def _look_up(file: Path, frames: tuple[_Frame, ...], linked: bool) -> dict[_Frame, str]:
    functions = defaultdict(list)
    for address, section, size, name in _FUNCTION.findall(output_of("objdump", "--syms", file)):
        functions[name].append(_Function(int(address, 16), section, int(size, 16)))
    addresses: dict[str, dict[_Frame, str]] = defaultdict(dict)
    for frame in frames:
        # Static functions may share a name. The kernel's size includes the padding that follows.
        if fitting := [each for each in functions[frame.symbol] if each.size <= frame.size]:
            function = max(fitting, key=lambda each: each.size)
            section = "" if linked else function.section
            addresses[section][frame] = hex(function.address + frame.offset)
    return {
        frame: _HEADERS.sub("", place.suffix)
        for section, wanted in addresses.items()
        for frame, place in zip(wanted, places(file, tuple(wanted.values()), section))
    }
