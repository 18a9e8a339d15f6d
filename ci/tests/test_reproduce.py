import subprocess

import pytest

from verbs_conform.catalogue.suite import Suite
from verbs_conform.config.port_names import PortName
from verbs_conform.config.settings import CaseSettings, Placement
from verbs_conform.reproduction.c_file import Runtime, program_text
from verbs_conform.reproduction.making import compile_c, run_program
from verbs_conform.reproduction.session import Bench, Bug

CRASHES = "verbs/mw/type1/unbinding_needs_no_region"


@pytest.fixture
def command(build, tmp_path):
    def run(*words):
        program = build.resolve() / "bin/verbs-conform"
        return subprocess.run([program, *words], capture_output=True, text=True, cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["reproduce", "rxe-accepts-path-mtu"], "Did you mean rxe-accepts-path-mtu-0?"),
        (["reproduce", "verbs/pd/"], "Name one"),
        (["reproduce", "siw-closing-a-connection-warns", "--lab"], "no case shows"),
        (["reproduce", CRASHES, "--device", "a", "--device", "b"], "one --device"),
        (["bug-report", CRASHES, "--out", "."], "exists"),
        (["bug-report", CRASHES, "--out", "no/mail"], "no folder"),
    ],
)
def test_wrong_usage_is_refused_before_anything_runs(command, words, message):
    done = command(*words)

    assert (done.returncode, message in done.stderr) == (4, True)


def test_an_earlier_reproducer_is_not_overwritten(command, tmp_path):
    (tmp_path / "rxe-accepts-path-mtu-0.c").write_text("edited")

    assert command("reproduce", "rxe-accepts-path-mtu-0", "--out", ".").returncode == 4
    assert (tmp_path / "rxe-accepts-path-mtu-0.c").read_text() == "edited"


def test_every_helper_of_the_runtime_compiles(build, tmp_path):
    folder = build / "lib/verbs-conform"
    texts = (path.read_text() for path in (folder / "c_runtime").glob("[rw]*.h"))
    names = [line[4:] for text in texts for line in text.splitlines() if line.startswith("//: ")]
    source = program_text(Runtime(folder, "replay", "wire"), ["#if 0", *names, "#endif"])

    compile_c(source, tmp_path / "program")

    assert "next_roce(" in source


@pytest.mark.lab
def test_the_trace_survives_a_crash(command):
    done = command("--lab", "--device", "rxe0", CRASHES, "--trace", "--history", "fresh")

    assert "far   ibv_modify_qp(" in done.stdout
    assert "opcode=IBV_WC_BIND_MW" in done.stdout
    assert " never returned\n" in done.stdout


@pytest.mark.lab
def test_a_program_shows_an_injected_fault_and_passes_without_it(build):
    suite = Suite(build / "lib/verbs-conform")
    case = "semantics/transfer/immediate/the_receive_counts_the_written_bytes[rc]"
    fault = "a_write_with_immediate_has_no_length"
    placement = Placement(lab=True, interpose=fault, devices=[PortName("rxe0")])
    bench = Bench(suite, placement, CaseSettings(), print)
    try:
        made = bench.reproduce(Bug.named(case, suite.catalogue()), may_oops=True).reproducer
        shell = bench.worker.shell(made.program.parent)
        sound = shell.run([f"./{made.program.name}", "rxe0"], variables={"LD_PRELOAD": ""})

        assert run_program(bench.worker, bench.port, made.program, False).status == 1
        assert sound.status == 0
    finally:
        bench.close()


@pytest.mark.lab
def test_the_mail_has_a_program_that_compiles_by_itself(command, tmp_path):
    done = command("bug-report", "rxe-arms-the-srq-limit-at-creation", "--lab", "--out", "mail")
    heading, _, source = (tmp_path / "mail").read_text().partition("-- >8 --")

    assert "Nothing has been sent" in done.stderr
    assert "  expected: srq_limit == 0\n" in heading
    compile_c(source.partition("\n")[2], tmp_path / "program")
