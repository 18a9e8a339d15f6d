"""Builds traces by hand, in the form that the tracer and the harness write."""

import json
from collections import Counter

from verbs_conform.tracing.events import read_trace

PROCESS = 100


def number(name, value, kind="", **more):
    return {"name": name, "value": value, "kind": kind, **more}


def handle(name, kind, address, **members):
    kinds = {"qp_num": "qpn", "lkey": "lkey", "rkey": "rkey"}
    inside = [number(member, value, kinds.get(member, "")) for member, value in members.items()]
    return number(name, address, kind, type=f"struct {kind} *", members=inside)


def pointer(name, mark, kind, *members, **more):
    items = [{"kind": kind, "at": 0x7000, "members": list(members)}] if members else []
    return number(name, 0x7000, kind, mark=mark, target=f"struct {kind}", items=items, **more)


class Trace:
    def __init__(self):
        self.lines = []
        self._ordinals = Counter()
        self.context = handle("context", "ibv_context", 0x1000)
        self.call("ibv_open_device", [handle("device", "ibv_device", 0x500)], self.context)
        self.pd = handle("pd", "ibv_pd", 0x2000)
        self.call("ibv_alloc_pd", [self.context], self.pd)

    def note(self, kind, /, end="near", process=PROCESS, **of):
        record = {"trace": kind, "process": process, "thread": process, "end": end, "of": of}
        self.lines.append(json.dumps(record, separators=(",", ":")))

    def call(self, name, arguments, result=0, outputs=(), errno=0, **where):
        """A result of None is a call that never returns."""
        self._ordinals[name] += 1
        ordinal = self._ordinals[name]
        self.note("call", name=name, ordinal=ordinal, errno=0, arguments=arguments, **where)
        if result is not None:
            value = number("result", result, "error") if isinstance(result, int) else result
            self.note("return", result=value, arguments=list(outputs), errno=errno, **where)

    def cq(self, address):
        cq = handle("cq", "ibv_cq", address)
        self.call("ibv_create_cq", [self.context, number("cqe", 4)], cq)
        return cq

    def qp(self, address, cq, qp_num):
        attr = pointer("init_attr", "<", "ibv_qp_init_attr", {**cq, "name": "send_cq"})
        self.call("ibv_create_qp", [self.pd, attr], handle("qp", "ibv_qp", address, qp_num=qp_num))
        return handle("qp", "ibv_qp", address)

    def region(self, address, memory, key):
        self.note("buffer", address=memory, bytes=[["ramp", 64, 1]])
        arguments = [self.pd, number("addr", memory, "address", is_pointer=True)]
        mr = handle("mr", "ibv_mr", address, lkey=key, rkey=key)
        self.call("ibv_reg_mr", [*arguments, number("length", 64)], mr)
        return handle("mr", "ibv_mr", address)

    def read(self, qp, memory, key, result=0):
        members = [number("wr.rdma.remote_addr", memory, "address")]
        members.append(number("wr.rdma.rkey", key, "rkey"))
        self.call("ibv_post_send", [qp, pointer("wr", "<", "ibv_send_wr", *members)], result)

    def refuse(self, result, expected, condition):
        """As a matcher of a Status does, and then its check."""
        unmet = {"expected": expected, "condition": condition, "in_check": True}
        self.note("unmet", subject="result", result=result, errno=0, **unmet)
        self.fail("a check", expected, str(result))

    def fail(self, check, expected, seen, relation=""):
        self.note("check", check=check, expected=expected, seen=seen, relation=relation, number=1)

    @property
    def text(self):
        return "".join(f"{line}\n" for line in self.lines)

    @property
    def events(self):
        return read_trace(self.text)
