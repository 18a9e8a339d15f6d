"""Chooses cases by pattern and tag."""

import fnmatch
import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Optional

from verbs_conform_reports.account import TAGS_ON_REQUEST, request_flags
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.text import clipped

from ..support.errors import UsageError, did_you_mean
from .suite import Entry, current_ids


def matching(pattern: str, ids: Mapping[str, str]) -> set[str]:
    """The current ids that an id, a prefix or a glob names. `ids` is from current_ids()."""
    if pattern in ids:
        return {ids[pattern]}
    if "*" in pattern or "?" in pattern:
        glob = re.compile(fnmatch.translate(pattern.replace("[", "[[]")))
        found = {current for name, current in ids.items() if glob.match(name)}
    else:
        found = {current for name, current in ids.items() if pattern and name.startswith(pattern)}
    if not found:
        raise UsageError(f"no case matches {clipped(pattern)!r}.{_suggestions(pattern, ids)}")
    return found


def select(
    catalogue: list[Entry],
    patterns: Sequence[str],
    tags: Sequence[str] = (),
    excludes: Sequence[str] = (),
    among: Optional[Collection[str]] = None,
) -> list[Entry]:
    """The cases, in catalogue order, that match any pattern, have any tag and are not excluded.

    `among` limits the choice to those ids, such as the cases of the findings that were named.
    """
    ids = current_ids(catalogue)
    known_tags = sorted({tag for entry in catalogue for tag in entry["tags"]})
    for tag in tags:
        if tag not in known_tags:
            raise UsageError(
                f"no case has the tag {tag!r}.{did_you_mean(tag, known_tags)} "
                f"The tags are: {', '.join(known_tags) or 'none'}."
            )
    wanted = {name for pattern in patterns for name in matching(pattern, ids)}
    unwanted = {name for pattern in excludes for name in matching(pattern, ids)}
    chosen = [
        entry
        for entry in catalogue
        if (not patterns or entry["id"] in wanted)
        and (not tags or any(tag in tags for tag in entry["tags"]))
        and entry["id"] not in unwanted
        and (among is None or entry["id"] in among)
    ]
    if not chosen:
        findings = "" if among is None else "findings or applications, "
        raise UsageError(f"together, the {findings}patterns, tags and exclusions leave no case")
    return chosen


def select_to_run(
    catalogue: list[Entry],
    patterns: Sequence[str],
    tags: Sequence[str],
    excludes: Sequence[str],
    among: Optional[Collection[str]] = None,
) -> list[Entry]:
    """Like select(), less the cases that run only when their tag is asked for."""
    chosen = select(catalogue, patterns, tags, excludes, among)
    withheld = set(TAGS_ON_REQUEST).difference(tags)
    runnable = [entry for entry in chosen if withheld.isdisjoint(entry["tags"])]
    if not runnable:
        flags = request_flags({tag for entry in chosen for tag in entry["tags"]} & withheld)
        raise UsageError(f"the selected cases run only on request: add {' '.join(flags)}")
    return runnable


def _suggestions(pattern: str, ids: Mapping[str, str]) -> str:
    if pattern.startswith(("ibv_", "rdma_")):
        return " Patterns match ids; docs/coverage.md lists the cases for each function."
    if same := [name for name in ids if name.lower() == pattern.lower()]:
        return f" Did you mean {same[0]}?"
    stems: set[str] = set()
    for name in set(ids.values()):
        parts = requirement_of(name).split("/")
        stems.update("/".join(parts[:length]) for length in range(1, len(parts) + 1))
    word = requirement_of(pattern.strip("*?/")).lower()[:200]
    containing = sorted((stem for stem in stems if word and word in stem.lower()), key=len)
    close = containing[:3] or get_close_matches(word, stems, n=3)
    hint = "".join(f"\n  {stem}" for stem in close)
    return (f" Did you mean:{hint}" if hint else "") + "\n`verbs-conform list` shows every case."
