"""Removes from a journal the identifiers of a card or a boot, and any login messages."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from verbs_conform_reports.codec import encode

from . import appraisal

_IDENTIFIERS = ("guid", "gid", "boot", "boot_id")  # A link-local GID is made from the GUID.


def redacted(journal: bytes) -> bytes:
    """The journal without those details. The caller has checked that it can be replayed."""
    records = list(_records_in(journal))
    environments = [record["environment"] for record in records if record["record"] == "run"]
    in_the_lab = all(each.get("lab") for each in environments)
    environments += [each["peer"] for each in environments if "peer" in each]
    spellings = {spelling for each in environments for spelling in _spellings(each)}
    for members in (*records, *environments):
        for name in _IDENTIFIERS:
            members.pop(name, None)
    for record in records:
        record.pop("untested_ports", None)
        if not in_the_lab:
            # Both quote the standard error of the agent or of ssh, where login banners go.
            record.pop("console_log", None)
            if record["record"] == "finish":
                record.pop("notices", None)
    text = "".join(encode(record) + "\n" for record in records)
    for spelling in sorted(spellings, key=len, reverse=True):
        text = re.sub(rf"(?i){re.escape(spelling)}(?![0-9a-f])", "(removed)", text)
    return text.encode()


def _records_in(journal: bytes) -> Iterator[dict[str, Any]]:
    """Leaves out an earlier appraisal, and a line that was torn before the run was resumed."""
    for line in journal.splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if (record := json.loads(line))["record"] != appraisal.RECORD:
                yield record


def _spellings(environment: dict[str, Any]) -> list[str]:
    """The ways in which a failed check may quote this port's GUID or link-local GID."""
    guid, gid = environment.get("guid") or "", environment.get("gid") or ""
    digits = guid.replace(":", "")
    found = [guid, digits, "0x" + digits.lstrip("0")] if len(digits.lstrip("0")) > 8 else []
    return found + [gid] * gid.startswith("fe80:")
