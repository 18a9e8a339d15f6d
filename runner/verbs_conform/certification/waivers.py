"""Waivers: a TOML file of the failures that a vendor asks a reader to accept."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.certificate import Waiver, WaiverUse, driver_version
from verbs_conform_reports.codec import FormatError, require_format
from verbs_conform_reports.model import Run

from ..findings.symptoms import fits
from ..support.errors import UsageError, did_you_mean
from ..support.toml import Source
from ..support.toml_keys import table_with

FORMAT = 1
LARGEST_FILE = 1 << 20
_VERSIONS = ("firmware", "driver_version", "rdma_core")
_KEYS = ("title", "reason", "link", "vendor_id", "part_id", *_VERSIONS, "case", "cases")


def read_waiver_file(path: Path) -> Source:
    return Source.read(path, "waiver file", LARGEST_FILE)


def waivers_in(source: Source, drafts: bool = False) -> list[Waiver]:
    """`drafts` accepts a waiver whose reason is not written yet."""
    place = str(source.path)
    try:
        document = table_with(("format", "waiver"), source.parse())
        require_format(document.get("format", FORMAT), FORMAT)
        tables = document.get("waiver", [])
        if not isinstance(tables, list):
            raise FormatError("begin each waiver with [[waiver]]")
        waivers = []
        for number, table in enumerate(tables, start=1):
            place = f"{source.path}: waiver {number}"
            waivers.append(_waiver(table_with(_KEYS, table), drafts))
    except FormatError as error:
        raise UsageError(f"{place}: {error}") from None
    return waivers


def names_for(ids: Iterable[str]) -> set[str]:
    """What a waiver may call these cases: an id, or an id less its parameters."""
    return {name for each in ids for name in (each, requirement_of(each))}


def versions_of(run: Run) -> dict[str, str]:
    found = {key: str(run.environment.get(key) or "").strip() for key in _VERSIONS}
    return {**found, "driver_version": driver_version(run.environment)}


def use_on(run: Run, waiver: Waiver) -> WaiverUse:
    """Whether the waiver is for this device, with these versions."""
    device = (run.environment.get("vendor_id"), run.environment.get("part_id"))
    if (waiver.vendor_id, waiver.part_id) != device:
        return WaiverUse(waiver, False, [])
    own = versions_of(run)
    for key, allowed in waiver.versions.items():
        if not any(fits(own[key].lower(), each.lower()) for each in allowed):
            return WaiverUse(waiver, False, [], other_version=key)
    return WaiverUse(waiver, True, [])


def require_known_cases(waivers: list[Waiver], ids: Iterable[str], path: Path) -> None:
    known = names_for(ids)
    for number, waiver in enumerate(waivers, start=1):
        for name in (name for name in waiver.names if name not in known):
            raise UsageError(
                f"{path}: waiver {number}: the profile has no case {name[:200]!r}. Give an "
                f"id, with or without its parameters.{did_you_mean(name, known)}"
            )


def _waiver(members: dict[str, Any], is_draft: bool) -> Waiver:
    missing = [key for key in ("vendor_id", "part_id", "reason") if key not in members]
    if missing := missing + ["cases"] * {"case", "cases"}.isdisjoint(members):
        raise FormatError(f"it has no {', '.join(missing)}")
    title, link = (_optional_text(members, key) for key in ("title", "link"))
    if link and not re.fullmatch(r"https?://\S+", link, re.IGNORECASE):
        raise FormatError(f"link must be an http or https address, not {link[:60]!r}")
    return Waiver(
        _text("case", members["case"]) if "case" in members else "",
        _number(members, "vendor_id"),
        _number(members, "part_id"),
        "" if is_draft else _text("reason", members["reason"]),
        link,
        title,
        _texts(members, "cases") if "cases" in members else [],
        {key: _texts(members, key) for key in _VERSIONS if key in members},
    )


def _text(key: str, value: object) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise FormatError(f"{key} must be text in quotes, and not empty")
    return value.strip()


def _optional_text(members: dict[str, Any], key: str) -> str:
    return _text(key, members[key]) if members.get(key, "") != "" else ""


def _texts(members: dict[str, Any], key: str) -> list[str]:
    """One text, or a list of them."""
    value = members[key]
    return [_text(key, each) for each in (value if value and isinstance(value, list) else [value])]


def _number(members: dict[str, Any], key: str) -> int:
    value = members[key]
    if isinstance(value, str) and re.fullmatch(r"0x[0-9a-f]{1,8}|0|[1-9][0-9]{0,9}", value.lower()):
        value = int(value, 0)
    if type(value) is not int or not 0 <= value < 1 << 32:
        raise FormatError(f"{key} must be a 32-bit number as ibv_devinfo shows it: 0x02c9, or 4123")
    return value
