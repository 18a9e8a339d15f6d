import pytest
from never_run import HEADING, MOST, judged_in, listed_in, mistakes

PLAIN = {"id": "a/b/case[rc]", "tags": [], "former_ids": []}
PROVISIONAL = {**PLAIN, "tags": ["provisional"]}
NAME = "a/b/case"


def test_the_list_is_the_first_column_of_rows_with_a_reason():
    page = f"""| `a/before` | No |
{HEADING}
| Requirement | Why |
|---|---|
| `a/one`, `a/two` | No device has `IBV_X` |
| `a/three` | |
## Next
| `a/after` | No |
"""
    assert listed_in(page) == {"a/one", "a/two"}


@pytest.mark.parametrize(("outcome", "judged"), [("pass", True), ("skip", False)])
def test_one_section_with_a_verdict_is_enough(tmp_path, outcome, judged):
    path = tmp_path / "lab.toml"
    section = (
        '[[section]]\nprovider = "{}"\ntransport = "roce"\ncases = {{ "a/b/case[rc]" = "{}" }}\n'
    )
    path.write_text(
        "format = 1\n" + section.format("rxe", outcome) + section.format("mlx5", "unsupported")
    )
    assert judged_in([path], [PLAIN]) == {NAME: judged}


@pytest.mark.parametrize(
    ("entry", "listed", "judged", "mistake"),
    [
        (PLAIN, set(), {NAME: True}, None),
        (PLAIN, set(), {}, None),
        (PROVISIONAL, {NAME}, {NAME: False}, None),
        (PROVISIONAL, {NAME}, {NAME: True}, "has run"),
        (PROVISIONAL, set(), {}, "give the reason"),
        (PLAIN, {NAME}, {}, "take it out"),
        (PLAIN, {"a/b/gone"}, {}, "take it out"),
        (PLAIN, set(), {NAME: False}, "judged on no device"),
    ],
)
def test_the_tags_the_list_and_the_baselines_must_agree(entry, listed, judged, mistake):
    found = list(mistakes([entry], listed, judged))
    assert [mistake in line for line in found] == ([True] if mistake else [])


def test_only_a_few_may_be_provisional():
    catalogue = [{**PROVISIONAL, "id": f"a/b/{number}"} for number in range(MOST + 1)]
    listed = {entry["id"] for entry in catalogue}
    assert list(mistakes(catalogue[1:], listed - {"a/b/0"}, {})) == []
    assert len(list(mistakes(catalogue, listed, {}))) == 1
