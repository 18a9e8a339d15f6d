"""Writes entries into a baseline's text, and leaves every other byte of it as it was."""

import re
from collections.abc import Mapping
from typing import Any, Optional

import tomlkit
from tomlkit.items import Comment, Item, Key, Table, Whitespace

from verbs_conform_reports.model import Finding

from ..findings.symptoms import Symptom
from ..support.errors import UsageError
from ..support.toml import Source
from ..support.toml_keys import plain_key
from ..support.toml_strings import quoted
from .gate import Expectation
from .model import FORMAT, Section

Line = tuple[Optional[Key], Item]

NEW_FILE = f"""\
# A verbs-conform baseline: what each case is expected to do on each provider.
# `verbs-conform baseline` updates it, and keeps reasons and comments.
format = {FORMAT}
"""

# Strings are matched too, so that nothing inside one is taken for a comment or a header.
_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"'
    r"|'{3}.*?'{3,5}|'[^']*'"
    r"|(?P<comment>#[^\n]*)|(?P<section>^[ \t]*\[\[\s*section\s*\]\])",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)


def empty_section(section: Section) -> str:
    lines = [f"provider = {quoted(section.provider)}", f"transport = {quoted(section.transport)}"]
    lines += [f"{key} = {_strings(values)}" for key, values in section.limits.items()]
    if section.recorded_with:
        lines.append(recorded_with_line(section.recorded_with))
    return "\n".join(["", "[[section]]", *lines, "", "[section.cases]", ""])


def recorded_with_line(facts: Mapping[str, str]) -> str:
    members = (f"{key} = {quoted(value)}" for key, value in facts.items())
    return f"recorded_with = {{ {', '.join(members)} }}"


def with_findings(source: Source, findings: Mapping[str, Finding]) -> str:
    """Adds a table for each finding, above the first section and the comments that lead to it."""
    lines = source.text[: _section_starts(source)[0]].splitlines(keepends=True)
    while lines and lines[-1].lstrip().startswith("#"):
        lines.pop()
    head = "".join(lines)
    tables = "".join(
        f"[findings.{name}]\ntitle = {quoted(each.title)}\nreason = {quoted(each.reason)}\n\n"
        for name, each in sorted(findings.items())
    )
    return head + tables + source.text[len(head) :]


def _section_starts(source: Source) -> list[int]:
    starts = [match.start() for match in _TOKEN.finditer(source.text) if match["section"]]
    if not starts:
        raise UsageError(f"{source.path}: to be updated, sections must be written as [[section]]")
    return starts


def write_entries(
    source: Source,
    entries: Mapping[int, Mapping[str, Expectation]],
    renamed: Mapping[str, Optional[str]],
) -> str:
    """Sets `entries` in the sections with those indexes. An id renamed to None is deleted."""
    # One section at a time: tomlkit would move tables that stand between them, but not comments.
    starts = _section_starts(source)
    parts = [source.text[: starts[0]]]
    for index, (start, end) in enumerate(zip(starts, [*starts[1:], None])):
        part = source.text[start:end]
        if entries.get(index) or renamed:
            place = source.place("section", index)
            part = _write_section(part, entries.get(index, {}), renamed, place)
        parts.append(part)
    return "".join(parts)


def _write_section(
    text: str, entries: Mapping[str, Expectation], renamed: Mapping[str, Optional[str]], place: str
) -> str:
    document = tomlkit.parse(text)
    section = _member(document, "section")[0]
    cases = _member(section, "cases")
    if cases is None and entries:
        section["cases"] = cases = tomlkit.table()
        cases.add(tomlkit.nl())
    if isinstance(cases, Table) and not cases.is_super_table():
        # tomlkit's own insertion walks the whole table for each key.
        body = cases.value.body
        body[:] = _merged(body, entries, renamed)
    elif entries:
        raise UsageError(
            f"{place}: to be updated, this section's entries must stand under one "
            "[section.cases] line"
        )
    return document.as_string()


def _member(table: Any, key: str) -> Any:
    return next((table[each] for each in table if plain_key(each) == key), None)


def _merged(
    body: list[Line], entries: Mapping[str, Expectation], renamed: Mapping[str, Optional[str]]
) -> list[Line]:
    present = {renamed.get(key.key, key.key) for key, _ in body if key}
    to_add = sorted(set(entries) - present, reverse=True)
    merged: list[Line] = []
    comments: list[Line] = []  # A comment belongs to the entry that follows it.
    for key, item in body:
        if key is None:
            comments.append((key, item))
            continue
        name = renamed.get(key.key, key.key)
        # Nothing may be added below an entry that is a table of its own.
        while to_add and (isinstance(item, Table) or (name and to_add[-1] < name)):
            merged.append(_line(to_add[-1], entries[to_add.pop()]))
        merged += comments
        comments = []
        if name in entries and name:
            before = _comments_in(item)
            line = _rewritten(name, entries[name], key, item)
            displaced = [each for each in before if each not in _comments_in(line[1])]
            merged += [*tomlkit.parse("".join(f"{each}\n" for each in displaced)).body, line]
        elif name:
            merged.append((key if name == key.key else _key(name), item))
    merged += [_line(name, entries[name]) for name in reversed(to_add)]
    return merged + comments


def _comments_in(item: Item) -> list[str]:
    return [match["comment"] for match in _TOKEN.finditer(item.as_string()) if match["comment"]]


def _rewritten(name: str, entry: Expectation, old_key: Key, old: Item) -> Line:
    key, item = _line(name, entry)
    if isinstance(old, Table):
        values = item.unwrap()
        values = values if isinstance(values, dict) else {"outcome": values}
        for member in set(old) - set(values):
            del old[member]
        old.update({member: v for member, v in values.items() if old.get(member) != v})
        return old_key, old
    assert not isinstance(old, (Comment, Whitespace))
    for part in ("indent", "comment_ws", "comment"):
        setattr(item.trivia, part, getattr(old.trivia, part))
    return key, item


def _key(name: str) -> Key:
    return tomlkit.key_value(f"{quoted(name)} = 0")[0]


def _line(name: str, entry: Expectation) -> tuple[Key, Item]:
    key, item = tomlkit.key_value(f"{quoted(name)} = {_entry(entry)}")
    item.trivia.trail = "\n"
    return key, item


def _entry(entry: Expectation) -> str:
    outcome = _strings([each.value for each in entry.outcomes])
    members = []
    if entry.findings:
        members.append(f"finding = {_strings(list(entry.findings))}")
    if entry.reason or entry.lacks_reason:
        members.append(f"reason = {quoted(entry.reason)}")
    if entry.observations:
        pairs = (f"{quoted(name)} = {quoted(seen)}" for name, seen in entry.observations.items())
        members.append(f"observed = {{ {', '.join(pairs)} }}")
    if entry.symptoms and not entry.variants:
        members.append(f"checks = {checks_array(entry.symptoms)}")
    return f"{{ outcome = {outcome}, {', '.join(members)} }}" if members else outcome


def checks_array(symptoms: frozenset[Symptom], indent: str = "") -> str:
    checks = "".join(
        f"{indent}  {{ check = {quoted(check)}, seen = {quoted(seen)} }},\n"
        for check, seen in sorted(symptoms)
    )
    return f"[\n{checks}{indent}]"


def _strings(words: list[str]) -> str:
    return quoted(words[0]) if len(words) == 1 else f"[{', '.join(map(quoted, words))}]"
