"""Checks a parsed baseline, and names the line of whatever is wrong with it."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Optional

from verbs_conform_reports.codec import FormatError, require_format
from verbs_conform_reports.model import ROLES, TEARDOWN_ID, TRANSPORTS, Finding, Outcome
from verbs_conform_reports.text import clipped

from ..findings import shipped
from ..findings.symptoms import Symptom
from ..support.errors import UsageError, did_you_mean
from ..support.toml import Source
from ..support.toml_keys import Mistake, format_in, table_with
from .gate import Expectation
from .model import DEBUG_FLAVOUR, FORMAT, LIMIT_KEYS, RECORDED_KEYS, VERSION_KEYS, Baseline, Section

_OUTCOMES = {outcome.value: outcome for outcome in Outcome if outcome is not Outcome.NOTRUN}
_PLAIN_ENTRIES = {word: Expectation((outcome,)) for word, outcome in _OUTCOMES.items()}
# A leading v and a trailing .* or .x are ignored.
_VERSION = re.compile(r"[vV]?([0-9](?:[\w.+~-]*?[\w+])??)(?:\.[*xX]?)*")


def read_baseline(path: Path, ids: Mapping[str, str]) -> Baseline:
    """`ids` maps every id that the file may use to the current one."""
    return interpret(Source.read(path), ids)


def interpret(source: Source, ids: Mapping[str, str], keep_unknown_ids: bool = False) -> Baseline:
    document = source.parse()
    with _located(source, "format"):
        require_format(format_in(document), FORMAT)
        switches = ("require_reasons", "shipped_findings")
        top = table_with(("format", *switches, "findings", "section"), document)
        baseline = Baseline(source, *(_typed(top, key, bool, False) for key in switches))
        findings = _typed(top, "findings", dict, {})
        sections = _typed(top, "section", list, [])
    for name, table in findings.items():
        with _located(source, name, about=f"finding {clipped(name)}: "):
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
                    raise Mistake(f"it is the same case as {section.written_ids[name]}")
                section.entries[name] = _entry(name, entry, baseline)
                section.written_ids[name] = written
            except Mistake as mistake:
                place = source.place(written, index)
                raise UsageError(f"{place}: {clipped(written)}: {mistake}") from None
        baseline.sections.append(section)
    _refuse_contradictions(baseline)
    return baseline


def _refuse_contradictions(baseline: Baseline) -> None:
    """Refuses conflicting entries in sections with equal limits, since neither would win."""
    holders: dict[object, dict[str, Section]] = {}
    for section in baseline.sections:
        first_with = holders.setdefault(section.scope(), {})
        for name, entry in section.entries.items():
            first = first_with.setdefault(name, section)
            if first is not section and first.entries[name] != entry:
                here, there = (
                    baseline.source.place(each.written_ids[name], each.index)
                    for each in (section, first)
                )
                raise UsageError(
                    f"{here}: {clipped(name)}: it contradicts {there}, whose section has the same "
                    "limits. Delete one of the entries, or narrow one of the sections."
                )


@contextlib.contextmanager
def _located(
    source: Source, key: str, section: Optional[int] = None, about: str = ""
) -> Iterator[None]:
    try:
        yield
    except FormatError as mistake:
        if isinstance(mistake, Mistake) and mistake.key and not about:
            key = mistake.key
        raise UsageError(f"{source.place(key, section)}: {about}{mistake}") from None


def _typed(table: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
    value = table.get(key, default)
    if value is None:
        raise Mistake(f"{key} is missing")
    if type(value) is not kind:
        names = {str: "a string in quotes", bool: "true or false", dict: "a table", list: "a list"}
        wanted = "written [[section]]" if key == "section" else names[kind]
        raise Mistake(f"{key} must be {wanted}, not {value!r:.60}", key)
    return value


def _words(table: dict[str, Any], key: str, numbers_too: bool = False) -> list[str]:
    """A value that may be one string or a list of them."""
    value = table.get(key, [])
    values = value if isinstance(value, list) else [value]
    for each in values:
        # An unquoted 6.10 would be the number 6.1.
        if not (type(each) is str or (numbers_too and type(each) is int)):
            raise Mistake(f"{key} must be a string in quotes, not {each!r:.60}", key)
    return [str(each).strip() for each in values if str(each).strip()]


def _finding(value: object) -> Finding:
    table = table_with(("title", "reason"), value)
    title, reason = (_typed(table, key, str).strip() for key in ("title", "reason"))
    if not (title and reason):
        raise Mistake("it needs a title and a reason")
    return Finding(title, reason)


def _section(index: int, value: object) -> tuple[Section, dict[str, Any]]:
    table = table_with(("provider", "transport", *LIMIT_KEYS, "recorded_with", "cases"), value)
    provider, transport = (_typed(table, k, str).strip().lower() for k in ("provider", "transport"))
    if transport not in TRANSPORTS:
        raise Mistake(f"transport must be one of {', '.join(TRANSPORTS)}", "transport")
    section = Section(index, provider, transport)
    section.limits = {key: _limit(table, key) for key in LIMIT_KEYS if key in table}
    recorded = table_with(RECORDED_KEYS, _typed(table, "recorded_with", dict, {}))
    section.recorded_with = {key: _limit(recorded, key)[0] for key in recorded}
    return section, _typed(table, "cases", dict, {})


def _limit(table: dict[str, Any], key: str) -> list[str]:
    """Refuses a value that no run could have, since its section would silently go unused."""
    parts = (part for word in _words(table, key, numbers_too=True) for part in word.split(","))
    values = [part.strip() for part in parts if part.strip()]
    if not values:
        raise Mistake(f"{key} is empty; leave it out to match any", key)
    if key in (*VERSION_KEYS, "peer_kernel"):
        return [_version(key, value) for value in values]
    if key == "part_id":
        try:
            return [str(int(value, 0)) for value in values]
        except ValueError:
            raise Mistake("part_id must be a number, such as 4123 or 0x101b", key) from None
    values = [value.lower() for value in values]
    if key == "role" and not set(values) <= set(ROLES):
        raise Mistake(f"role must be {' or '.join(ROLES)}, or a list of both", key)
    return values


def _version(key: str, value: str) -> str:
    if key.endswith("kernel") and value.lower() == DEBUG_FLAVOUR:
        return DEBUG_FLAVOUR
    match = _VERSION.fullmatch(value) if len(value) <= 200 else None
    if not match:
        raise Mistake(
            f'{key} must be the start of a version, such as "6.1", or a list such as '
            f'["6.1", "6.12"]. No version begins with {value!r:.60}',
            key,
        )
    return match[1]


def _case_id(written: str, ids: Mapping[str, str]) -> str:
    if written in ids:
        return ids[written]
    if written == TEARDOWN_ID:
        return written
    raise Mistake(
        f"no case has this id.{did_you_mean(written, ids)} If the case is gone, delete the entry."
    )


def _entry(case_id: str, value: object, baseline: Baseline) -> Expectation:
    if isinstance(value, str) and value in _PLAIN_ENTRIES:
        return _PLAIN_ENTRIES[value]
    table = table_with(
        ("outcome", "finding", "reason", "checks", "observed"),
        {"outcome": value} if isinstance(value, (str, list)) else value,
    )
    words = [word.lower() for word in _words(table, "outcome")]
    if not words:
        raise Mistake("outcome is missing")
    for word in words:
        if word not in _OUTCOMES:
            raise Mistake(f"{word!r:.60} is not one of the outcomes {', '.join(_OUTCOMES)}")
    named = _words(table, "finding")
    for name in named:
        _require_finding(name, baseline)
    observed = _typed(table, "observed", dict, {})
    entry = Expectation(
        tuple(dict.fromkeys(_OUTCOMES[word] for word in words)),
        frozenset(map(_symptom, _typed(table, "checks", list, []))),
        tuple(named),
        _typed(table, "reason", str, "").strip(),
        {name: _value(observed, name) for name in observed},
    )
    borrows = baseline.shipped_findings and "checks" not in table
    return entry.with_shipped_checks(case_id) if borrows else entry


def _require_finding(name: str, baseline: Baseline) -> None:
    if name in baseline.findings:
        return
    others = shipped().by_id if baseline.shipped_findings else {}
    if name not in others:
        hint = did_you_mean(name, [*baseline.findings, *others])
        raise Mistake(f"there is no [findings.{clipped(name)}].{hint}")
    baseline.findings[name] = Finding(others[name].title, others[name].cause)


def _symptom(value: object) -> Symptom:
    table = table_with(("check", "seen"), value)
    return _typed(table, "check", str), _value(table, "seen")


def _value(table: dict[str, Any], key: str) -> str:
    return str(table[key] if type(table.get(key)) is int else _typed(table, key, str))
