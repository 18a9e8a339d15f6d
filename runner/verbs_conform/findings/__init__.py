"""Findings: the known bugs that ship in data/, and whose bug a case's problem is."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Optional

from .model import Finding, Findings
from .reading import read_findings

__all__ = ["DATA", "Finding", "Findings", "cases_of_findings", "names_a_finding", "shipped"]

DATA = Path(__file__).with_name("data")


@cache
def shipped() -> Findings:
    return read_findings(DATA)


def names_a_finding(word: str) -> bool:
    """A case's id has slashes, and a finding's has hyphens."""
    return "-" in word and not any(mark in word for mark in "/*?")


def cases_of_findings(ids: Sequence[str]) -> Optional[set[str]]:
    """The case ids of these findings, for select()'s `among`. None if `ids` is empty."""
    return {case for name in ids for case in shipped().cases_of(name)} if ids else None
