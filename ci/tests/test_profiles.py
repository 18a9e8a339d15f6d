import shutil

import pytest
from make_profile import ESSENTIAL, counts_by_default, make_profile, release

from verbs_conform import findings
from verbs_conform.catalogue.suite import current_ids
from verbs_conform.certification import profiles
from verbs_conform.support.errors import UsageError
from verbs_conform_reports.certificate import Role
from verbs_conform_reports.model import TRANSPORT_NAMES, Owner


@pytest.mark.parametrize("name", profiles.releases())
def test_a_release_is_unchanged_and_this_build_can_run_it(catalogue, name):
    ids = current_ids(catalogue)
    # A rule may have been lowered to `should` since the release. Its `warn` then counts as met.
    entries = {entry["id"]: {**entry, "level": "must"} for entry in catalogue}
    for transport in TRANSPORT_NAMES:
        listed = profiles.find_profile(name).cases_for(transport)
        assert listed
        assert [case for case in listed if case not in ids] == []
        assert len({ids[case] for case in listed}) == len(listed)
        assert [case for case in listed if not counts_by_default(entries[ids[case]])] == []


def test_the_first_release_keeps_its_digest():
    assert profiles.find_profile("1").sha256.startswith("0b622223fd9d00c00ada70d3")


def test_the_next_release_can_be_made_and_becomes_the_default(catalogue, tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "FOLDER", shutil.copytree(profiles.FOLDER, tmp_path / "releases"))
    before, name = profiles.releases(), str(len(profiles.releases()) + 1)
    release(make_profile(name, catalogue), force=False)
    assert (profiles.find_profile(None).name, profiles.find_profile(None).released) == (name, True)
    assert {each: profiles.find_profile(each).sha256 for each in before} == before


def cases_with_a_bug_of(*owners):
    known = [each for each in findings.shipped().by_id.values() if each.owner in owners]
    return {signature.case for each in known for signature in each.signatures}


def test_no_known_bug_of_a_library_counts_against_a_device(catalogue):
    sets = make_profile("next", catalogue).sets
    of_device = {case for each in sets if each.role is not Role.LIBRARY for case in each.cases}
    assert of_device & cases_with_a_bug_of(Owner.LIBIBVERBS, Owner.LIBRDMACM) == set()


def test_no_case_that_a_device_is_known_to_fail_has_the_library_tag(catalogue):
    tagged = {entry["id"] for entry in catalogue if "library" in entry["tags"]}
    assert tagged & cases_with_a_bug_of(Owner.DEVICE) == set()


def catalogue_with(**cases):
    plain = {"level": "must", "needs": [], "tags": []}
    cases = {**dict.fromkeys(ESSENTIAL, plain), **cases}
    return [{**plain, "id": name, **members} for name, members in cases.items()]


@pytest.mark.parametrize(
    ("members", "sets"),
    [
        ({"needs": ["rc", "ib_or_roce"]}, {"core-infiniband", "core-roce"}),
        ({"needs": ["send_immediate"]}, {"core-infiniband", "core-roce", "immediate"}),
        ({"needs": ["ud", "connection_manager"]}, {"cm"}),
        ({"needs": ["ud"], "tags": ["library"]}, {"library"}),
        ({"needs": ["lab"]}, set()),
        ({"tags": ["provisional"]}, set()),
        ({"level": "should"}, set()),
    ],
)
def test_where_a_case_goes(members, sets):
    profile = make_profile("1", catalogue_with(case=members))
    assert {each.name for each in profile.sets if "case" in each.cases} == sets


def test_an_unknown_need_is_not_guessed_at():
    with pytest.raises(SystemExit, match="needs telepathy"):
        make_profile("1", catalogue_with(case={"needs": ["telepathy"]}))


def test_a_release_changes_only_by_force(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "FOLDER", tmp_path)
    first, larger = make_profile("1", catalogue_with()), make_profile("1", catalogue_with(case={}))
    release(first, force=False)
    release(first, force=False)
    with pytest.raises(SystemExit, match="is released"):
        release(larger, force=False)
    release(larger, force=True)
    assert profiles.find_profile(None).sha256 == larger.sha256

    core = tmp_path / "1/core-roce.toml"
    core.write_text(core.read_text().replace('"case",', ""))
    with pytest.raises(UsageError, match="changed since its release"):
        profiles.find_profile("1")


def test_wire_cases_are_in_optional_sets_of_their_own_transport(catalogue):
    sets = make_profile("next", catalogue).sets
    holding = [each for each in sets if any(name.startswith("wire/") for name in each.cases)]
    assert "wire-iwarp" in {each.name for each in holding}
    for each in holding:
        assert (each.role, each.name) == (Role.OPTIONAL, f"wire-{each.transports[0]}")
        assert all(name.startswith("wire/") for name in each.cases)
        assert each.needs_address  # So a run without --scripted-peer is not incomplete.
