"""Reads a folder of findings: a file for each library, the kernel's core and each provider."""

from pathlib import Path
from typing import Any, Optional

from verbs_conform_reports.model import Effect, Outcome, Owner

from ..support.errors import UsageError
from ..support.toml import Source
from ..support.toml_keys import Mistake, table_with
from .model import COMPONENTS, Finding, Findings, Release, Signature

_SHARED_OWNERS = {owner.value: owner for owner in Owner if owner is not Owner.DEVICE}
_KEYS = ("title", "reason", "effect", "cause_withheld", "since", "fixed_in", "commit", "cases")


def read_findings(folder: Path) -> Findings:
    findings = []
    for path in sorted(folder.glob("*.toml")):
        source = Source.read(path, "file of findings")
        for name, table in source.parse().items():
            try:
                findings.append(_finding(path.stem, name, table))
            except KeyError as missing:
                raise UsageError(f"{source.place(name)}: {name}: {missing} is missing") from None
            except ValueError as mistake:
                raise UsageError(f"{source.place(name)}: {name}: {mistake}") from None
    return Findings(findings)


def _finding(component: str, name: str, value: object) -> Finding:
    table = table_with(_KEYS, value)
    if not name.startswith(f"{component}-"):
        raise Mistake(f"the ids in this file begin with {component}-")
    return Finding(
        id=name,
        owner=_SHARED_OWNERS.get(component, Owner.DEVICE),
        provider="" if component in _SHARED_OWNERS else component,
        title=table["title"],
        reason=table["reason"],
        signatures=tuple(map(_signature, table.get("cases", []))),
        since=_release(table, "since"),
        fixed_in=_release(table, "fixed_in"),
        commit=table.get("commit", ""),
        cause_withheld=table.get("cause_withheld", False),
        stated_effect=Effect(table["effect"]) if "effect" in table else None,
    )


def _release(table: dict[str, Any], key: str) -> Optional[Release]:
    if key not in table:
        return None
    component, _, version = str(table[key]).partition(" ")
    if component not in COMPONENTS or not version.replace(".", "").isdecimal():
        raise Mistake(f'{key} must read like "Linux 6.12" or "rdma-core 63"')
    return Release(component, version)


def _signature(value: object) -> Signature:
    table = table_with(("id", "outcome", "also", "checks"), value)
    return Signature(
        table["id"],
        frozenset((each["check"], each["seen"]) for each in table.get("checks", [])),
        Outcome(table["outcome"]) if "outcome" in table else None,
        tuple(table.get("also", [])),
    )
