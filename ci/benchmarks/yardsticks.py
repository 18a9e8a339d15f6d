"""What the suite is measured against, in guests like its own."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from shell_program import write_program

from verbs_conform import lab
from verbs_conform.lab.archive import debian_files
from verbs_conform_reports.case_ids import scenario_of

from .in_turns import Times
from .process import BUILD


def cases_and_bare_forks(case_ids: Sequence[str], scratch: Path) -> Times:
    """Times those cases on rxe, in turns with the bare fork."""
    listing = scratch / "cases.json"
    binary_of_case = {each: scenario_of(each) for each in case_ids}
    listing.write_text(json.dumps(binary_of_case))
    command = (Path(__file__).with_name("in_turns.py"), BUILD / "lib", listing)
    output = _output_in_a_guest(shlex.join([sys.executable, *map(str, command)]), scratch / "turns")
    try:
        return Times(*json.loads(output))
    except ValueError:
        raise SystemExit(f"The cases could not be timed:\n{output[-2000:]}") from None


def upstream_tests(scratch: Path) -> tuple[int, float]:
    """How many of rdma-core's Python tests execute on rxe, and their seconds without the start."""
    root = debian_files("rdma-core-tests", ["rdma-core", "python3-pyverbs"])
    output = _output_in_a_guest(
        f"cp -r {shlex.quote(str(root))}/usr/share/doc/rdma-core/tests . && gunzip -rf tests\n"
        f"PYTHONPATH={shlex.quote(str(root))}/usr/lib/python3/dist-packages "
        "/usr/bin/python3 tests/run_tests.py --dev rxe0",
        scratch / "upstream",
    )
    ran = re.search(r"^Ran (\d+) tests in ([\d.]+)s", output, re.MULTILINE)
    skipped = re.search(r"skipped=(\d+)", output)
    if not ran:
        raise SystemExit(f"rdma-core's tests did not run:\n{output[-2000:]}")
    return int(ran[1]) - int(skipped[1] if skipped else 0), float(ran[2])


def _output_in_a_guest(script: str, folder: Path) -> str:
    write_program(folder / "agent", f'exec >"$4" 2>&1\necho\n{script}\nsleep 1')
    with lab.Guest(lab.prepare(lab.DEFAULT_KERNEL, print), folder, folder / "log") as guest:
        return guest.start().makefile(errors="replace").read()
