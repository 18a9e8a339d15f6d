"""Writes the end of a reproducer: its check, what it prints, and its exit code."""

import re
from typing import Optional

from ..tracing.events import Awaited, Call, Value, Wait
from .c_file import as_string
from .operands import Operands
from .program import MAIN, CannotReproduce, Role, Variable
from .scope import Scope, holding
from .scripted_peer import ScriptedPeer
from .witness import Subject, Witness

EXCUSE = 'return puts("the device refuses this, as it may"), 0;'
_SECONDS_TO_HANG = 5
_Shown = list[tuple[str, str]]
"""Pieces of printf's format, each with its argument."""

_COMPLETION = ("%s", 'arrived ? ibv_wc_status_str(wc.status) : "no completion"')
_EVENT = ("%s", 'raised == NO_EVENT ? "no event" : ibv_event_type_str(raised)')
_CM_EVENT = ("%s", 'arrived ? rdma_event_str(event.event) : "no event"')
_READERS = {
    "ibv_wc_read_opcode": "opcode",
    "ibv_wc_read_byte_len": "byte_len",
    "ibv_wc_read_wc_flags": "wc_flags",
}


class Verdicts:
    def __init__(
        self, witness: Witness, scope: Scope, operands: Operands, script: ScriptedPeer
    ) -> None:
        self._witness = witness
        self._scope = scope
        self._program = scope.program
        self._operands = operands
        self._script = script
        self._echoes: dict[str, str] = {}
        self._result = ""
        self._has_counted = False

    def opening(self) -> list[str]:
        return ["watch_kernel_log();"] if self._witness.subject is Subject.KERNEL_LOG else []

    def before(self) -> None:
        witness = self._witness
        if witness.subject is Subject.CRASH:
            alarm = [f"alarm({_SECONDS_TO_HANG});"] * bool(witness.conditions)
            self._add(f"puts({_text(f'expected: {witness.expected}')});", "catch_crash();", *alarm)

    def after(self) -> None:
        witness = self._witness
        if witness.subject is Subject.CRASH:
            self._add('puts("seen:     it returned");', self._exit("0"))
        elif witness.subject is Subject.DESCRIPTORS:
            self._add("int more = open_descriptors() - descriptors;")
            self._judge("more <= 0", [("%d more", "more")])
        elif witness.memory:
            address, run = witness.memory
            pointer = self._scope.pointer(address)
            if not pointer or self._scope.is_aliased(address):
                raise CannotReproduce("the bytes that are wrong lie in no buffer of the trace")
            self._add(f"unsigned char *seen = (unsigned char *){pointer};")
            shown = [("%02x ", f"seen[{i}]") for i in range(min(run.length, 4))]
            self._judge(
                holding("seen", run),
                [*shown, ("... (%s)", 'right ? "all right" : "not all right"')],
            )

    def count_descriptors(self) -> None:
        if self._witness.subject is Subject.DESCRIPTORS and not self._has_counted:
            self._add("int descriptors = open_descriptors();")
            self._has_counted = True

    def finish(self, in_main: bool) -> None:
        if self._witness.subject is Subject.KERNEL_LOG:
            self._add("usleep(300000);", "const char *report = kernel_report();")
            self._judge("!report", [("%s", 'report ? report : "none"')])
        elif not in_main:
            self._add("sleep(10); /* The thread ends the program. */", "return 2;")

    def note_places(self, call: Call) -> None:
        """Keeps C for the earlier values that the judged one has to repeat."""
        for term in self._witness.terms:
            if (echo := term.echo) and echo.call is call:
                is_stored = echo.is_output and not echo.path.startswith("result")
                place = self._operands.place_of(call, echo.path, None) if is_stored else None
                self._echoes[term.path] = place or self._operands.scalar(echo.value)

    def on_the_call(self, call: Call, expression: str, variable: Optional[Variable]) -> None:
        witness, result = self._witness, call.result
        assert result
        self._result = str(variable) if variable else "result"
        declared = (
            variable.declared
            if variable
            else f"{'long' if result.kind == 'count' else 'int'} result"
        )
        if witness.subject is Subject.COMPLETION:
            self.on_the_wait(None, f"WAIT_FOR({expression}, 2000)")
        elif witness.subject is Subject.RESULT:
            self._add("errno = 0;", f"{declared} = {expression};", call=call.name)
            self._judge_result(call)
        elif call.failed:
            self._add(f"{declared} = {expression};", call=call.name)
            self._judge(f"!({self._failed(result)}) || {self.terms()}", self._outputs(call))
        elif witness.excuses_refusal and variable and result.type:
            self._add(f"{declared} = {expression};", f"if (!{variable}) {EXCUSE}", call=call.name)
            self._judge(self.terms(), self._outputs(call))
        else:
            is_checked = result.kind in ("error", "status")
            is_kept = variable or any(term.path == "result" for term in witness.terms)
            checked = f"NEED({expression})" if result.type else expression
            line = (
                f"NEED(!{expression});"
                if is_checked
                else f"{declared} = {checked};"
                if is_kept
                else f"{expression};"
            )
            self._add(line, call=call.name)
            self._judge(self.terms(), self._outputs(call))

    def within_the_wait(self, expression: str) -> str:
        if self._witness.subject is not Subject.RESULT:
            return expression
        self._result = "result"
        self._add("long result;")
        return f"(result = {expression})"

    def on_the_wait(self, wait: Optional[Wait], test: str) -> None:
        witness, subject = self._witness, self._witness.subject
        either = _either(witness.conditions)
        if not test:
            raise CannotReproduce("the check judges a wait that the trace does not explain")
        if subject is Subject.ASYNC_EVENT or (wait and wait.what == Awaited.ASYNC_EVENT):
            self._add(f"int raised = {test};")
            self._judge(either.replace("arrived", "(raised != NO_EVENT)"), [_EVENT])
        elif subject is Subject.PACKET:
            assert wait
            matches = [self._script.matching(wait, each) for each in witness.packets]
            self._judge(_either(matches), [("%s", "packet_text()")])
        elif subject is Subject.RESULT:
            assert witness.call
            self._add(f"{test};")
            self._judge_result(witness.call)
        elif subject is Subject.OUTPUT:
            assert witness.call
            is_timed_out = wait is not None and not wait.in_time
            self._add(f"{test};" if is_timed_out else f"NEED({test});")
            self._judge(self.terms(), self._outputs(witness.call))
        else:
            self._add(f"int arrived = {test};")
            shown = {Subject.COMPLETION: _COMPLETION, Subject.CM_EVENT: _CM_EVENT}
            fields = re.findall(r"wc\.(opcode|byte_len|wr_id)", either)
            more = [
                (f", {name} %lu", f"arrived ? (unsigned long)wc.{name} : 0")
                for name in dict.fromkeys(fields)
                if name != "opcode"
            ]
            self._judge(
                either, [shown.get(subject, ("%s", 'arrived ? "it ended" : "it ran out"')), *more]
            )

    def terms(self) -> str:
        call = self._witness.call
        assert call
        texts = []
        for term in self._witness.terms:
            text = term.condition.replace("{it}", self._place(call, term.path))
            if found := re.search(r"\{request (\d+)\}", text):
                requests = self._operands.variables["wr"]
                is_list = len(call["wr"].items) > 1
                text = text.replace(found[0], f"&{requests}" + f"[{found[1]}]" * is_list)
            texts.append(text.replace("{echo}", self._echoes.get(term.path, "")))
        return " && ".join(texts)

    def _place(self, call: Call, path: str) -> str:
        what = self._witness.event.what if isinstance(self._witness.event, Wait) else ""
        if what == Awaited.CM_EVENT:
            return path
        if what == Awaited.OWN_BATCH:
            name = _READERS.get(call.name) or path.rpartition(".")[2]
            if name == "result":
                raise CannotReproduce(
                    f"the check judges {call.name}, which a reproducer does not call"
                )
            return f"wc.{name}"
        return self._operands.place_of(call, path, self._result)

    def _outputs(self, call: Call) -> _Shown:
        shown: _Shown = []
        for term in self._witness.terms:
            name, place = term.path.rpartition(".")[2], self._place(call, term.path)
            if ".sa_family" in term.condition:
                name, place = f"{name}.sa_family", f"{place}.sa_family"
            is_hex = name == "bad_wr" or name.endswith(("flags", "context"))
            shown.append(
                (f"{', ' * bool(shown)}{name} {'%#lx' if is_hex else '%ld'}", f"(long){place}")
            )
            if term.echo:
                shown.append(
                    (" for %#lx" if is_hex else " for %ld", f"(long){self._echoes[term.path]}")
                )
        return shown

    def _failed(self, result: Value) -> str:
        if result.type:
            return f"!{self._result}"
        return f"{self._result} {'< 0' if result.kind in ('count', 'fd') else '!= 0'}"

    def _judge_result(self, call: Call) -> None:
        result, it = call.result, self._result
        assert result
        failed = self._failed(result)
        worked = (
            f"{it} != NULL"
            if result.type
            else failed.replace("< 0", ">= 0").replace("!= 0", "== 0")
        )
        cause = f"({it} == -1 ? errno : abs({it}))" if result.kind == "error" else "errno"
        condition = _either(self._witness.conditions)
        for word, text in (("!{failed}", worked), ("{failed}", failed), ("{error}", cause)):
            condition = condition.replace(word, text)
        number = f"({it} ? 0 : -1)" if result.type else it
        seen = (
            ("%s", f'{it} ? "success" : "NULL"')
            if result.type
            else (f"%{'ld' if it == 'result' and self._is_long(result) else 'd'}", it)
        )
        self._judge(
            condition.replace("{result}", number),
            [(f"{call.name} gave {seen[0]}", seen[1]), (", errno %d", "errno")],
        )

    def _is_long(self, result: Value) -> bool:
        return result.kind == "count" or isinstance(self._witness.event, Wait)

    def _judge(self, condition: str, shown: _Shown) -> None:
        expected = _text(f"expected: {self._witness.expected}".replace("%", "%%"))[:-1]
        seen = "".join(piece for piece, _ in shown)
        self._add(
            f"int right = {condition};",
            f'printf({expected}\\n"',
            f'       "seen:     {seen}\\n", {", ".join(argument for _, argument in shown)});',
            self._exit("!right"),
        )

    def _exit(self, code: str) -> str:
        return f"return {code};" if self._program.thread == MAIN else f"exit({code});"

    def _add(self, *lines: str, call: str = "") -> None:
        self._program.add(Role.JUDGES, *lines, call=call)


def _either(conditions: list[str]) -> str:
    several = len(conditions) > 1
    return " || ".join(f"({each})" if several and "&&" in each else each for each in conditions)


def _text(words: str) -> str:
    return as_string(words.encode())
