"""The applications that ship, against the cases of this build."""

import pytest

from verbs_conform.applications import cases_relied_on, load_applications
from verbs_conform_reports.account import TAGS_ON_REQUEST
from verbs_conform_reports.case_ids import requirement_of


def test_every_case_that_they_name_gives_a_verdict_in_a_default_run(catalogue):
    unfit = {*TAGS_ON_REQUEST, "provisional"}
    usable = {
        entry["id"]
        for entry in catalogue
        if unfit.isdisjoint(entry["tags"])
        and entry["level"] != "observe"
        and "lab" not in entry["needs"]
    }
    assert cases_relied_on(load_applications(catalogue)) - usable == set()


def test_every_requirement_that_was_written_for_them_is_named(catalogue):
    written = {e["id"] for e in catalogue if e["id"].startswith("semantics/applications/")}
    named = cases_relied_on(load_applications(catalogue))
    assert written
    assert set(map(requirement_of, written)) - set(map(requirement_of, named)) == set()


@pytest.mark.parametrize(
    ("word", "names"), [("UCX", ["ucx-rc", "ucx-ud"]), ("ucx-ud", ["ucx-ud"]), ("nccl", ["nccl"])]
)
def test_a_name_chooses_an_application_or_its_family(catalogue, word, names):
    assert [each.name for each in load_applications(catalogue, [word])] == names


def test_one_that_builds_on_another_has_its_dependencies(catalogue):
    base, built = load_applications(catalogue, ["libfabric", "openmpi-ofi"])
    assert cases_relied_on([built]) == cases_relied_on([base])
    assert all(each.seen.startswith("libfabric, verbs 1.17.0, ") for each in built.dependencies)
