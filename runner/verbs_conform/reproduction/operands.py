"""Writes the arguments of a call as C, and learns from its results."""

import ipaddress
import re
from collections.abc import Iterator
from typing import Optional

from ..tracing.events import Call, Value
from ..tracing.printing import short_name
from .c_file import as_string
from .loops import in_terms_of_i
from .program import CannotReproduce, Role, Variable
from .scope import Scope, in_hex, number, plus, writing

# The limits of ibv_device_attr that an argument may have been computed from.
_LIMITS = {
    "max_qp_wr": "max_send_wr max_recv_wr",
    "max_sge": "max_send_sge max_recv_sge num_sge",
    "max_srq_wr": "max_wr",
    "max_srq_sge": "max_sge",
    "max_cqe": "cqe",
    "max_qp_rd_atom": "max_dest_rd_atomic max_rd_atomic responder_resources",
    "max_qp_init_rd_atom": "max_rd_atomic max_dest_rd_atomic initiator_depth",
}
# Below these, a number is more likely the case's own. Above, it is a limit whatever its name.
_SMALLEST_LIMIT, _SURELY_A_LIMIT = 6, 1000
_NAMES = {"ibv_sge": "sge", "ibv_send_wr": "wr", "ibv_recv_wr": "recv_wr", "ibv_data_buf": "data"}
_WHOLE = ("ibv_sge", "ibv_data_buf", "iovec", "pollfd")
_HOP_LIMIT = 64


class Operands:
    """For one call at a time. It adds the statements that must come before the call."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._program = scope.program
        self._constants: dict[tuple[str, str], Variable] = {}
        self.variables: dict[str, Variable] = {}
        """Those of the latest call's pointer arguments, by the argument's name."""

        self.follows_grants = False
        """Whether a size that equals an earlier grant is taken for that grant."""

    def arguments(self, call: Call) -> str:
        self.variables = {}
        return ", ".join(
            self._argument(call, each) for each in call.arguments if each.kind != "size"
        )

    def _argument(self, call: Call, value: Value) -> str:
        if not value.target or value.value == 0:
            if value.name.endswith("length") and (earlier := self.variables.get("value")):
                return (
                    f"sizeof {earlier}"
                    if earlier.suffix and not value.value % 4
                    else str(value.value)
                )
            return self.scalar(value)
        if value.kind == "ibv_wc" and value.mark == ">" and call["num_entries"].value == 1:
            return "&wc"
        if value.mark == ">" or value.kind.startswith("bad_"):
            return self._output(call, value)
        if value.kind in ("sockaddr", "bytes", "gid"):
            return self._pointer(value)
        if value.name == "value" and len(value.items) == 1:
            return f"&(int){{{value.items[0].value}}}"
        variable = self.variables[value.name] = self._input(value)
        return _address_of(variable)

    def _output(self, call: Call, value: Value) -> str:
        room = next((call[n].value for n in ("num_entries", "max_entries") if call[n].value), 0)
        if value.kind == "bytes":
            room = max(call["length"].value, 1)
        elif value.name == "value":
            room = max(1, sum(each.value for each in call["length"].items) // 4)
        stem = short_name(value.kind) if value.target.endswith("*") else value.name
        stem = {"event": "raw_event", "wc": "wcs", "cq": "woken", "opaque": value.name}.get(
            stem, stem
        )
        c_type = f"{'static ' * (room > 1024)}{value.target}"
        variable = self._program.variable(stem, c_type, f"[{room}]" if room else "")
        if value.kind.startswith("bad_"):
            variable = self._constant(value.kind, value.target, "NULL")
            variable.is_common = True
        else:
            start = " = NULL" if value.target.endswith("*") else " = {0}"
            self._program.add(Role.PURE, f"{variable.declared}{start};")
        self.variables[value.name] = variable
        cast = "(struct sockaddr *)" if value.kind == "sockaddr" else ""
        return f"{cast}{'' if room else '&'}{variable}"

    def _input(self, value: Value) -> Variable:
        items = value.items
        if value.is_cut:
            raise CannotReproduce(f"a list in {value.name} is longer than a trace records")
        known = self._scope.find("option", tuple(each.value for each in items))
        if value.name == "value" and len(items) > 2 and known and known.owner:
            return known.owner
        stem = _NAMES.get(value.kind, value.name.rpartition(".")[2])
        if value.kind == "ibv_qp_attr" and items and items[0]["qp_state"].value:
            stem = "to_" + items[0]["qp_state"].symbol.rpartition("_")[2].lower()
        texts = [self._initializer(each) for each in items] or ["0"]
        is_linked = value.kind.endswith("_wr")
        if len(texts) == 1 and (value.name != "value" or not value.is_list):
            if value.mark == "=":
                return self._program.define(stem, value.target, texts[0])
            return self._constant(stem, value.target, texts[0])
        general = in_terms_of_i(texts) if len(texts) > 2 and items[0].members else None
        length = self._length_of_list(value) if is_linked else str(len(texts))
        if general is None and not length.isdigit() and len(texts) > _SMALLEST_LIMIT:
            raise CannotReproduce("the case fills a queue in a way that suits only this device")
        length = length if general else str(len(texts))
        variable = self._program.variable(stem, value.target, f"[{length}]")
        if general is not None:
            declaration = f"{variable.declared};"
            if not length.isdigit():
                length = str(self._program.define("count", "int", length))
                variable.c_type, variable.suffix = f"{value.target} *", ""
                declaration = f"{variable.declared} = calloc({length}, sizeof *{variable});"
            link = f", .next = i + 1 < {length} ? &{variable}[i + 1] : NULL" * is_linked
            loop = f"for (int i = 0; i < {length}; i++)"
            each = f"  {variable}[i] = ({value.target}){general[:-1]}{link}}};"
            self._program.add(Role.PURE, declaration, loop, each)
        elif is_linked:
            links = [f", .next = &{variable}[{i}]" for i in range(1, len(texts))]
            lines = [f"    {text[:-1]}{link}}}," for text, link in zip(texts, [*links, ""])]
            self._program.add(
                Role.PURE, f"{variable.declared} = {{", *lines[:-1], lines[-1][:-1] + "};"
            )
        else:
            self._program.add(Role.PURE, f"{variable.declared} = {{{', '.join(texts)}}};")
        return variable

    def _length_of_list(self, requests: Value) -> str:
        """The judged post may fill a queue to the depth that this device granted."""
        names = ("max_send_wr",) if requests.kind == "ibv_send_wr" else ("max_wr", "max_recv_wr")
        count = len(requests.items)
        for beyond in (0, 1) if self.follows_grants else ():
            for name in names:
                if granted := self._scope.find(f"granted {name}", count - beyond):
                    return plus(granted.expression, beyond)
        return str(count)

    def _constant(self, stem: str, c_type: str, text: str) -> Variable:
        """Calls that get equal structs share one, unless it holds a key that may have changed."""
        key = (c_type, f"{self._program.thread} {text}")
        if key not in self._constants or re.search(r"->rkey|->qp\b", text):
            self._constants[key] = self._program.define(stem, c_type, text)
            self._constants[key].is_common = "$" not in text
        return self._constants[key]

    def _initializer(self, value: Value) -> str:
        if not value.members or value.type:
            return self.scalar(value)
        if value.kind == "ibv_ah_attr":
            return self._path(value)
        if value.kind in _WHOLE:
            return f"{{{', '.join(self._member(each) for each in value.members)}}}"
        members = list(self._designated(value.members))
        return f"{{{', '.join(members)}}}" if members else "{0}"

    def _designated(self, members: list[Value]) -> Iterator[str]:
        shown = [each for each in members if _says_something(each)]
        group: list[str] = []
        for each, following in zip(shown, [*shown[1:], Value()]):
            parent, _, name = each.name.rpartition(".")
            if parent and (group or following.name.rpartition(".")[0] == parent):
                group.append(f".{name} = {self._member(each)}")
                if following.name.rpartition(".")[0] != parent:
                    yield f".{parent} = {{{', '.join(group)}}}"
                    group = []
            else:
                yield f".{each.name} = {self._member(each)}"

    def _member(self, value: Value) -> str:
        if not value.target or value.value == 0:
            return self._initializer(value)
        if value.kind in ("sockaddr", "bytes"):
            return self._pointer(value)
        variable = self._input(value)
        return _address_of(variable)

    def _pointer(self, value: Value) -> str:
        if value.data is not None:
            data = self._program.variable("data", "char *")
            if len(value.data) <= 32:
                writable = value.name == "iov_base"
                text = as_string(bytes(value.data))
                return f"(char[]){{{text}}}" if writable else text
            lines = [f"{data.declared} = buffer({len(value.data)});"]
            runs = (each for each in value.data.placed() if each[1].content != 0)
            self._program.add(
                Role.PURE, *lines, *(writing(plus(str(data), at), it) for at, it in runs)
            )
            return str(data)
        if not value.items:
            raise CannotReproduce(f"the case passes a {value.name} that cannot be read")
        it = value.items[0]
        if value.kind == "gid":
            return f"&{self._constant('gid', 'union ibv_gid', self.scalar(it))}"
        if it.symbol == "AF_IB":
            raise CannotReproduce("the case uses addresses of the family AF_IB")
        if not it.text:
            family = f"{{.ss_family = {it.symbol or it.value}}}"
            return f"(struct sockaddr *)&{self._constant('address', value.target, family)}"
        return self._scope.ip_address(it.text, it.port)

    def _path(self, path: Value) -> str:
        site, gid = self._scope.site, path["grh.dgid"].text
        script = self._scope.find("script", gid.removeprefix("::ffff:"))
        usual = {"port_num": site.port, "dlid": site.lid}
        if not site.lid:
            usual.update({"is_global": 1, "grh.hop_limit": _HOP_LIMIT})
        is_own = gid == site.gid and (gid.startswith("::ffff:") or not (site.is_roce or site.lid))
        if path["is_global"].value and not (is_own or script):
            if gid in site.gids:
                raise CannotReproduce(
                    "the case uses a path by another GID than the port's IPv4 one"
                )
            return f"{{{', '.join(self._designated(path.members))}}}"  # The case made it up.
        start = script.expression if script else "path_to_self()"
        changes = [
            each
            for each in path.members
            if each.name not in ("grh.dgid", "grh.sgid_index")
            and each.value != usual.get(each.name, 0)
        ]
        if not changes:
            return start
        variable = self._program.variable("path", "struct ibv_ah_attr")
        lines = [f"{variable}.{each.name} = {self.scalar(each)};" for each in changes]
        self._program.add(Role.PURE, f"{variable.declared} = {start};", *lines)
        return str(variable)

    def scalar(self, value: Value) -> str:
        scope, kind, it = self._scope, value.kind, value.value
        if it and (value.type or kind.endswith("_list")):
            return self.handle(kind, it)
        if it and kind in ("run_specific", "function"):
            raise CannotReproduce(f"the trace does not record what {value.name} holds")
        if kind == "gid":
            raw = ipaddress.IPv6Address(value.text).packed
            return f"{{{{{', '.join(map(in_hex, raw))}}}}}"
        if kind in ("lkey", "rkey"):
            return scope.key(kind, it)
        if kind in ("qpn", "srqn"):
            return scope.numbered((kind,), it) or in_hex(it)
        if kind in ("address", "pointer"):
            is_pointer = value.is_pointer or kind == "pointer"
            return scope.address(it, is_pointer, is_local=is_pointer or value.name == "addr")
        if kind == "fd" and it >= 0:
            return self.descriptor(it)
        if kind == "string" and it:
            is_own = value.text in scope.site.addresses
            return (
                f"as_text({scope.ip_address(value.text, 0)})"
                if is_own
                else as_string(value.text.encode())
            )
        if kind == "port" and it == scope.site.port:
            return "port_number"
        if kind == "timeout":
            return "2000" if it > 2000 else str(it)
        if value.target or value.type or value.is_pointer or kind == "opaque":
            return "(void *)0x1234" if it else "NULL"
        return value.symbol or (in_hex(it) if kind == "hex" else self._amount(value))

    def handle(self, kind: str, address: int) -> str:
        if known := self._scope.find(kind, address):
            return known.expression
        if address >> 48:
            return f"(void *){address:#x}"  # garbage, in a member that is to be ignored
        raise CannotReproduce(f"the case uses an {kind} that no traced call gave it")

    def descriptor(self, fd: int) -> str:
        if not (known := self._scope.find("fd", fd)):
            if self._scope.has_known("fd", fd):
                raise CannotReproduce("the case uses a descriptor in ways that the trace lacks")
            file = self._program.define("file", "int", 'memfd_create("file", 0)')
            known = self._scope.learn("fd", fd, str(file), file)
        return known.expression

    def _amount(self, value: Value) -> str:
        name, it = value.name.rpartition(".")[2], value.value
        for beyond in (0, 1) if it >= _SMALLEST_LIMIT else ():
            for limit, names in _LIMITS.items():
                is_meant = name in names.split() or (
                    it > _SURELY_A_LIMIT and name.startswith("max_")
                )
                if is_meant and (known := self._scope.find(limit, it - beyond)):
                    return plus(known.expression, beyond)
        granted = self._scope.find(f"granted {name}", it) if self.follows_grants else None
        return granted.expression if granted else number(it)

    def place_of(self, call: Call, path: str, result: Optional[str]) -> str:
        """C for the output that the tracer calls `path`. `result` is C for the call's result."""
        name, index, rest = re.fullmatch(r"(\w+)(\[\d+\])?(.*)", path).groups()  # type: ignore[union-attr]
        value = call.result if name == "result" else call.output(name)
        assert value
        if name == "result":
            base = result or ""
        elif value.mark == "!":
            base = self.scalar(call[name])
        elif name in self.variables:
            base = f"{self.variables[name]}{index if self.variables[name].suffix and index else ''}"
        else:
            base = "wc"
        is_handle = value.type or value.target.endswith("*")
        place = base + (f"->{rest[1:]}" if is_handle and rest else rest)
        return re.sub(r"->(qp|id)\.", r"->\1->", place)

    def learn_from(self, call: Call, result: Optional[Variable]) -> None:
        scope = self._scope
        for each in call.arguments:
            known = scope.find(each.kind, each.value) if each.mark == "~" else None
            if known and not call.failed and known.expression == str(known.owner):
                scope.forget(known.owner)
        if call.failed or call.result is None:
            return
        if result:
            self.learn(call.result, str(result), result)
        for output in call.outputs:
            variable = self.variables.get(output.name)
            if output.mark == "!":
                known = scope.find(output.kind, output.value)
                if known and known.owner:
                    self._learn_members(output, known.expression, known.owner)
            elif variable and output.name == "value":
                scope.learn("option", tuple(each.value for each in output.items), "", variable)
            elif variable and len(output.items) == 1 and not variable.suffix:
                self._learn_output(call, output, variable)

    def _learn_output(self, call: Call, output: Value, variable: Variable) -> None:
        it, scope = output.items[0], self._scope
        if it.kind == "sockaddr":
            scope.learn_ip_address(it.text, it.port, f"(struct sockaddr *)&{variable}", variable)
        elif not it.members or it.type:
            is_new = it.kind != "ibv_cq" or not scope.find(it.kind, it.value)
            if is_new:
                self.learn(it, str(variable), variable)
        asked = next(iter(call[output.name].items), Value())
        for member in it.members if not it.type else []:
            name, place = member.name.rpartition(".")[2], f"{variable}.{member.name}"
            if it.kind == "ibv_device_attr" and name in _LIMITS:
                variable.is_common = True
                if not scope.find(name, member.value):
                    scope.learn(name, member.value, place, variable)
            elif name.startswith("max_") and member.value != asked[member.name].value:
                scope.learn(f"granted {name}", member.value, place, variable)

    def learn(self, value: Value, expression: str, owner: Variable) -> None:
        if value.kind == "srqn":
            self._scope.learn_number(value.kind, value.value, expression, owner)
        elif value.type or value.kind == "fd" or value.kind.endswith("_list"):
            self._scope.learn(value.kind, value.value, expression, owner)
            if value.kind == "ibv_cq_ex":
                self._scope.learn("ibv_cq", value.value, f"ibv_cq_ex_to_cq({expression})", owner)
            self._learn_members(value, expression, owner)

    def _learn_members(self, handle: Value, expression: str, owner: Variable) -> None:
        scope = self._scope
        for member in filter(_says_something, handle.members):
            place = f"{expression}->{member.name}"
            known = scope.find(member.kind, member.value)
            if member.kind in ("lkey", "rkey", "qpn"):
                if not known or known.expression != place:
                    scope.learn_number(member.kind, member.value, place, owner)
            elif member.kind == "sockaddr":
                end = "local" if "src" in member.name else "peer"
                place = f"rdma_get_{end}_addr({expression})"
                scope.learn_ip_address(member.text, member.port, place, owner)
            elif (
                member.kind == "fd"
                or (member.type and not known)
                or (member.type and member.name == "verbs" and known and known.owner is not owner)
            ):
                self.learn(member, place, owner)


def _says_something(member: Value) -> bool:
    """Zero is an opcode like any other, and on EFA it is the number of the first QP."""
    return not member.is_zero or member.name in ("opcode", "qp_num", "wr.ud.remote_qpn")


def _address_of(variable: Variable) -> str:
    is_array = variable.suffix or variable.c_type.endswith("_wr *")
    return str(variable) if is_array else f"&{variable}"
