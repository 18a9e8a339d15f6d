"""`verbs-conform diff`."""

from bench import POLL, WARNING, device, entry, failure, port

PASS, WARN = {}, failure(outcome="warn")
UNSUPPORTED, CRASH = {"outcome": "unsupported"}, {"outcome": "crash", "signal": "SIGSEGV"}


def results(bench, *flags, **cases):
    bench.cases = {POLL: cases["poll"]} if cases else {}
    bench.run(*flags)
    return bench.out


def test_each_change_of_outcome_is_in_its_section(bench):
    sections = {
        "Regressions": [
            (PASS, failure()),
            (PASS, WARN),
            (PASS, UNSUPPORTED),
            (WARN, failure()),
            (failure(), failure("ENOMEM")),
            (failure(), CRASH),
            (failure(), {"outcome": "error"}),
            (UNSUPPORTED, failure()),
        ],
        "Fixes": [(failure(), PASS), (WARN, PASS)],
        "Other changes": [(UNSUPPORTED, PASS), (CRASH, failure()), (failure(), WARN)],
        "Changed observations": [({"observations": {"n": "1"}}, {"observations": {"n": "2"}})],
        "nowhere": [(PASS, PASS), (failure(), failure())],
    }
    named = {
        f"a/b/{title}{number}": (title, pair)
        for title, pairs in sections.items()
        for number, pair in enumerate(pairs)
    }
    bench.catalogue = [entry(name) for name in named]
    for side in (0, 1):
        bench.cases = {name: pair[side] for name, (_, pair) in named.items()}
        bench.run()
    done = bench.command("diff", "out1", "out2")
    blocks = {block.partition("\n")[0]: block for block in done.out.split("\n\n")}
    for name, (title, _) in named.items():
        assert next((each for each in blocks if name in blocks[each]), "nowhere") == title, name
    assert done.code == 1
    assert "REGRESSED: 8 regressions and 2 fixed, of 16 cases compared" in done.out
    assert bench.command("diff", "out1", "out1").code == 0


def test_one_run_on_each_side_is_compared_whatever_its_names(bench):
    bench.catalogue[0] = entry("old/qp/make[rc]")
    old = results(bench, poll=failure())
    bench.catalogue[0] = entry("verbs/qp/create[rc]", former_ids=["old/qp/make[rc]"])
    bench.devices, bench.host["kernel"] = [device("mlx0")], "7.0"
    done = bench.command("diff", old, results(bench))
    assert done.code == 0
    assert "rxe0:1/mlx0:1 kernel: 6.12.1-amd64 -> 7.0" in done.out
    assert "1 fixed, of 4 cases compared" in done.out


def test_a_lost_device_is_a_regression_unless_it_was_left_out(bench):
    bench.devices = [device("rxe0"), device("siw0", port(transport="iwarp"))]
    old = results(bench)
    assert bench.command("diff", old, results(bench, "--device", "rxe0")).code == 0
    bench.devices = [device("rxe7")]
    done = bench.command("diff", old, results(bench))
    assert (done.code, "1 regression" in done.out) == (1, True)
    assert "siw0:1: the new run did not test it" in done.out


def test_too_little_in_the_new_run_is_not_green(bench):
    old = results(bench, "verbs/qp")
    assert bench.command("diff", old, results(bench, "cm/")).code == 5
    journal = results(bench, "verbs/qp") / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-2]))
    assert bench.command("diff", old, journal).code == 2


def test_a_new_case_can_regress_but_one_that_was_left_out_cannot(bench):
    part = results(bench, "cm/")
    poll = bench.catalogue.pop(2)
    without = results(bench)
    bench.catalogue.append(poll)
    new = results(bench, poll=failure())
    assert bench.command("diff", without, new).code == 1
    done = bench.command("diff", part, new)
    assert (done.code, "3 cases only in the new run, of which 1 failed" in done.out) == (0, True)


def test_a_pass_is_no_fix_for_what_varied(bench):
    before = results(bench, "--repeat", "2", poll=[PASS, failure()])
    out = bench.command("diff", before, results(bench)).out
    assert "fail -> pass (it varied before" in out
    assert "0 fixed" in out


def test_markdown_shows_a_bad_teardown_and_keeps_text_in_code_spans(bench, scripted_lab):
    old = results(bench, "--lab")
    bench.teardown = {"kernel_log": WARNING}
    new = results(bench, "--lab", poll=failure("`\n# @all <img>"))
    done = bench.command("diff", old, new, "--markdown")
    assert done.code == 1
    assert "- `lab/teardown`: `pass -> fail`" in done.out
    assert (
        "  - `` post(send): Accepted(): expected is accepted; seen `\\n# @all <img> ``" in done.out
    )


def test_a_new_kernel_report_between_cases_is_a_regression(bench):
    quiet, in_a_case = results(bench), results(bench, poll={"kernel_log": WARNING})
    bench.cases, bench.health = {}, {"kernel_log": WARNING}
    stray = results(bench)
    done = bench.command("diff", quiet, stray)
    assert (done.code, "WARNING in rxe_pool_cleanup" in done.out) == (1, True)
    assert [bench.command("diff", old, stray).code for old in (stray, in_a_case)] == [0, 0]
