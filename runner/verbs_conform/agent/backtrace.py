"""Makes an agent's backtrace readable: source lines are added, and the harness's frames folded.

The device's host has neither Python nor a reader of debug information, so this happens in the
runner, with binutils' addr2line. A file here is used only if its build id is that of the module
which crashed, since the case may have run on another host.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Optional

from ..support.source_lines import Place, places

_FRAME = re.compile(r".* \((?P<module>[^()]+)\+(?P<offset>0x[0-9a-f]+)\)")
_HARNESS = ("libconform.so", "fork-server")
_C_LIBRARY = "libc.so.6"
_NOTES_BYTES = 4096
"""The linker puts the build id this near the start of a file."""


class _Frame(NamedTuple):
    text: str
    module: str = ""
    offset: str = ""


def with_readable_backtrace(reply: Mapping[str, Any], suite: Path, binary: str) -> dict[str, Any]:
    """Adds source lines to a reply from scenario `binary`. `suite` is the local suite folder."""
    if not reply.get("backtrace"):
        return dict(reply)
    frames = [_parse(text) for text in reply["backtrace"]]
    found: dict[_Frame, Place] = {}
    for name, module in reply.get("modules", {}).items():
        candidates = [Path(module["path"]), suite / "libconform.so", suite / "scenarios" / binary]
        file = next((each for each in candidates if _has_id(each, module["build_id"])), None)
        if file:
            own = [frame for frame in frames if frame.module == name]
            found.update(zip(own, places(file, tuple(frame.offset for frame in own))))
    located = [_located(each, found.get(each, Place())) for each in frames]
    return {**reply, "backtrace": list(_folded(located))}


def _parse(text: str) -> _Frame:
    match = _FRAME.fullmatch(text)
    return _Frame(text, match["module"], match["offset"]) if match else _Frame(text)


def _has_id(file: Path, build_id: str) -> bool:
    with suppress(OSError, ValueError):
        if build_id and file.is_file():
            with file.open("rb") as elf:
                return b"GNU\0" + bytes.fromhex(build_id) in elf.read(_NOTES_BYTES)
    return False


def _located(frame: _Frame, place: Place) -> _Frame:
    """A stripped library has even its functions' names only in its separate debug file."""
    text = frame.text
    if place.function and text.startswith("?? "):
        text = place.function + text.removeprefix("??")
    return frame._replace(text=text + place.suffix)


def _folded(frames: list[_Frame]) -> Iterator[str]:
    """Folds consecutive harness frames, keeping the innermost one, which made the call."""
    start_up = _start_up(frames)
    for in_harness, run in groupby(frames[:start_up], lambda frame: frame.module in _HARNESS):
        texts = [frame.text for frame in run]
        yield from [texts[0], _fold(len(texts) - 1)] if in_harness and len(texts) > 2 else texts
    if start_up is not None:
        yield _fold(len(frames) - start_up)


def _start_up(frames: list[_Frame]) -> Optional[int]:
    """The index of the first start-up frame. Those frames only lead from main() to the case."""
    leading_in = (*_HARNESS, _C_LIBRARY)
    # A scenario that was started as a program ends with its own entry point.
    inner = frames[:-1] if frames[-1].text.startswith("_start ") else frames
    others = [index for index, frame in enumerate(inner) if frame.module not in leading_in]
    if not others or len(frames) - others[-1] <= 2:
        return None
    return others[-1] + 1


def _fold(count: int) -> str:
    return f"[{count} frames of the harness]"
