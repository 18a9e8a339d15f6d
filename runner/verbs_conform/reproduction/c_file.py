"""Writes a reproducer as one C file, for `reproduce` and for `explore`."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from verbs_conform_reports.text import one_line

from ..support.errors import UsageError

_WIDTH = 100
_NOT_CODE = re.compile(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/', re.DOTALL)
_NAME = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")


class _Part(NamedTuple):
    provides: frozenset[str]
    text: str


class Runtime:
    """The helpers that a reproducer can have. c_runtime/program.h describes their form."""

    def __init__(self, suite_folder: Path, *names: str) -> None:
        self._parts = []
        for name in ("program", *names):
            path = suite_folder / "c_runtime" / f"{name}.h"
            if not path.is_file():
                raise UsageError(f"the suite lacks {path}: build or install it again")
            for part in path.read_text().split("\n//: ")[1:]:
                provides, _, text = part.partition("\n")
                self._parts.append(_Part(frozenset(provides.split()), text + "\n"))

    def part(self, name: str) -> str:
        """The text that provides the name, or an empty one."""
        return next((each.text for each in self._parts if name in each.provides), "")

    def for_code(self, code: str) -> str:
        needed, texts = names_in(code), []
        for part in reversed(self._parts):
            if not needed.isdisjoint(part.provides):
                needed |= names_in(part.text)
                texts.append(part.text)
        return "".join(reversed(texts))


def names_in(code: str) -> set[str]:
    """The identifiers of some C, without members, comments and strings."""
    return set(_NAME.findall(_NOT_CODE.sub(" ", code)))


def program_text(
    runtime: Runtime, statements: Iterable[str], before_main: Iterable[str] = ()
) -> str:
    """`statements` are those of main(). Each is one line, with its indentation within main()."""
    main = ["", "int main(int argc, char **argv) {", *(f"  {each}" for each in statements), "}"]
    code = "".join(
        f"{line.rstrip()}\n" for each in (*before_main, *main) for line in _wrapped(each)
    )
    return f"#define _GNU_SOURCE\n{runtime.for_code(code)}{code}"


def libraries_of(source: str) -> list[str]:
    return [
        "-libverbs",
        *["-lrdmacm"] * ("#include <rdma/" in source),
        *["-pthread"] * ("#include <pthread.h>" in source),
    ]


def with_heading(source: str, stem: str, paragraphs: Sequence[str], usage: str, end: str) -> str:
    """The heading says what the program shows, and how to build and run it."""
    lines = [line for each in paragraphs for line in [*textwrap.wrap(one_line(each), 96), ""]]
    lines += [f"  cc -o {stem} {stem}.c {' '.join(libraries_of(source))}", f"  ./{stem} {usage}"]
    lines += ["", *textwrap.wrap(end, 96)]
    comment = "".join(f" * {as_comment(line)}".rstrip() + "\n" for line in lines)
    return f"/*\n{comment} */\n{source}"


def as_comment(text: str) -> str:
    """Text from a device must not end the comment, begin one, or form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text).rstrip("\\")


def as_string(data: bytes) -> str:
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?@$' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def _wrapped(line: str) -> Iterator[str]:
    """Breaks a long statement after commas and operators, but never within a string."""
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    while len(line) > _WIDTH:
        code = _NOT_CODE.sub(lambda found: "x" * len(found[0]), line)
        cuts = [found.end() for found in re.finditer(r"(,|\||&&|\?) ", code)]
        cut = max((each for each in cuts if each <= _WIDTH + 1), default=min(cuts, default=0))
        if cut == 0:
            break
        yield line[:cut]
        line = indent + line[cut:]
    yield line
