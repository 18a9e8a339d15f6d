"""A reproducer before it is text: statements, and the variables that tie them together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Optional

# In a statement, $N$ is variable N, and @N@ is the place where it is declared.
_USE = re.compile(r"\$(\d+)\$")
_DECLARATION = re.compile(r"@(\d+)@")
VARIABLE = re.compile(r"[$@](\d+)[$@]")
MAIN = -1


class CannotReproduce(Exception):
    """Says why, as a clause that can follow "because"."""


@dataclass(eq=False)
class Variable:
    number: int
    stem: str
    c_type: str
    suffix: str = ""
    is_common: bool = False
    """Like a context, it is used by objects that have nothing else to do with each other."""

    def __str__(self) -> str:
        return f"${self.number}$"

    @property
    def declared(self) -> str:
        return f"@{self.number}@"


class Role(Enum):
    PURE = "only gives values to later statements"
    CREATES = "makes an object"
    DESTROYS = "destroys an object"
    FILLS = "writes data"
    ACTS = "may have any effect"
    JUDGES = "is part of the check"


@dataclass(eq=False)
class Statement:
    lines: list[str]
    role: Role = Role.ACTS
    thread: int = MAIN
    """MAIN, or the number of the variable that says that the thread has ended."""

    writes: frozenset[int] = frozenset()
    """The variables that it gives a value without declaring them."""

    ties: frozenset[int] = frozenset()
    """The variables that it concerns without naming them."""

    call: str = ""
    obstacle: str = ""
    """Why it cannot be written in C. That matters only if it is needed."""

    @cached_property
    def declares(self) -> frozenset[int]:
        return frozenset(int(n) for line in self.lines for n in _DECLARATION.findall(line))

    @cached_property
    def uses(self) -> frozenset[int]:
        return frozenset(int(n) for line in self.lines for n in _USE.findall(line))

    @property
    def gives(self) -> frozenset[int]:
        return self.declares | self.writes

    @cached_property
    def touches(self) -> frozenset[int]:
        return self.declares | self.uses | self.ties | {self.thread} - {MAIN}


@dataclass
class Program:
    variables: list[Variable] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    thread: int = MAIN
    """That of the statements which are being added."""

    def variable(self, stem: str, c_type: str, suffix: str = "", common: bool = False) -> Variable:
        self.variables.append(Variable(len(self.variables), stem, c_type, suffix, common))
        return self.variables[-1]

    def add(
        self,
        role: Role,
        *lines: str,
        writes: Iterable[Variable] = (),
        ties: Iterable[Optional[Variable]] = (),
        call: str = "",
    ) -> Statement:
        written = frozenset(each.number for each in writes)
        tied = frozenset(each.number for each in ties if each)
        self.statements.append(Statement(list(lines), role, self.thread, written, tied, call))
        return self.statements[-1]

    def define(self, stem: str, c_type: str, value: str, suffix: str = "") -> Variable:
        variable = self.variable(stem, c_type, suffix)
        self.add(Role.PURE, f"{variable.declared} = {value};")
        return variable


def as_c(
    variables: Sequence[Variable], statements: Sequence[Statement]
) -> tuple[list[str], list[str]]:
    """The lines of main(), and those before it: the threads, and the variables that they share."""
    threads: dict[int, set[int]] = {}
    for each in statements:
        for number in each.declares | each.uses:
            threads.setdefault(number, set()).add(each.thread)
    others = list(dict.fromkeys(each.thread for each in statements if each.thread != MAIN))
    shared = {n for n, its in threads.items() if len(its) > 1} | set(others)
    used = {number for each in statements for number in each.uses} | shared
    names = _names([variables[n] for n in sorted(used)])

    def declaration(number: int) -> str:
        it = variables[number]
        return f"{it.c_type}{'' if it.c_type.endswith('*') else ' '}{names[number]}{it.suffix}"

    def lines_of(thread: int) -> Iterator[str]:
        for line in (line for each in statements if each.thread == thread for line in each.lines):
            for number in map(int, _DECLARATION.findall(line)):
                mark, it = f"@{number}@", variables[number]
                if number not in used:
                    line = line.replace(f"{mark} = ", "")
                elif number not in shared:
                    line = line.replace(mark, declaration(number))
                elif line.strip() in (f"{mark};", f"{mark} = {{0}};"):
                    line = ""
                else:
                    line = line.replace(f"{mark} = {{", f"{mark} = ({it.c_type}){{")
                    line = line.replace(mark, names[number])
            if line:
                yield _USE.sub(lambda found: names[int(found[1])], line)

    before = (
        ["", *(f"static {declaration(number)};" for number in sorted(shared))] if shared else []
    )
    for thread in others:
        before += ["", f"static void *until_{names[thread]}(void *unused) {{"]
        before += [f"  {line}" for line in lines_of(thread)]
        before += [f"  {names[thread]} = 1;", "  return unused;", "}"]
    return list(lines_of(MAIN)), before


def _names(variables: Sequence[Variable]) -> dict[int, str]:
    """A stem is numbered only if several variables have it."""
    totals = Counter(each.stem for each in variables)
    counts: Counter[str] = Counter()
    names = {}
    for each in variables:
        counts[each.stem] += 1
        names[each.number] = each.stem + (str(counts[each.stem]) if totals[each.stem] > 1 else "")
    return names
