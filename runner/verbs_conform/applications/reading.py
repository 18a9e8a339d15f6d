"""Reads an application's file, and finds in the catalogue the cases that it names."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from verbs_conform_reports.capabilities import ROWS
from verbs_conform_reports.case_ids import parameters_of, requirement_of
from verbs_conform_reports.codec import FormatError, require_format
from verbs_conform_reports.model import TRANSPORTS, Application, Dependency, Kind
from verbs_conform_reports.text import clipped

from ..catalogue.selection import matching
from ..catalogue.suite import Entry, current_ids
from ..support.errors import UsageError, did_you_mean
from ..support.toml import Source
from ..support.toml_keys import Mistake, format_in, table_with

DATA = Path(__file__).with_name("data")
FORMAT = 1
LARGEST_FILE = 1 << 20
MOST_PATTERNS = 1000
MOST_CASES = 50000  # Every id is stored in the results.

Table = dict[str, Any]
_HEAD = (
    "format",
    "title",
    "version",
    "checked_with",
    "note",
    "builds_on",
    "without",
    "needs",
    "relies",
)
_KINDS_OF_NEED = ("transport", "feature", "limit")
_COMMON = ("seen", "otherwise", "setting", "only_on")


def shipped_names() -> list[str]:
    return sorted(path.stem for path in DATA.glob("*.toml"))


class Reader:
    def __init__(self, catalogue: list[Entry]) -> None:
        self._ids = current_ids(catalogue)
        self._of_requirement: dict[str, list[str]] = defaultdict(list)
        for name, current in self._ids.items():
            self._of_requirement[requirement_of(name)].append(current)
        self._read: dict[Path, Application] = {}

    def read(self, path: Path) -> Application:
        if path not in self._read:
            source = Source.read(path, "description of an application", LARGEST_FILE)
            document = source.parse()
            try:
                require_format(format_in(document), FORMAT)
                self._read[path] = self._application(path, table_with(_HEAD, document))
            except FormatError as error:
                key = error.key if isinstance(error, Mistake) else None
                raise UsageError(f"{source.place(key) if key else path}: {error}") from None
        return self._read[path]

    def _application(self, path: Path, head: Table) -> Application:
        own = path.parent != DATA
        without = self._labels(head) if own else _words(head, "without")
        parts = [part for name in _words(head, "builds_on") for part in self._inherited(name)]
        parts += _each(head, "needs", _need)
        patterns = sum(_each(head, "relies", lambda value: len(_patterns(value))))
        if patterns > MOST_PATTERNS:
            raise Mistake(f"a file may name at most {MOST_PATTERNS} ids and patterns")
        parts += _each(head, "relies", lambda value: self._behaviour(value, without, own))
        if sum(len(part.cases) for part in parts) > MOST_CASES:
            raise Mistake(f"its patterns match more than {MOST_CASES} cases in all")
        if not any(not part.transports and not part.capability for part in parts):
            raise Mistake("it names no case to judge by: add [[relies]] or builds_on")
        title, version = _text(head, "title"), _text(head, "version")
        checked_with, note = _text(head, "checked_with", False), _text(head, "note", False)
        return Application(path.stem, title, version, checked_with, note, parts)

    def _inherited(self, name: str) -> list[Dependency]:
        base = self.read(DATA / f"{_one_of(name, shipped_names(), 'builds_on')}.toml")
        origin = f"{base.title} {base.version}"
        return [replace(part, seen=f"{origin}, {part.seen}") for part in base.dependencies]

    def _behaviour(self, value: object, without: list[str], own: bool) -> Dependency:
        """A shipped file may name cases that this build lacks. They leave its verdict open."""
        table = _relies(value)
        left_out = {*without, *(self._labels(table) if own else _words(table, "without"))}
        behaviour = _dependency(table, _text(table, "on"))
        for pattern in _patterns(value):
            if not own and pattern not in self._of_requirement:  # Or it is one case's id.
                behaviour.cases.append(pattern)
                continue
            kept = [name for name in self._cases(pattern) if left_out.isdisjoint(_labels_of(name))]
            if not kept:
                raise Mistake(f"`without` leaves no case of {clipped(pattern)!r}")
            behaviour.cases += kept
        behaviour.cases = list(dict.fromkeys(behaviour.cases))
        return behaviour

    def _cases(self, pattern: str) -> list[str]:
        try:
            return self._of_requirement.get(pattern) or sorted(matching(pattern, self._ids))
        except UsageError as error:
            raise Mistake(str(error)) from None

    def _labels(self, table: Table) -> list[str]:
        if not (words := _words(table, "without")):
            return []
        known = {label for name in self._ids for label in _labels_of(name)}
        for word in words:
            if word not in known:
                hint = did_you_mean(word, known)
                raise Mistake(f"without: no case has the parameter {clipped(word)!r}.{hint}")
        return words


def _labels_of(case_id: str) -> list[str]:
    return parameters_of(case_id)[1:-1].split(",")


def _each(head: Table, key: str, read: Callable[[object], Any]) -> list[Any]:
    tables = head.get(key, [])
    if not isinstance(tables, list):
        raise Mistake(f"write [[{key}]], with two pairs of brackets", key)
    found = []
    for number, table in enumerate(tables, start=1):
        try:
            found.append(read(table))
        except Mistake as mistake:
            raise Mistake(f"[[{key}]] number {number}: {mistake}") from None
    return found


def _relies(value: object) -> Table:
    return table_with(("on", "cases", "without", *_COMMON), value)


def _patterns(value: object) -> list[str]:
    if patterns := _words(_relies(value), "cases"):
        return patterns
    raise Mistake("cases is missing or empty")


def _need(value: object) -> Dependency:
    table = table_with((*_KINDS_OF_NEED, "at_least", "to", *_COMMON), value)
    if sum(key in table for key in _KINDS_OF_NEED) != 1:
        raise Mistake("give exactly one of transport, feature and limit")
    if ("limit" in table) != ("at_least" in table):
        raise Mistake("limit and at_least go together")
    need = _dependency(table, f"to {_text(table, 'to')}")
    if "transport" in table:
        need.transports = _transports(table, "transport")
        if not need.transports:
            raise Mistake("transport is empty")
        return need
    key = "limit" if "limit" in table else "feature"
    names = [name for name, row in ROWS.items() if (row.kind is Kind.LIMIT) == (key == "limit")]
    need.capability = _one_of(_text(table, key), names, key)
    need.at_least = table.get("at_least", 0)
    if key == "limit" and (type(need.at_least) is not int or need.at_least < 1):
        raise Mistake(f"at_least must be a whole number from 1, not {need.at_least!r:.60}")
    return need


def _dependency(table: Table, text: str) -> Dependency:
    otherwise, setting = _text(table, "otherwise", False), _text(table, "setting", False)
    return Dependency(text, _text(table, "seen"), otherwise, setting, _transports(table, "only_on"))


def _transports(table: Table, key: str) -> list[str]:
    return [_one_of(word, TRANSPORTS, key) for word in _words(table, key)]


def _one_of(word: str, known: Sequence[str], key: str) -> str:
    if word.lower() not in known:
        hint = did_you_mean(word, known) or f" The choices are: {', '.join(known)}."
        raise Mistake(f"{key} cannot be {clipped(word)!r}.{hint}", key)
    return word.lower()


def _text(table: Table, key: str, required: bool = True) -> str:
    value = table.get(key, "")
    if not isinstance(value, str):
        raise Mistake(f"{key} must be text in quotes, not {value!r:.60}", key)
    if required and not value.strip():
        raise Mistake(f"{key} is missing or empty")
    return " ".join(value.split())


def _words(table: Table, key: str) -> list[str]:
    """One string may stand for a list of one."""
    value = table.get(key, [])
    words = [value] if isinstance(value, str) else value
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise Mistake(f"{key} must be a list of texts in quotes, not {value!r:.60}", key)
    return [word.strip() for word in words]
