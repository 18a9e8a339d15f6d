"""Properties of the journal's reader, on input that is cut short or damaged."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verbs_conform.store.journal import read_journal
from verbs_conform_reports import junit, ktap, markdown
from verbs_conform_reports.codec import FormatError

SAMPLE = Path(__file__).parent / "samples/journal-format-1.jsonl"
WHOLE = SAMPLE.read_bytes()
LINES = WHOLE.splitlines(keepends=True)
CASES = read_journal(SAMPLE).runs[0].cases
VALUES = st.sampled_from([None, True, -1, 7, 0.5, "", "end", "\ud800", [], [[]], {}, {"id": []}])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "journal.jsonl"

    def read_bytes(content):
        path.write_bytes(content)
        return read_journal(path)

    return read_bytes


@seeded
@given(st.integers(len(b"".join(LINES[:3])), len(WHOLE) - 2), st.sampled_from([b"", b"\0" * 99]))
def test_a_cut_keeps_exactly_the_cases_that_had_ended(read, length, tail):
    kept = WHOLE[: WHOLE.rindex(b"\n", 0, length + (not tail)) + 1].splitlines()
    ended = {each["id"] for each in map(json.loads, kept) if each["record"] == "end"}
    results = read(WHOLE[:length] + tail)
    assert results.status == "incomplete"
    found = [case for case in results.runs[0].cases if case.outcome != "notrun"]
    assert found == [case for case in CASES if case.id in ended]


@seeded
@given(st.integers(3, len(LINES) - 1), st.integers(0, 999), st.binary(max_size=9))
def test_damage_to_a_line_spares_the_others(read, number, place, noise):
    line, place = LINES[number], place % (len(LINES[number]) - 1)
    damaged = line[:place] + b"\0" + noise + line[place + 1 :]
    results = read(b"".join([*LINES[:number], damaged, *LINES[number + 1 :]]))
    assert results.status == "incomplete"
    hit = json.loads(line).get("id")
    for case, whole in zip(results.runs[0].cases, CASES):
        assert case == whole or (case.id, case.outcome) == (hit, "notrun")


@seeded
@given(st.data())
def test_a_member_of_any_type_is_refused_or_can_be_reported(read, data):
    records = [json.loads(line) for line in LINES]
    record = data.draw(st.sampled_from(records + records[1]["cases"]))
    record[data.draw(st.sampled_from(sorted(record)))] = data.draw(VALUES)
    try:
        results = read("\n".join(map(json.dumps, records)).encode())
    except FormatError:
        assert record is records[0]
        return
    assert all([*junit.documents(results), *ktap.parts(results), markdown.render(results)])


def test_a_journal_that_windows_saved_reads_the_same(read):
    assert read(b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n\r\n")) == read(WHOLE)
