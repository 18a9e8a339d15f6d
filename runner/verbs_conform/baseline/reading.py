"""Checks a parsed baseline, and names the line of whatever is wrong with it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

from verbs_conform_reports.codec import FormatError, require_format
from verbs_conform_reports.model import ROLES, TEARDOWN_ID, Finding, Outcome

from ..errors import UsageError, did_you_mean
from ..gate import Expectation, Symptom
from .model import FORMAT, LIMIT_KEYS, Baseline, Section
from .source import Source

_TRANSPORTS = ("infiniband", "roce", "iwarp", "other")
_OUTCOMES = {outcome.value: outcome for outcome in Outcome if outcome is not Outcome.NOTRUN}
_PLAIN_ENTRIES = {word: Expectation((outcome,)) for word, outcome in _OUTCOMES.items()}


class _Mistake(Exception):
    def __init__(self, message: str, key: Optional[str] = None) -> None:
        super().__init__(message)
        self.key = key


def read_baseline(path: Path, ids: Mapping[str, str]) -> Baseline:
    """`ids` maps every id that the file may use to the current one."""
    return interpret(Source.read(path), ids)


def interpret(source: Source, ids: Mapping[str, str], keep_unknown_ids: bool = False) -> Baseline:
    document = source.parse()
    with _located(source, "format"):
        require_format({plain_key(k): v for k, v in document.items()}.get("format"), FORMAT)
        top = _table(document, ("format", "require_reasons", "findings", "section"))
        baseline = Baseline(source, _typed(top, "require_reasons", bool, False))
        findings = _typed(top, "findings", dict, {})
        sections = _typed(top, "section", list, [])
    for name, table in findings.items():
        with _located(source, name, about=f"finding {name}: "):
            baseline.findings[name] = _finding(table)
    for index, table in enumerate(sections):
        with _located(source, "section", index):
            section, entries = _section(index, table)
        for written, entry in entries.items():
            try:
                name = (
                    written if keep_unknown_ids and written not in ids else _case_id(written, ids)
                )
                if name in section.entries:
                    raise _Mistake(f"it is the same case as {section.written_ids[name]}")
                section.entries[name] = _entry(entry, baseline.findings)
                section.written_ids[name] = written
            except _Mistake as mistake:
                raise UsageError(f"{source.place(written, index)}: {written}: {mistake}") from None
        baseline.sections.append(section)
    return baseline


def plain_key(key: str) -> str:
    """The format's own keys are read in any letter case, with - or _."""
    return key.strip().lower().replace("-", "_")


@contextlib.contextmanager
def _located(
    source: Source, key: str, section: Optional[int] = None, about: str = ""
) -> Iterator[None]:
    try:
        yield
    except (_Mistake, FormatError) as mistake:
        if isinstance(mistake, _Mistake) and mistake.key and not about:
            key = mistake.key
        raise UsageError(f"{source.place(key, section)}: {about}{mistake}") from None


def _table(value: object, keys: Sequence[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _Mistake(f"expected a table with {', '.join(keys)}; found {value!r:.60}")
    table = {}
    for key, member in value.items():
        if plain_key(key) not in keys:
            hint = did_you_mean(key, keys) or f" The keys here are: {', '.join(keys)}."
            raise _Mistake(f"unknown key {key!r}.{hint}", key)
        if plain_key(key) in table:
            raise _Mistake(f"{key} is given twice", key)
        table[plain_key(key)] = member
    return table


def _typed(table: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
    value = table.get(key, default)
    if value is None:
        raise _Mistake(f"{key} is missing")
    if type(value) is not kind:
        names = {str: "a string in quotes", bool: "true or false", dict: "a table", list: "a list"}
        wanted = "written [[section]]" if key == "section" else names[kind]
        raise _Mistake(f"{key} must be {wanted}, not {value!r:.60}", key)
    return value


def _words(table: dict[str, Any], key: str, numbers_too: bool = False) -> list[str]:
    """A value that may be one string or a list of them."""
    value = table.get(key, [])
    values = value if isinstance(value, list) else [value]
    for each in values:
        # An unquoted 6.10 would be the number 6.1.
        if not (type(each) is str or (numbers_too and type(each) is int)):
            raise _Mistake(f"{key} must be a string in quotes, not {each!r:.60}", key)
    return [str(each).strip() for each in values if str(each).strip()]


def _finding(value: object) -> Finding:
    table = _table(value, ("title", "reason"))
    title, reason = (_typed(table, key, str).strip() for key in ("title", "reason"))
    if not (title and reason):
        raise _Mistake("it needs a title and a reason")
    return Finding(title, reason)


def _section(index: int, value: object) -> tuple[Section, dict[str, Any]]:
    table = _table(value, ("provider", "transport", *LIMIT_KEYS, "cases"))
    provider, transport = (_typed(table, k, str).strip().lower() for k in ("provider", "transport"))
    if transport not in _TRANSPORTS:
        raise _Mistake(f"transport must be one of {', '.join(_TRANSPORTS)}", "transport")
    section = Section(index, provider, transport)
    for key in LIMIT_KEYS:
        if key in table:
            section.limits[key] = _words(table, key, numbers_too=True)
            if not section.limits[key]:
                raise _Mistake(f"{key} is empty; leave it out to match any", key)
    for key in {"role", "peer_provider"} & set(section.limits):
        section.limits[key] = [word.lower() for word in section.limits[key]]
    if not set(section.limits.get("role", [])) <= set(ROLES):
        raise _Mistake(f"role must be {' or '.join(ROLES)}, or a list of both", "role")
    try:
        if "part_id" in section.limits:
            section.limits["part_id"] = [str(int(part, 0)) for part in section.limits["part_id"]]
    except ValueError:
        raise _Mistake("part_id must be a number, such as 4123 or 0x101b", "part_id") from None
    return section, _typed(table, "cases", dict, {})


def _case_id(written: str, ids: Mapping[str, str]) -> str:
    if written in ids:
        return ids[written]
    if written == TEARDOWN_ID:
        return written
    raise _Mistake(
        f"no case has this id.{did_you_mean(written, ids)} If the case is gone, delete the entry."
    )


def _entry(value: object, findings: Mapping[str, Finding]) -> Expectation:
    if isinstance(value, str) and value in _PLAIN_ENTRIES:
        return _PLAIN_ENTRIES[value]
    table = _table(
        {"outcome": value} if isinstance(value, (str, list)) else value,
        ("outcome", "finding", "reason", "checks", "observed"),
    )
    words = [word.lower() for word in _words(table, "outcome")]
    if not words:
        raise _Mistake("outcome is missing")
    for word in words:
        if word not in _OUTCOMES:
            raise _Mistake(f"{word!r} is not one of the outcomes {', '.join(_OUTCOMES)}")
    named = _words(table, "finding")
    for name in named:
        if name not in findings:
            raise _Mistake(f"there is no [findings.{name}].{did_you_mean(name, findings)}")
    observed = _typed(table, "observed", dict, {})
    return Expectation(
        tuple(dict.fromkeys(_OUTCOMES[word] for word in words)),
        frozenset(map(_symptom, _typed(table, "checks", list, []))),
        tuple(named),
        _typed(table, "reason", str, "").strip(),
        {name: _value(observed, name) for name in observed},
    )


def _symptom(value: object) -> Symptom:
    table = _table(value, ("check", "seen"))
    return _typed(table, "check", str), _value(table, "seen")


def _value(table: dict[str, Any], key: str) -> str:
    return str(table[key] if type(table.get(key)) is int else _typed(table, key, str))
