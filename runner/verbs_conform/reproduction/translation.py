"""Turns the events of a trace into the statements of a reproducer."""

from collections.abc import Sequence
from typing import Optional

from ..tracing.data import Data
from ..tracing.events import Awaited, Call, Event, Wait, calls_of
from ..tracing.printing import errno_name, is_idle, short_name
from .c_file import Runtime
from .operands import Operands
from .program import MAIN, CannotReproduce, Program, Role, Variable
from .scope import Scope, Site
from .scripted_peer import ScriptedPeer
from .verdicts import EXCUSE, Verdicts
from .witness import Subject, Witness, can_fail

_QUERIES = (
    *("ibv_query_", "_ibv_query_", "ibv_wc_read_", "ibv_qp_to_qp_ex"),
    *("ibv_get_device_", "ibv_get_pkey_index", "ibv_get_srq_num"),
    *("ibv_rate_to_", "mult_to_ibv_rate", "mbps_to_ibv_rate"),
    *("rdma_get_src_port", "rdma_get_dst_port", "rdma_get_devices", "rget"),
)
_LEFT_OUT = ("ibv_get_device_list", "ibv_free_device_list")
_POSTS = ("ibv_post_send", "ibv_bind_mw", "ibv_wr_complete")
_RECEIVES = ("ibv_post_recv", "ibv_post_srq_recv")
_LONGEST_REGION = 2**40
_PATIENCE_MS = 2000
_OWN_NAMES = {
    "_ibv_query_gid_ex": "ibv_query_gid_ex",
    "_ibv_query_gid_table": "ibv_query_gid_table",
}


def translated(events: Sequence[Event], witness: Witness, site: Site, runtime: Runtime) -> Program:
    """`events` end with the failed check, or with the last of the case."""
    return _Translation(events, witness, site, runtime).program


class _Translation:
    def __init__(
        self, events: Sequence[Event], witness: Witness, site: Site, runtime: Runtime
    ) -> None:
        self.program = Program()
        self._scope = Scope(self.program, site)
        self._operands = Operands(self._scope)
        self._script = ScriptedPeer(self._scope, runtime)
        self._witness = witness
        self._verdicts = Verdicts(witness, self._scope, self._operands, self._script)
        self._device: Optional[int] = None
        self._threads: dict[int, int] = {events[0].thread: MAIN}
        self._background: dict[int, Variable] = {}
        self._is_tearing_down = self._is_opened = False

        end = events.index(witness.event) + 1
        earlier = [each for each in events[: end - 1] if isinstance(each, Call)]
        judged = {each.value for each in witness.call.arguments} if witness.call else set()
        actions = [
            each
            for each in earlier
            if (self._role(each) is Role.ACTS and each.name not in _RECEIVES)
            or (
                each.result
                and each.result.type
                and each.result.value in judged
                and witness.subject is Subject.OUTPUT
            )
        ]
        posts = [events.index(each) for each in earlier if each.name in _POSTS][-1:]
        # What follows the last post is what the case is about, and may rightly differ by device.
        self._decisive = set(events[posts[0] :]) if posts else set()
        if witness.subject is Subject.COMPLETION:
            actions = [each for each in actions if each.name in _POSTS]
        self._excused = actions[-1] if actions and witness.excuses_refusal else None
        in_main = witness.event.thread == witness.event.process or any(
            each.type == "teardown" for each in events[:end]
        )
        others_go_on = not in_main or witness.subject is Subject.WAIT
        for index, event in enumerate(events):
            if index < end or (others_go_on and event.thread != witness.event.thread):
                self._translate(event, events[0].process)
        self.program.thread = MAIN
        self._verdicts.finish(in_main)

    def _translate(self, event: Event, process: int) -> None:
        if event.type == "kill" or (event.process != process and event.end == "near"):
            raise CannotReproduce("the case forks, or kills its far end")
        # Otherwise a far end in a process of its own only answers calls, and can be in this one.
        self._scope.process = event.process
        self._threads.setdefault(event.process, MAIN)
        if event.type == "started":
            if not self._is_tearing_down:
                self._threads[event.thread] = self._background[event.of["call"]].number
        elif event.thread not in self._threads and not self._is_tearing_down:
            raise CannotReproduce("the case races threads of its own")
        self.program.thread = self._threads.get(event.thread, MAIN)
        is_judged = event is self._witness.event
        if not self._is_opened and not (isinstance(event, Call) and event.name == "ibv_fork_init"):
            self._is_opened = True
            self.program.add(Role.ACTS, "open_device(argc, argv);", *self._verdicts.opening())
        if is_judged:
            self._verdicts.before()
        if isinstance(event, Call):
            self._call_or_obstacle(event)
        elif isinstance(event, Wait):
            self._wait(event, is_judged)
        elif not (event.type == "start" and self._is_tearing_down):
            self._note(event)
        if is_judged:
            self._verdicts.after()

    def _note(self, note: Event) -> None:
        of, scope = note.of, self._scope
        if note.type in ("buffer", "region", "store"):
            data = Data(of["bytes"])
            if note.type == "region" and scope.covers(of["address"]):
                return
            if note.type == "buffer":
                scope.new_block(of["address"], len(data))
            scope.cover(of["address"], len(data))
            scope.store(of["address"], data, is_fresh=note.type != "store")
            self._protect(of["address"], len(data), of.get("permissions", "rw-p"))
        elif note.type == "descriptors":
            self._verdicts.count_descriptors()
        elif note.type == "nonblocking":
            flags = "O_NONBLOCK" if of["on"] else "0"
            self.program.add(
                Role.ACTS, f"fcntl({self._operands.descriptor(of['fd'])}, F_SETFL, {flags});"
            )
        elif note.type == "start":
            done = self._background[of["call"]] = self.program.variable("done", "volatile int")
            self.program.add(Role.ACTS, f"{done.declared};", f"start_thread(until_{done});")
        elif note.type == "script":
            self._script.act(of)
        elif note.type == "packet":
            self._script.send(of)
        elif note.type == "teardown":
            self._is_tearing_down = True

    def _protect(self, address: int, length: int, permissions: str) -> None:
        if permissions.endswith("s"):
            protection = "PROT_READ" + " | PROT_WRITE" * ("w" in permissions)
            pointer = self._scope.pointer(address)
            self.program.add(Role.ACTS, f"share({pointer}, {length}, {protection});")
        elif "w" not in permissions:
            raise CannotReproduce("the case registers memory that it has made read-only")

    def _role(self, call: Call) -> Role:
        if call.name.startswith(_QUERIES):
            return Role.PURE
        if any(each.mark == "~" for each in call.arguments):
            return Role.ACTS if call.failed or call.name == "rclose" else Role.DESTROYS
        makes = (call.result and call.result.type) or call.name == "rdma_create_id"
        return Role.CREATES if makes else Role.ACTS

    def _expression(self, call: Call) -> str:
        scope, name = self._scope, _OWN_NAMES.get(call.name, call.name)
        self._operands.follows_grants = call is self._witness.call
        scope.prefers_stale_keys = call is self._excused
        if name == "ibv_open_device":
            return "ibv_open_device(context->device)"
        if name.startswith("ibv_reg_mr"):
            return self._registration(call)
        if name == "riomap":
            scope.cover(call["addr"].value, call["length"].value)
        if name in ("rconnect", "rbind") and (address := call["address"].items) and address[0].text:
            to = scope.ip_address(address[0].text, address[0].port)
            if call["length"].value == (16 if address[0].symbol == "AF_INET" else 28):
                return f"{name}({self._operands.scalar(call['socket'])}, {to}, size_of({to}))"
        self._prepare(call)
        arguments = self._operands.arguments(call)
        self._verdicts.note_places(call)
        if name == "ibv_modify_qp" and call["attr"].items and not self._scope.site.gid:
            is_first = (
                call["attr_mask"].symbol == "IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT"
            )
            arguments += " | PKEY_UNLESS_IWARP" * is_first
        return f"{name}({arguments})"

    def _registration(self, call: Call) -> str:
        start, length = call["addr"].value, call["length"].value
        is_refusal_expected = call is self._witness.call and self._witness.expects_refusal
        if start and length < _LONGEST_REGION:
            if is_refusal_expected and length and not self._scope.covers(start):
                raise CannotReproduce(
                    "the case registers memory that it has mapped in a special way"
                )
            self._scope.cover(start, length)
        arguments = call.arguments
        has_iova = call["iova"].kind != "" and call["iova"].value != start
        if has_iova and not self._scope.pointer(call["iova"].value):
            self._scope.learn_iova(call["iova"].value, length)
        texts = (
            self._operands.scalar(each) for each in arguments if has_iova or each.name != "iova"
        )
        return f"ibv_reg_mr{'_iova' * has_iova}({', '.join(texts)})"

    def _prepare(self, call: Call) -> None:
        """Adds the assignments that belong to the call."""
        if (extended := call["qpx"]).members:
            it = self._operands.scalar(extended)
            lines = (
                f"{it}->{n} = {self._operands.scalar(extended[n])};" for n in ("wr_id", "wr_flags")
            )
            self.program.add(Role.ACTS, " ".join(lines))
        offer = next(iter(call["conn_param"].items), None)
        qp = self._scope.find("qpn", offer["qp_num"].value) if offer else None
        if qp and not self._scope.site.gid and call is not self._witness.call:
            # So that a reproducer from iWARP runs on RoCE and InfiniBand too.
            identifier, own = (
                self._operands.scalar(call["id"]),
                qp.expression.removesuffix("->qp_num"),
            )
            self.program.add(Role.ACTS, f"if (!IS_IWARP) {identifier}->qp = {own};")

    def _call_or_obstacle(self, call: Call) -> None:
        try:
            self._call(call)
        except CannotReproduce as obstacle:
            if call is self._witness.call:
                raise
            facts = (self._scope.find(it.kind, it.value) for _, it in call.input_leaves())
            owners = [each.owner for each in facts if each]
            self.program.add(self._role(call), ties=owners).obstacle = str(obstacle)

    def _call(self, call: Call) -> None:
        result, is_judged = call.result, call is self._witness.call
        if call.name in _LEFT_OUT and not is_judged:
            return
        if call.name == "ibv_open_device" and self._device not in (None, call["device"].value):
            raise CannotReproduce("the case uses two devices")
        if call.name == "ibv_open_device" and self._device is None and result and not call.failed:
            self._device = call["device"].value
            context = self.program.variable("context", "", common=True)
            self._operands.learn(result, "context", context)
            self._scope.learn("ibv_device", self._device, "context->device", context)
            return
        is_known = result and self._scope.find(result.kind, result.value)
        if call.name == "ibv_qp_to_qp_ex" and is_known and not is_judged:
            return
        expression, role = self._expression(call), self._role(call)
        gives = result is not None and (
            result.type != "" or result.kind == "fd" or result.kind.endswith("_list")
        )
        variable = None
        if gives and result and (not call.failed or is_judged):
            c_type = (
                result.type or {"fd": "int"}.get(result.kind) or f"struct {result.kind[:-5]} **"
            )
            stem = "sock" if result.kind == "fd" else short_name(result.kind)
            is_common = result.kind in ("ibv_context", "ibv_pd") and not self._has_one(call)
            variable = self.program.variable(
                "other_context" if stem == "context" else stem, c_type, common=is_common
            )
        writes = [
            it
            for name, it in self._operands.variables.items()
            if call[name].mark in (">", "=") and not it.is_common
        ]
        if call.name.startswith("ibv_reg_mr") or call.name in (
            "rconnect",
            "rbind",
            "ibv_open_device",
        ):
            writes = []
        if is_judged and self._witness.subject is not Subject.CRASH:
            self._verdicts.on_the_call(call, expression, variable)
        else:
            role = Role.JUDGES if is_judged else role
            lines = self._lines(call, expression, variable)
            self.program.add(role, *lines, writes=writes, call=call.name)
        self._operands.learn_from(call, variable)

    def _has_one(self, call: Call) -> bool:
        """An end's first context and PD serve all its objects, unlike any further one."""
        key = (call.end, call.name)
        had = self._scope.find("first", key)
        self._scope.learn("first", key, "", None)
        return had is not None

    def _lines(self, call: Call, expression: str, variable: Optional[Variable]) -> list[str]:
        result = call.result
        if result is None or not can_fail(call) or is_idle(call):
            return [f"{variable.declared} = {expression};" if variable else f"{expression};"]
        if call.failed:
            cause = abs(result.value) if result.kind == "error" else call.errno
            return [f"{expression}; /* refused, with {errno_name(cause)} */"]
        if variable and result.type and call is self._excused:
            return [f"{variable.declared} = {expression};", f"if (!{variable}) {EXCUSE}"]
        if variable and result.type:
            return [f"{variable.declared} = NEED({expression});"]
        if variable:
            return [f"{variable.declared} = {expression};", f"NEED({variable} >= 0);"]
        if call is self._excused and result.kind != "count":
            return [f"if ({expression}) {EXCUSE}"]
        if call.name in ("ibv_poll_cq", "ibv_start_poll", "ibv_next_poll"):
            return [f"NEED(WAIT_FOR({self._awaited(call, expression)}, {_PATIENCE_MS}));"]
        return [f"NEED({expression} >= 0);" if result.kind == "count" else f"NEED(!{expression});"]

    def _awaited(self, call: Call, expression: str) -> Optional[str]:
        """C that makes the call, and is true once the call has something to report."""
        if call.name in ("ibv_poll_cq", "rpoll"):
            return expression
        if call.name in ("ibv_start_poll", "ibv_next_poll"):
            return f"{expression} != ENOENT"
        if call.result is None or call.result.kind in ("count", "fd") or is_idle(call):
            return f"{expression} >= 0 || errno != EAGAIN"
        return None

    def _wait(self, wait: Wait, is_judged: bool) -> None:
        ms = wait.milliseconds
        if wait.in_time and not is_judged and wait.what != Awaited.THREAD_END:
            wait.of["milliseconds"] = ms = max(ms, _PATIENCE_MS)
        if wait.what in Awaited.PACKETS:
            self._packet(wait, is_judged)
            return
        if wait.what == Awaited.THREAD_BLOCK or (wait.what == Awaited.CONDITION and not wait.calls):
            self.program.add(Role.ACTS, "usleep(200000);")
            return
        if wait.what == Awaited.ASYNC_EVENT:
            self._async_event(wait, is_judged)
            return
        test, more = self._test_of(wait, ms)
        if is_judged and self._witness.subject is not Subject.CRASH:
            self._verdicts.on_the_wait(wait, test)
        elif test and is_judged:
            self.program.add(Role.JUDGES, f"{test};")
        elif test and wait.in_time and ms > 200:
            self.program.add(Role.ACTS, f"NEED({test}{more});")
        elif test:
            self.program.add(
                Role.ACTS, f"{test}; /* {'in time' if wait.in_time else 'runs out'} */"
            )
        if not is_judged and wait in self._decisive and self._may_be_a_branch(wait):
            self.program.add(Role.ACTS, 'if (!wc.status) return puts("no error arises here"), 0;')
        self._learn_from_wait(wait)

    def _may_be_a_branch(self, wait: Wait) -> bool:
        """Whether the case may have gone on only because this completion was an error."""
        judged = self._witness
        queues = {each.arguments[0].value for each in calls_of(judged.event)[:1]}
        return (
            judged.subject is Subject.COMPLETION
            and "== IBV_WC_SUCCESS" in judged.conditions[0]
            and any(_statuses(wait))
            and wait.calls[0].arguments[0].value in queues
        )

    def _test_of(self, wait: Wait, ms: int) -> tuple[str, str]:
        """C that waits and says whether something came, and C that says if it is as recorded."""
        of, last = wait.of, wait.calls[-1] if wait.calls else None
        if wait.what == Awaited.DESCRIPTOR:
            return f"readable({self._operands.descriptor(of['fd'])}, {ms})", ""
        if wait.what == Awaited.THREAD_END:
            done = self._background.get(of["call"])
            return (f"WAIT_FOR({done}, {ms})" if done else ""), ""
        if wait.what == Awaited.CM_EVENT:
            channel = self._operands.handle("rdma_event_channel", of["channel"])
            came = next(iter(wait.calls[0].output("event").items), None) if wait.calls else None
            more = (
                f" && event.event == {came['event'].symbol}"
                if came and not came["status"].value
                else ""
            )
            return f"next_cm_event({channel}, {ms})", more
        assert last
        polls = [each for each in wait.calls if each.is_poll]
        more = (
            " && wc.status == IBV_WC_SUCCESS"
            if _statuses(wait) == [0] and wait not in self._decisive
            else ""
        )
        if wait.what == Awaited.OWN_BATCH:
            return (
                f"WAIT_FOR(poll_batch({self._operands.scalar(wait.calls[0]['cqx'])}), {ms})",
                more,
            )
        others = {each.name: each for each in wait.calls if each.name != last.name}
        before = "".join(f"{self._expression(each)}, " for each in others.values())
        expression = self._expression(last)
        if last is self._witness.call:
            expression = self._verdicts.within_the_wait(expression)
            if self._witness.subject is Subject.OUTPUT and not polls:
                return f"WAIT_FOR(({before}{expression}, {self._verdicts.terms()}), {ms})", ""
        awaited = self._awaited(last, expression)
        if awaited is None:
            self.program.add(Role.ACTS, "usleep(200000);")
            return "", ""
        if others and last.result and wait.in_time:
            awaited = f"{expression} == {last.result.value}"
        is_plain = last.name != "ibv_poll_cq" or last["num_entries"].value == 1
        return f"WAIT_FOR({f'({before}{awaited})' if others else awaited}, {ms})", more * (
            is_plain and last.name == "ibv_poll_cq"
        )

    def _learn_from_wait(self, wait: Wait) -> None:
        came = (
            wait.calls[0].output("event").items
            if wait.what == Awaited.CM_EVENT and wait.calls
            else []
        )
        if came and came[0]["event"].symbol == "RDMA_CM_EVENT_CONNECT_REQUEST":
            identifier = self.program.variable("id", "struct rdma_cm_id *")
            channel = self._scope.find("rdma_event_channel", wait.of["channel"])
            self.program.add(
                Role.PURE,
                f"{identifier.declared} = event.id;",
                ties=[channel.owner if channel else None],
            )
            self._operands.learn(came[0]["id"], str(identifier), identifier)

    def _async_event(self, wait: Wait, is_judged: bool) -> None:
        of, scope = wait.of, self._scope
        objects = (scope.find(kind, of.get("element")) for kind in ("ibv_qp", "ibv_cq", "ibv_srq"))
        if not (element := next(filter(None, objects), None)):
            raise CannotReproduce("the case waits for an event of a port or of the device")
        types = " | ".join(f"1 << {each}" for each in of["types"].split()) or "ANY_TYPE"
        context = self._operands.handle("ibv_context", of["context"])
        taking = f"next_event({context}, {element.expression}, {types}, {wait.milliseconds})"
        if is_judged:
            self._verdicts.on_the_wait(wait, taking)
        else:
            self.program.add(
                Role.ACTS, f"NEED({taking} != NO_EVENT);" if wait.in_time else f"{taking};"
            )

    def _packet(self, wait: Wait, is_judged: bool) -> None:
        taking, script = self._script.receiving(wait)
        came = wait.of.get("came", "nothing")
        self.program.add(
            Role.JUDGES if is_judged else Role.ACTS,
            taking + f" /* {came} */" * (not is_judged),
            ties=[script],
        )
        if is_judged:
            self._verdicts.on_the_wait(wait, "packet_length > 0")


def _statuses(wait: Wait) -> list[int]:
    """Those of the completions that the wait took."""
    polls = [each for each in wait.calls if each.is_poll and not is_idle(each)]
    return [it.value for each in polls for at, it in each.output_leaves() if at.endswith(".status")]
