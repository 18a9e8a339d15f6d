"""Reads results.json, and writes the reports into a folder."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Union

from .case_pool import CasePool
from .codec import FormatError, dataclass_decoder, decode, encode, list_decoder, require_format
from .ends import with_named_ends
from .json_stream import JsonStream
from .model import FORMAT, Results, Run
from .slow_steps import announced_if_slow

RESULTS_FILE = "results.json"
REPORT_FILES = (RESULTS_FILE, "junit.xml", "report.html", "summary.md", "results.ktap")
JUNIT_PARTS = "junit.part*.xml"
# The limit for results.json or a journal. All cases on 200 ports come to about half of this.
LARGEST_FILE = 2 << 30


def require_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise FormatError(f"it is larger than the limit of {LARGEST_FILE >> 20} MiB")


def read_results(path: Path) -> Results:
    require_size(path.stat().st_size)
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        with path.open(encoding=encoding) as text:
            return _read(JsonStream(text))
    except FormatError:
        raise
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is not JSON: {error}") from None


def _read(stream: JsonStream) -> Results:
    stored: dict[str, Any] = {}
    runs = []
    if stream.next_is("{"):
        for name in stream.names():
            if name == "runs" and stream.next_is("["):
                runs = _runs(stream)
            else:
                stored[name] = stream.value()
            if name == "format":  # The runs of a later format might not decode.
                require_format(stored[name], FORMAT)
    else:
        stream.value()
    stream.skip("")
    require_format(stored.get("format"), FORMAT)
    return replace(decode(Results, stored), runs=runs)


def _runs(stream: JsonStream) -> list[Run]:
    decode_run = dataclass_decoder(Run, cases=list_decoder(CasePool().decoded))
    try:
        return [decode_run(each) for each in stream.elements()]
    except FormatError as error:
        raise error.within("runs") from None


def _encoded(results: Results) -> Iterator[bytes]:
    """results.json, a run at a time."""
    for number, (name, value) in enumerate(vars(results).items()):
        yield f'{"," if number else "{"}"{name}":'.encode()
        if name == "runs" and value:
            for index, run in enumerate(value):
                yield f"{',' if index else '['}{encode(run)}".encode()
            yield b"]"
        else:
            yield encode(value).encode()
    yield b"}\n"


def write_reports(results: Results, folder: Path) -> None:
    from . import junit, ktap, markdown, page  # Some are slow to import, and readers need none.

    named = with_named_ends(results)
    with announced_if_slow("Writing junit.xml"):
        for number, document in enumerate(junit.documents(named), start=1):
            name = JUNIT_PARTS.replace("*", str(number)) if number > 1 else "junit.xml"
            replace_file(folder / name, document)
    contents: dict[str, Callable[[], Union[bytes, Iterable[bytes]]]] = {
        "report.html": lambda: page.render(results),
        "summary.md": lambda: markdown.render(named),
        "results.ktap": lambda: ktap.parts(named),
        # Last, so that a full disk leaves no "complete" results.json beside missing reports.
        RESULTS_FILE: lambda: _encoded(results),
    }
    for name, content in contents.items():
        with announced_if_slow(f"Writing {name}"):
            replace_file(folder / name, content())


def replace_file(path: Path, content: Union[bytes, Iterable[bytes]]) -> None:
    """Leaves the old content or the new, never a part."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
