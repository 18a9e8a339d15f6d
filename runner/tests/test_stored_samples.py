"""The results in the stored bundles of every format open with each command that takes results."""

from pathlib import Path

import pytest

from verbs_conform.certification.archive import unpack

BUNDLES = sorted((Path(__file__).parent / "samples/bundles").iterdir())


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: path.name)
def test_a_bundles_journal_and_results_open_alike(bench, bundle):
    files, names = unpack(bundle), ("journal.jsonl", "results.json")
    for name in names:
        Path(name).write_bytes(files[name])
        assert bench.command("report", name, "--out", f"from-{name}").code == 0
        assert bench.command("baseline", name, "--out", f"{name}.toml").code == 0
    assert len({Path(f"from-{name}/results.json").read_bytes() for name in names}) == 1
    assert bench.command("diff", *names).out.startswith("NO REGRESSION: 0 regressions and 0 fixed")
    assert "cannot tell" in bench.command("apps", names[0], "--app", "ucx-rc").out


def test_a_bundle_in_place_of_results_is_named(bench):
    done = bench.command("diff", *BUNDLES[:2])
    assert (done.code, "verify BUNDLE --out DIR" in done.err) == (4, True)
