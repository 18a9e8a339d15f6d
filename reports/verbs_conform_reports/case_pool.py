"""Keeps the results of many ports small: results that differ only in their time share the rest."""

import hashlib
import json
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

from .codec import decode
from .model import Attempt, Case

_OWN = ("seconds", "attempts")


class CasePool:
    def __init__(self) -> None:
        self._common: dict[bytes, Case] = {}

    def decoded(self, stored: Any) -> Case:
        """Decodes a case. Its lists may be those of other cases, so replace them to change them."""
        if not _was_tried_once(stored):
            return decode(Case, stored)
        rest = {name: value for name, value in stored.items() if name not in _OWN}
        key = hashlib.blake2b(json.dumps(rest).encode()).digest()
        if key not in self._common:
            self._common[key] = decode(Case, rest)
        return _SharingCase(self._common[key], stored["seconds"])


def only_attempt(stored: dict[str, Any]) -> dict[str, Any]:
    """The entry of `attempts` that a stored case has if it ran once."""
    return {
        "outcome": stored.get("outcome"),
        "seconds": stored.get("seconds", 0.0),
        "message": stored.get("message", ""),
    }


def _was_tried_once(stored: Any) -> bool:
    return (
        isinstance(stored, dict)
        and type(stored.get("seconds")) is float
        and stored.get("attempts") == [only_attempt(stored)]
    )


class _SharingCase(Case):
    """Stands in for a Case, in a tenth of its memory. Setting a member ends the sharing."""

    __slots__ = ("_common", "seconds")

    def __init__(self, common: Case, seconds: float) -> None:
        self._common, self.seconds = common, seconds

    def _attempts(self) -> list[Attempt]:
        return self._common.attempts or [Attempt(self.outcome, self.seconds, self.message)]

    def _members(self) -> dict[str, Any]:
        return {**vars(self._common), "seconds": self.seconds, "attempts": self.attempts}

    # So that ==, replace() and vars() see a plain Case.
    __class__ = property(lambda _: Case)  # type: ignore[assignment]
    __dict__ = property(_members)  # type: ignore[assignment]


def _shared_member(name: str) -> property:
    def set_member(case: _SharingCase, value: Any) -> None:
        case._common = replace(case, **{name: value})

    if name == "attempts":
        return property(_SharingCase._attempts, set_member)
    return property(attrgetter(f"_common.{name}"), set_member)


for _field in fields(Case):
    if _field.name != "seconds":
        setattr(_SharingCase, _field.name, _shared_member(_field.name))
