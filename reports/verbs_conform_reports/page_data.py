"""The data behind the page's tables. What runs have in common is stored once."""

import shlex
from collections.abc import Hashable, Sequence

from . import account
from .matrix import Column, area_of
from .model import Case
from .text import printable


class _Pool(dict[Hashable, int]):
    """Numbers its keys in the order of their first use."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


def page_data(columns: Sequence[Column], rows: dict[str, dict[int, Case]]) -> dict[str, object]:
    """A case's `cells` index `results`, whose facts and observations index `pairs`."""
    pairs, results = _Pool(), _Pool()

    def cell(case: Case) -> int:
        facts = tuple(pairs[row] for row in account.rows(None, case))
        observed = tuple(
            pairs[printable(name), printable(value)] for name, value in case.observations.items()
        )
        return results[case.outcome.value, ",".join(account.labels(case)), facts, observed]

    cases = []
    for name, by_column in rows.items():
        first = next(iter(by_column.values()))
        cases.append(
            {
                "id": printable(name),
                "area": printable(area_of(name)),
                "level": printable(first.level),
                "requirement": printable(first.requirement),
                "tags": printable(" ".join(first.tags)),
                "capabilities": [printable(name) for name in first.capabilities],
                "arguments": printable(shlex.join([name, *account.request_flags(first.tags)])),
                "cells": [
                    cell(by_column[index]) if index in by_column else None
                    for index in range(len(columns))
                ],
            }
        )
    runs = [_run(column) for column in columns]
    return {"runs": runs, "cases": cases, "results": list(results), "pairs": list(pairs)}


def _run(column: Column) -> dict[str, str]:
    program, *flags = account.rerun_words(column.run)
    words = {"label": column.label, "program": shlex.quote(program), "flags": shlex.join(flags)}
    return {name: printable(text) for name, text in words.items()}
