"""The capability sheet's rows against the built catalogue."""

import fnmatch

from verbs_conform_reports.capabilities import ROWS, Kind
from verbs_conform_reports.capabilities import tested_by as rows_of


def test_no_row_names_cases_that_are_gone(catalogue):
    ids = [entry["id"] for entry in catalogue]
    globs = [glob for row in ROWS.values() for glob in row.ids]
    assert [glob for glob in globs if not fnmatch.filter(ids, glob)] == []
    tested = {name for entry in catalogue for name in rows_of(entry["id"], entry["needs"])}
    assert {name for name, row in ROWS.items() if row.kind is not Kind.LIMIT} <= tested
