"""`verbs-conform report` with several results."""

from bench import failure


def test_several_results_make_one_page_and_spare_the_runs(bench):
    bench.run()
    first = bench.out
    bench.cases["verbs/cq/poll"] = failure()
    bench.run()
    assert bench.command("report", first, bench.out, "--out", "both").code == 0
    assert "1 of 4 cases" in (bench.folder / "both/report.html").read_text()

    refused = bench.command("report", first, bench.out, "--out", first)
    assert (refused.code, "holds an earlier run" in refused.err) == (4, True)


def test_the_folder_of_all_runs_points_to_one(bench):
    bench.command("--out", "results/first")
    done = bench.command("report", "results", "--out", "again")
    assert (done.code, "such as results/first" in done.err) == (4, True)
