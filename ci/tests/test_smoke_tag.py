from pathlib import Path

from verbs_conform.catalogue.selection import select_to_run
from verbs_conform.catalogue.suite import Suite
from verbs_conform_reports.matrix import area_of


def test_smoke_has_a_case_from_every_area_of_a_default_run(build):
    catalogue = Suite(build / "lib/verbs-conform").catalogue()

    def areas(*tags):
        entries = select_to_run(catalogue, [], tags, [])
        return {area_of(entry["id"]) for entry in entries if "provisional" not in entry["tags"]}

    assert areas() - areas("smoke") == set()


def test_bootstrap_can_find_every_smoke_case_in_its_source(build):
    catalogue = Suite(build / "lib/verbs-conform").catalogue()
    sources = {f"cases/{each['binary']}.cc" for each in catalogue if "smoke" in each["tags"]}
    root = Path(__file__).parents[2]
    assert [name for name in sources if '"smoke"' not in (root / name).read_text()] == []
