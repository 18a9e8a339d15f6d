"""Joins the results of the shards of one run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from verbs_conform_reports.capabilities import tallied
from verbs_conform_reports.model import Case, Results, Shard, Status

from ..support.errors import UsageError
from .attempts import combined_teardown
from .compatibility import setup_mismatches

Part = tuple[Path, Results]
_GRAVEST_FIRST = (Status.INTERRUPTED, Status.INCOMPLETE, Status.FAIL_FAST, Status.COMPLETE)


def merge(parts: Sequence[Part]) -> Results:
    shards = _each_shard_once(parts)
    first = shards[0]
    assert first.selection.shard
    stretch = max(1, first.selection.shard.stretch)
    teardowns = [each.teardown for each in shards if each.teardown]
    untested = {port.name: port for each in shards for port in each.untested_ports}
    return replace(
        first,
        started=min(each.started for each in shards),
        seconds=round(sum(each.seconds for each in shards), 3),
        status=min((each.status for each in shards), key=_GRAVEST_FIRST.index),
        notices=[
            f"Shard {index}: {notice}"
            for index, each in enumerate(shards, start=1)
            for notice in each.notices
        ],
        selection=replace(first.selection, shard=None),
        untested_ports=list(untested.values()),
        stray_reports=[case for each in shards for case in each.stray_reports],
        teardown=reduce(combined_teardown, teardowns) if teardowns else None,
        runs=[
            tallied(replace(runs[0], cases=_interleaved([run.cases for run in runs], stretch)))
            for runs in zip(*(each.runs for each in shards))
        ],
    )


def _interleaved(shards: list[list[Case]], stretch: int) -> list[Case]:
    starts = range(0, max(map(len, shards)), stretch)
    return [case for at in starts for cases in shards for case in cases[at : at + stretch]]


def _each_shard_once(parts: Sequence[Part]) -> list[Results]:
    by_index: dict[int, Part] = {}
    count = _shard_of(parts[0]).count
    for part in parts:
        _require_same_run(parts[0], part)
        index = _shard_of(part).index
        if index in by_index:
            raise UsageError(f"{by_index[index][0]} and {part[0]} are both shard {index}/{count}")
        by_index[index] = part
    if len(by_index) < count:
        tried = range(1, min(count, len(by_index) + 20) + 1)
        missing = ", ".join(f"{index}/{count}" for index in tried if index not in by_index)
        raise UsageError(f"{count - len(by_index)} of {count} shards missing: {missing}")
    return [by_index[index][1] for index in sorted(by_index)]


def _shard_of(part: Part) -> Shard:
    path, results = part
    shard = results.selection.shard
    if shard is None:
        raise UsageError(f"{path} was not run with --shard, so it is not a part of another run")
    if not 1 <= shard.index <= shard.count:
        raise UsageError(f"{path} calls itself shard {shard.index}/{shard.count}")
    return shard


def _require_same_run(one: Part, other: Part) -> None:
    first, second = _shard_of(one), _shard_of(other)
    causes = [f"{name}: {a} against {b}" for name, a, b in setup_mismatches(one[1], other[1])]
    if first.count != second.count:
        causes.append(f"number of shards: {first.count} against {second.count}")
    if not causes and first.sha256 != second.sha256:
        causes.append("their suites have different cases")
    if causes:
        listed = "".join(f"\n  {cause}" for cause in causes)
        raise UsageError(f"{one[0]} and {other[0]} are not shards of one run:{listed}")
