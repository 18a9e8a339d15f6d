"""Knows where each handle, key, address and port of the recorded run came from.

A reproducer holds none of those values. It has the expression that gives each on its own run.
"""

from dataclasses import dataclass
from typing import NamedTuple, Optional

from ..tracing.data import Data, Run
from .c_file import as_string
from .program import CannotReproduce, Program, Role, Statement, Variable

_PAGE = 4096
_MOST_REAL_MEMORY = 256 << 20
_PROCESS_MEMORY = range(2**40, 2**48)
_PARTS_OF_A_KEY = 8  # The low byte is the consumer's, and the rest an index.


class Site(NamedTuple):
    """The port of the recorded run."""

    port: int
    lid: int
    gid: str
    addresses: frozenset[str]
    gids: frozenset[str]
    is_roce: bool = True


@dataclass
class Fact:
    kind: str
    value: object
    expression: str
    owner: Optional[Variable] = None
    saved: str = ""
    """A variable that keeps the value when its owner is gone."""

    is_live: bool = True
    process: int = 0


@dataclass
class _Block:
    start: int
    length: int
    variable: Variable
    statement: Statement
    process: int

    def distance(self, address: int) -> int:
        return max(self.start - address, address - self.start - self.length, 0)

    def resize(self, length: int) -> None:
        self.length, offset = length, self.start % _PAGE
        function = "large_buffer" if length > _MOST_REAL_MEMORY else "buffer"
        made = f"{function}({number(length + offset)})" + (f" + {offset}" if offset else "")
        self.statement.lines[:] = [f"{self.variable.declared} = {made};"]


def number(value: int) -> str:
    if value == 2**64 - 1:
        return "UINT64_MAX"
    return hex(value) if value > 0xFFFFF else str(value)


def in_hex(value: int) -> str:
    return hex(value) if value > 9 else str(value)


def plus(pointer: str, offset: int) -> str:
    return f"{pointer} {'-' if offset < 0 else '+'} {number(abs(offset))}" if offset else pointer


def writing(pointer: str, run: Run) -> str:
    if run.kind == "unknown":
        raise CannotReproduce("the case uses more irregular data than a trace records")
    if run.kind == "hex":
        return f"memcpy({pointer}, {as_string(run.expanded())}, {run.length});"
    if run.kind == "ramp":
        return f"fill({pointer}, {run.length}, {run.content});"
    return f"memset({pointer}, {run.content}, {run.length});"


def holding(pointer: str, run: Run) -> str:
    if run.kind == "unknown":
        raise CannotReproduce("the case uses more irregular data than a trace records")
    if run.kind == "hex":
        return f"!memcmp({pointer}, {as_string(run.expanded())}, {run.length})"
    function = "counts_up" if run.kind == "ramp" else "all_are"
    return f"{function}({pointer}, {run.length}, {run.content})"


class Scope:
    def __init__(self, program: Program, site: Site) -> None:
        self.program = program
        self.site = site
        self.prefers_stale_keys = False
        self.process = 0
        """That of the event at hand. Handles and addresses mean something only within one."""

        self._facts: list[Fact] = []
        self._blocks: list[_Block] = []
        self._iovas: list[range] = []

    def learn(self, kind: str, value: object, expression: str, owner: Optional[Variable]) -> Fact:
        self._facts.append(Fact(kind, value, expression, owner, process=self.process))
        return self._facts[-1]

    def find(self, kind: str, value: object) -> Optional[Fact]:
        is_local = kind == "fd" or kind.startswith(("ibv_", "rdma_"))
        facts = (
            each
            for each in reversed(self._facts)
            if each.is_live and (each.process == self.process or not is_local)
        )
        return next((each for each in facts if each.kind == kind and each.value == value), None)

    def has_known(self, kind: str, value: object) -> bool:
        return any(
            (each.kind, each.value, each.process) == (kind, value, self.process)
            for each in self._facts
        )

    def forget(self, owner: Optional[Variable], kind: str = "") -> None:
        for each in self._facts:
            if owner and each.owner is owner and kind in ("", each.kind):
                each.is_live = False

    def learn_number(self, kind: str, value: int, expression: str, owner: Variable) -> None:
        """For a key or a QP number, which a case may use after its owner is gone."""
        self.forget(owner, kind)
        saved = self.program.define(f"old_{kind}", "uint32_t", expression)
        self.learn(kind, value, expression, owner).saved = str(saved)

    def numbered(self, kinds: tuple[str, ...], value: int) -> Optional[str]:
        """The first of `kinds` is preferred: many devices give a region one key for both uses."""
        facts = [each for each in self._facts if each.kind in kinds and each.value == value]
        stale = self.prefers_stale_keys and kinds[0] == "rkey"
        facts.sort(key=lambda each: (each.is_live != stale, each.kind == kinds[0]))
        return None if not facts else facts[-1].expression if facts[-1].is_live else facts[-1].saved

    def key(self, kind: str, value: int) -> str:
        kinds = (kind, "lkey" if kind == "rkey" else "rkey")
        if value == 0:
            return "0"
        if known := self.numbered(kinds, value):
            return known
        earlier = value >> _PARTS_OF_A_KEY << _PARTS_OF_A_KEY | (value - 1) & 0xFF
        if kind == "rkey" and (known := self.numbered(("rkey",), earlier)):
            next_key = self.program.define("key", "uint32_t", f"ibv_inc_rkey({known})")
            self.learn("rkey", value, str(next_key), next_key)
            return str(next_key)
        for each in reversed(sorted(self._facts, key=lambda each: each.kind == kind)):  # noqa: C413
            flipped = value ^ each.value if isinstance(each.value, int) else 0
            if each.kind in kinds and (flipped & (flipped - 1) == 0 or flipped <= 0xFF):
                return f"({each.expression if each.is_live else each.saved} ^ {in_hex(flipped)})"
        return in_hex(value)  # The case made it up.

    def new_block(self, start: int, length: int) -> None:
        variable = self.program.variable("buf", "char *")
        statement = self.program.add(Role.PURE)
        self._blocks.append(_Block(start, length, variable, statement, self.process))
        self._blocks[-1].resize(length)

    def cover(self, start: int, length: int) -> None:
        """Makes sure that the program has memory for this range."""
        block = self._nearest(start, is_local=True)
        if block is None or block.distance(start):
            self.new_block(start, length)
        elif block.distance(start + length):
            block.resize(start + length - block.start)

    def is_aliased(self, address: int) -> bool:
        block = self._nearest(address, is_local=True)
        return block is not None and block.length > _MOST_REAL_MEMORY

    def covers(self, address: int) -> bool:
        block = self._nearest(address, is_local=True)
        return block is not None and not block.distance(address)

    def _nearest(self, address: int, is_local: bool) -> Optional[_Block]:
        blocks = [
            each for each in self._blocks[::-1] if each.process == self.process or not is_local
        ]
        blocks.sort(key=lambda it: (it.distance(address), it.process == self.process))
        return blocks[0] if blocks else None

    def store(self, address: int, data: Data, is_fresh: bool) -> None:
        for offset, run in data.placed():
            if not is_fresh or (run.kind, run.content) != ("same", 0):
                self.program.add(Role.FILLS, writing(self.pointer(address + offset) or "", run))

    def learn_iova(self, start: int, length: int) -> None:
        self._iovas.append(range(start - _PAGE, start + length + _PAGE))

    def pointer(self, address: int, is_local: bool = True) -> Optional[str]:
        """For an address in a buffer, or just beside one."""
        block = self._nearest(address, is_local)
        if block is None or block.distance(address) > _PAGE:
            return None
        return plus(str(block.variable), address - block.start)

    def address(self, address: int, is_pointer: bool, is_local: bool) -> str:
        is_iova = any(address in each for each in self._iovas)
        if is_local and not is_iova and address in _PROCESS_MEMORY and not self.pointer(address):
            self.new_block(address, _PAGE)
        if pointer := self.pointer(address, is_local):
            return pointer if is_pointer else f"(uintptr_t){pointer}"
        if is_pointer:
            return f"(void *){address:#x}" if address else "NULL"
        return in_hex(address)

    def ip_address(self, host: str, port: int) -> str:
        if port and (known := self.find("sockaddr", (host, port))):
            return known.expression
        if not (known := self.find("sockaddr", (host, 0))):
            family = "AF_INET6" if ":" in host else "AF_INET"
            is_own = host in self.site.addresses
            made = f"own_address({family})" if is_own else f'ip_address("{host}")'
            variable = self.program.define(
                "here" if is_own else "address", "struct sockaddr *", made
            )
            variable.is_common = True
            known = self.learn("sockaddr", (host, 0), str(variable), variable)
        if not port:
            return known.expression
        holder = self.find("ip_port", port)
        if holder:
            return f"with_port({known.expression}, PORT_OF({holder.expression}))"
        # A variable, so that it ties those who use this port to each other.
        if not (fixed := self.find("fixed_port", port)):
            variable = self.program.define("ip_port", "in_port_t", f"htons({port})")
            fixed = self.learn("fixed_port", port, str(variable), variable)
        its_port = fixed.expression
        return f"with_port({known.expression}, {its_port})"

    def learn_ip_address(self, host: str, port: int, expression: str, owner: Variable) -> None:
        if port and not self.find("sockaddr", (host, port)):
            self.learn("sockaddr", (host, port), expression, owner)
        if port and not self.find("ip_port", port):
            self.learn("ip_port", port, expression, owner)
