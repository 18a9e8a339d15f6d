"""`verbs-conform apps`"""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path

from verbs_conform_reports.application_views import (
    Port,
    answers_by_application,
    assess_ports,
    print_applications,
)
from verbs_conform_reports.applications import Prognosis
from verbs_conform_reports.conclusion import ExitCode
from verbs_conform_reports.console import open_console
from verbs_conform_reports.model import Case, Results, Run
from verbs_conform_reports.text import one_line

from ..applications import load_applications, shipped_names
from ..catalogue.suite import Suite, current_ids
from ..config.flags import borrow_flags
from ..config.settings import RunSettings
from ..session.progress import TerminalDisplay
from ..session.session import Observer, open_session
from ..store.folders import load_results
from ..support.errors import UsageError

_RUN_FLAGS = (
    "--app --lab --kernel --module --rdma-core --device --gid-index --address --jobs "
    "--timeout-scale --host --slurm --host-wait --peer --peer-kernel --peer-gid-index "
    "--peer-address --interpose --out"
)
_OWN_HELP = {"--app": "only this application, or one described in a file; repeat for several"}
_JSON_FORMAT = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [RESULTS | --device NAME] [options]"
    parser.epilog = (
        f"applications: {', '.join(shipped_names())}\n\nexit codes:\n"
        "  0  each should work, perhaps with a caveat\n  1  one will not work\n"
        "  2  the results cannot tell"
    )
    parser.add_argument(
        "results",
        type=Path,
        nargs="?",
        metavar="RESULTS",
        help="judge by these results (default: run the cases that the applications rely on)",
    )
    parser.add_argument("--json", action="store_true", help="print the verdicts as data")
    borrow_flags(parser.add_argument, _RUN_FLAGS, _OWN_HELP)


def main(flags: Namespace) -> int:
    settings = RunSettings.from_flags(flags)
    with redirect_stdout(sys.stderr) if flags.json else nullcontext():
        results = _stored(flags.results, settings) if flags.results else _run(settings)
    ports = assess_ports(results)
    if flags.json:
        print(json.dumps(_as_data(ports, results), indent=1))
    else:
        print_applications(answers_by_application(ports), open_console())
        for line in _remarks(ports, results):
            print(f"\n{one_line(line)}")
    verdicts = {each.prognosis for port in ports for each in port.assessments}
    if Prognosis.WILL_NOT_WORK in verdicts:
        return ExitCode.RED
    left_open = Prognosis.UNKNOWN in verdicts or not ports or results.missed_ports
    return ExitCode.INCOMPLETE if left_open else ExitCode.GREEN


def _stored(path: Path, settings: RunSettings) -> Results:
    """Judged by today's descriptions, not by those that the results hold."""
    plain = RunSettings.from_flags(Namespace())
    if replace(settings, selection=plain.selection) != plain:
        raise UsageError("give either RESULTS, or the flags of a new run such as --device")
    catalogue = Suite.locate().catalogue()
    applications = load_applications(catalogue, settings.selection.applications)
    results, ids = load_results(path), current_ids(catalogue)
    for case in (case for run in results.runs for case in run.cases):
        if ids.get(case.id, case.id) != case.id:  # A case that is changed needs its own memory.
            case.id = ids[case.id]
    return replace(results, applications=applications)


def _run(settings: RunSettings) -> Results:
    settings.selection.applications = settings.selection.applications or shipped_names()
    with open_session(settings, _ProgressOnly(False)) as session:
        return session.execute(session.candidates(), Observer())


class _ProgressOnly(TerminalDisplay):
    """The verdicts say which failures matter, so none is printed as it happens."""

    def tell_of(self, run: Run, case: Case) -> None:
        pass

    def summarise(self, results: Results, folder: Path) -> None:
        self.say(f"Results: {folder}")


def _remarks(ports: list[Port], results: Results) -> list[str]:
    remarks = [f"Not tested: {port}" for port in results.missed_ports]
    if not ports:
        remarks.append("No port was tested, so nothing can be told.")
    if any(each.prognosis is Prognosis.UNKNOWN for port in ports for each in port.assessments):
        remarks.append("`verbs-conform apps --device NAME` runs every case that a verdict takes.")
    return remarks


def _as_data(ports: list[Port], results: Results) -> dict[str, object]:
    return {
        "format": _JSON_FORMAT,
        "ports": [
            {
                "host": port.run.host,
                "device": port.run.device,
                "port": port.run.port,
                "transport": port.run.transport,
                "peer": port.run.peer,
                "model": port.run.is_model,
                "interposed": port.run.interposed,
                "applications": [asdict(each) for each in port.assessments],
            }
            for port in ports
        ],
        "untested_ports": [asdict(each) for each in results.untested_ports],
    }
