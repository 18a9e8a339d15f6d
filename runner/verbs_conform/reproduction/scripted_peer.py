"""Writes what the script of a wire case sends and awaits as C, for c_runtime/wire.h."""

import re
from collections.abc import Iterator
from typing import Any, Optional

from ..tracing.data import Data
from ..tracing.events import Awaited, Event, Wait
from .c_file import Runtime, as_comment
from .program import CannotReproduce, Role, Variable
from .scope import Scope, holding, in_hex, plus, writing

_KEYS = ("ddp.stag", "rdmap.invalidate_stag", "read.source_stag", "rkey", "ieth.rkey")
_ADDRESSES = ("ddp.tagged_offset", "read.source_offset", "virtual_address")
_OUTSIDE_THE_TRANSPORT = ("eth.", "ip.", "udp.", "icrc", "with_udp_checksum")
_PSN_MASK = 0xFFFFFF
_RECEIVERS = {Awaited.MPA_FRAME: "next_frame", Awaited.FPDU: "next_fpdu"}


def _macro(name: str) -> str:
    return re.sub(r"\W+", "_", name).upper()


class ScriptedPeer:
    def __init__(self, scope: Scope, runtime: Runtime) -> None:
        self._scope = scope
        self._program = scope.program
        self._runtime = runtime
        self._script = self._program.variable("script", "")
        """Only ties the script's statements together."""

        self._listener: Optional[Variable] = None
        self._queued = 0

    def _add(self, *lines: str) -> None:
        self._program.add(Role.ACTS, *lines, ties=[self._script])

    def act(self, of: dict[str, Any]) -> None:
        action, scope = of["action"], self._scope
        if action == "link":
            if ":" in of["host"]:
                raise CannotReproduce("the case's script speaks RoCE over IPv6")
            scope.learn("script", of["host"], "path_to_script", self._script)
            for offset in range(8):
                scope.learn("qpn", of["qp_num"] + offset, plus("SCRIPT_QP", offset), self._script)
            self._add("open_script();")
        elif action in ("listen", "connect", "accept"):
            self._open_socket(action, of)
        else:
            socket = self._socket(of["fd"])
            if action == "send":
                if of["bytes"] > self._queued:
                    raise CannotReproduce(
                        "the case's script sends markers, or bytes that are no packet"
                    )
                length = "queued" if of["bytes"] == self._queued else of["bytes"]
                self._add(f"send_queued({socket}, {length});")
                self._queued -= of["bytes"]
            elif action == "shutdown":
                self._add(f"shutdown({socket}, SHUT_WR);")
            else:
                linger = "&(struct linger){1, 0}, sizeof(struct linger)"
                self._add(
                    f"setsockopt({socket}, SOL_SOCKET, SO_LINGER, {linger});", f"close({socket});"
                )

    def _open_socket(self, action: str, of: dict[str, Any]) -> None:
        scope = self._scope
        socket = self._program.variable("listener" if action == "listen" else "peer", "int")
        if action == "accept":
            self._add(f"{socket.declared} = accept({self._listener}, NULL, NULL);")
        elif action == "connect":
            to = scope.ip_address(of["host"], of["port"])
            self._add(
                f"{socket.declared} = tcp_socket({to}, {of['mss']});",
                f"NEED(!connect({socket}, {to}, size_of({to})));",
            )
        else:
            here, self._listener = scope.ip_address(of["host"], 0), socket
            name = self._program.variable("script_address", "struct sockaddr *")
            self._add(
                f"{name.declared} = with_port({here}, 0);",
                f"{socket.declared} = tcp_socket({name}, {of['mss']});",
                f"NEED(!bind({socket}, {name}, size_of({name})) && !listen({socket}, 1));",
                f"NEED(!getsockname({socket}, {name}, &(socklen_t){{size_of({name})}}));",
            )
            scope.learn_ip_address(of["host"], of["port"], str(name), name)
        scope.learn("fd", of["fd"], str(socket), socket)

    def _socket(self, fd: int) -> str:
        if known := self._scope.find("fd", fd):
            return known.expression
        raise CannotReproduce("the case's script opens a socket in a way of its own")

    def send(self, of: dict[str, Any]) -> None:
        data, given = Data(of["bytes"]), of["given"]
        settings, covered = [], set()
        for name, value in of["fields"].items():
            place = self._place_of(name)
            if place and isinstance(value, int) and _bits(bytes(data), *place) == value:
                covered |= set(range(place[0], sum(place)))
                settings += [f"{{{_macro(name)}, {self._value(name, value)}}}"] * bool(value)
        lines = [f"/* The script sends: {as_comment(of['kind'])} */"]
        lines.append(f"BUILD({', '.join(settings) or '{0, 8, 0}'});")
        for start, end in _gaps(covered, len(data)):
            runs = (each for each in data.placed(start, end) if any(each[1].expanded()))
            lines += [writing(plus("out", at), run) for at, run in runs]
        if of["layer"] == "roce":
            self._add(*lines, *_in_its_datagram(given, len(data)))
        elif of["layer"] == "mpa":
            self._add(*lines, f"queue_frame({len(data)});")
            self._queued += len(data)
        else:
            spoiled = ["stream[queued - 3] ^= 1; /* a wrong CRC */"] * given.get("mpa.wrong_crc", 0)
            self._add(*lines, f"queue_fpdu({len(data)});", *spoiled)
            self._queued += (len(data) + 5) // 4 * 4 + 4

    def _place_of(self, field: str) -> Optional[tuple[int, int]]:
        found = re.fullmatch(r"#define \w+ (\d+), (\d+)\s*", self._runtime.part(_macro(field)))
        return (int(found[1]), int(found[2])) if found else None

    def _value(self, name: str, value: int) -> str:
        if name in _KEYS or name == "read.sink_stag":
            return self._scope.key("rkey", value)
        if name in _ADDRESSES or name == "read.sink_offset":
            return self._scope.address(value, is_pointer=False, is_local=False)
        if name == "bth.dest_qp":
            return self._scope.numbered(("qpn",), value) or in_hex(value)
        return in_hex(value) if value > 4096 or name == "terminate.cause" else str(value)

    def receiving(self, wait: Wait) -> tuple[str, Variable]:
        """C that takes the packet which the wait took, and is 0 if none comes."""
        of, ms = wait.of, wait.milliseconds
        if wait.what in _RECEIVERS:
            return f"{_RECEIVERS[wait.what]}({self._socket(of['fd'])}, {ms});", self._script
        its_psn = (
            f"((field(BTH_PSN) - {in_hex((of['first_psn'] + of['psn']) & _PSN_MASK)}) & 0xffffff)"
        )
        queue, skipped = {
            "request": ("REQUEST", ""),
            "repeat": ("REQUEST", f"{its_psn} != 0"),
            "response": ("RESPONSE", "IS_ROCE_ACK"),
            "answer": ("RESPONSE", f"IS_ROCE_ACK && {its_psn} >= 0x800000"),
        }[of["filter"]]
        taking = f"next_roce({queue}, {ms})"
        return (
            f"while ({taking} && {skipped}) continue;" if skipped else f"{taking};"
        ), self._script

    def kind_is(self, wait: Event, kind: str) -> str:
        layer = "ROCE_" if "filter" in wait.of else "DDP_"
        names = (f"IS_{each}{_macro(kind)}" for each in (layer, ""))
        if kind == "":
            return "packet_length > 0"
        if name := next((each for each in names if self._runtime.part(each)), None):
            return name
        raise CannotReproduce(f"the reproducer's script cannot recognise {kind}")

    def matching(self, wait: Event, packet: dict[str, Any]) -> str:
        terms = [self.kind_is(wait, packet["kind"])]
        if packet["kind"] and wait.of.get("fields", {}).get("mpa.wrong_crc"):
            terms.append("(packet_length <= 0 || crc_is_right())")
        for name, value in packet["fields"].items():
            if name == "psn":
                terms.append(
                    f"field(BTH_PSN) == {in_hex((wait.of['first_psn'] + value) & _PSN_MASK)}"
                )
            elif name in ("payload", "mpa.private_data"):
                terms.append(f"packet_length == {plus('header_length', len(Data(value)))}")
                runs = Data(value).placed()
                terms += [holding(plus("packet + header_length", at), run) for at, run in runs]
            elif self._place_of(name):
                terms.append(f"field({_macro(name)}) == {self._value(name, value)}")
            else:
                raise CannotReproduce(f"the reproducer's script cannot read {name}")
        return " && ".join(terms)


def _in_its_datagram(given: dict[str, Any], length: int) -> list[str]:
    unusual = {k: v for k, v in given.items() if k.startswith(_OUTSIDE_THE_TRANSPORT)}
    sending = f"send_roce({length});"
    if not unusual:
        return [sending]
    if list(unusual) != ["ip.flags"]:
        raise CannotReproduce(f"the reproducer's script cannot choose {', '.join(unusual)}")
    return [
        f"ip_header[6] = {unusual['ip.flags']} << 5; /* the flags */",
        sending,
        "ip_header[6] = 0x40;",
    ]


def _bits(data: bytes, first: int, count: int) -> Optional[int]:
    end = (first + count + 7) // 8
    if end > len(data):
        return None
    return int.from_bytes(data[:end], "big") >> (8 * end - first - count) & ((1 << count) - 1)


def _gaps(covered_bits: set[int], length: int) -> Iterator[tuple[int, int]]:
    """The ranges of bytes that no field has a part in."""
    start = 0
    for byte in [*sorted({bit // 8 for bit in covered_bits}), length]:
        if byte > start:
            yield start, byte
        start = byte + 1
