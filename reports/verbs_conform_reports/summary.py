"""The summary on the terminal."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from . import account
from .application_views import print_applications, worth_reporting
from .case_ids import parameters_of
from .conclusion import ExitCode, conclude
from .console import STYLES, plain_table
from .digest import Located, alike, digest, in_full, peer_lines
from .ends import end_lines, with_named_ends
from .fixes import fix_lines, update_command
from .fleet import groups_of, in_brief
from .model import Outcome, Results
from .owners import owner_lines
from .text import one_line

_LINES_OF_EACH_LOG = 12
_MOST_NOTICES = 30
_ALWAYS_COUNTED = (Outcome.PASS, Outcome.WARN, Outcome.FAIL, Outcome.UNSUPPORTED, Outcome.SKIP)


def print_summary(results: Results, folder: Path, console: Console) -> None:
    results = with_named_ends(results)
    brief, labels = in_brief(results)
    groups = digest(brief)
    groups.notices = digest(results).notices if brief is not results else groups.notices
    console.print()
    console.print(_table(brief, labels), soft_wrap=False)
    _print_list(console, "Peers", peer_lines(brief))
    _print_list(console, "Known findings", (each.line() for each in groups.known))
    red_title = "Differences from the baseline" if results.baseline else "Failures"
    _print_cases(console, red_title, in_full(groups.red))
    _print_cases(console, "Warnings, and failures that do not count", groups.tolerated)
    _print_list(console, "Outcomes that varied", _varying_lines(brief))
    _print_list(console, "Skipped", (f"{n:>4}  {why}" for why, n in groups.skips.most_common()))
    _print_list(console, "Ports not tested", map(str, results.untested_ports))
    _print_list(console, "Notices", _first_notices(groups.notices))
    _print_list(
        console, "The fleet", (line for each in groups_of(results) for line in each.lines())
    )
    _print_list(console, "Which end is at fault", end_lines(results))
    _print_list(console, "By owner", owner_lines(results))
    _print_list(console, "Fixed findings", fix_lines(brief))
    if command := update_command(results, str(folder)):
        _print_list(console, "If the differences are right, update the baseline with", [command])
    if results.selection.applications:
        print_applications(worth_reporting(results), console)

    conclusion = conclude(results)
    console.print(f"\nResults: {one_line(str(folder))}")
    console.print(
        one_line(f"{conclusion.word}: {conclusion.why} ({results.seconds:.1f} s)"),
        style="bold green" if conclusion.exit_code is ExitCode.GREEN else "bold red",
    )


def _table(results: Results, labels: list[str]) -> Table:
    counts = [run.counts() for run in results.runs]
    outcomes = [o for o in Outcome if o in _ALWAYS_COUNTED or any(each[o] for each in counts)]
    table = plain_table()
    for title in ("device", "transport", "provider"):
        table.add_column(title, overflow="fold")
    for outcome in outcomes:
        table.add_column(outcome.value, justify="right", overflow="fold")
    for run, label, count in zip(results.runs, labels, counts):
        names = (label, run.transport, str(run.environment.get("provider", "")))
        table.add_row(
            *(Text(one_line(name)) for name in names),
            *(Text(str(count[o]), STYLES.get(o, "") if count[o] else "dim") for o in outcomes),
        )
    return table


def _varying_lines(results: Results) -> Iterable[str]:
    for run in results.runs:
        for case in run.cases:
            if rates := account.rates(case):
                yield f"{run.name} {case.id}: {rates}"


def _first_notices(notices: list[str]) -> list[str]:
    hidden = len(notices) - _MOST_NOTICES
    return notices[:_MOST_NOTICES] + ([f"... and {hidden} more in report.html"] * (hidden > 0))


def _print_list(console: Console, title: str, lines: Iterable[str]) -> None:
    if text := "\n".join(f"  {one_line(line)}" for line in lines):
        console.print(f"\n{title}", style="bold")
        console.out(text)


def _print_cases(console: Console, title: str, cases: list[Located]) -> None:
    if cases:
        console.print(f"\n{title}", style="bold")
    for (run, case), *others in alike(cases):
        facts = account.rows(run, case, _LINES_OF_EACH_LOG)
        if others:
            parameters = " ".join(parameters_of(other.id) for _, other in others)
            facts.append(("same for", textwrap.fill(one_line(parameters), break_on_hyphens=False)))
        console.out(f"\n{account.heading(run, case)}", style=STYLES.get(case.outcome))
        console.out(account.as_text(facts))
