"""Shows the applications' verdicts: on a terminal, in summary.md and as rows for report.html."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .applications import Assessment, Prognosis, Reason, assess
from .console import plain_table
from .markdown_text import code, section
from .matrix import columns_of
from .model import Results, Run
from .text import counted, one_line, some

_STYLES = {Prognosis.WORKS: "green", Prognosis.CAVEAT: "yellow", Prognosis.WILL_NOT_WORK: "red"}
_MOST_PORTS = 4
_ROOM_IN_MARKDOWN = 6000


@dataclass
class Port:
    """A port's runs as one, since an application plays both roles."""

    label: str
    run: Run
    assessments: list[Assessment]


@dataclass
class Answer:
    assessment: Assessment
    labels: list[str] = field(default_factory=list)
    """The ports that share it."""

    @property
    def ports(self) -> str:
        return some(self.labels, _MOST_PORTS)


def assess_ports(*all_results: Results) -> list[Port]:
    joined: dict[object, tuple[str, Run, Results]] = {}
    for column in columns_of(all_results):
        run = column.run
        label = column.label.replace(f" as {run.role}", " with its peer")
        key = (id(column.results), run.host, run.port_name)
        _, port, _ = joined.setdefault(key, (label, replace(run, cases=[]), column.results))
        port.cases += run.cases
    return [
        Port(label, run, [assess(each, run) for each in results.applications])
        for label, run, results in joined.values()
    ]


def answers_by_application(ports: Sequence[Port]) -> list[list[Answer]]:
    rows: dict[str, list[Answer]] = {}
    for port in ports:
        for assessment in port.assessments:
            row = rows.setdefault(assessment.name, [])
            if not (same := next((a for a in row if a.assessment == assessment), None)):
                row.append(same := Answer(assessment))
            same.labels.append(port.label)
    return list(rows.values())


def worth_reporting(*all_results: Results) -> list[list[Answer]]:
    """Nothing for a run that was about something else, and has too few cases for any answer."""
    ports = assess_ports(*all_results)
    asked = any(results.selection.applications for results in all_results)
    answered = any(
        each.prognosis is not Prognosis.UNKNOWN and _rests_on_cases(each)
        for port in ports
        for each in port.assessments
    )
    return answers_by_application(ports) if asked or answered else []


def _rests_on_cases(assessment: Assessment) -> bool:
    ruled_out = assessment.prognosis is Prognosis.WILL_NOT_WORK
    return not ruled_out or any(reason.case_ids for reason in assessment.reasons)


def evidence(assessment: Assessment) -> str:
    if assessment.checked_with:
        return f"checked against {assessment.checked_with}"
    return "source only read"


def gist(assessment: Assessment) -> str:
    """The gravest reason, or else what the verdict rests on."""
    if not assessment.reasons:
        return f"meets its needs, and passes {counted(assessment.cases_passed, 'case')} for it"
    first, *others = assessment.reasons
    return first.text + (f" (and {counted(len(others), 'more reason')})" if others else "")


def print_applications(rows: list[list[Answer]], console: Console) -> None:
    """The reasons first, so that the table is what stays on the screen."""
    for row in rows:
        first = row[0].assessment
        heading = one_line(f"{first.title} {first.version} ({evidence(first)})")
        console.out(f"\n{heading}", style="bold")
        _print_wrapped(console, first.note, "  ", "  ")
        for answer in row:
            verdict = answer.assessment.prognosis
            console.out(one_line(f"  {answer.ports}: {verdict.value}"), style=_STYLES.get(verdict))
            for reason in answer.assessment.reasons:
                _print_reason(console, reason)
            if not answer.assessment.reasons:
                _print_wrapped(console, gist(answer.assessment), "    - ", "      ")
    if len(rows) > 1:
        console.print()
        console.print(_table(rows), soft_wrap=False)


def _print_reason(console: Console, reason: Reason) -> None:
    _print_wrapped(console, reason.text, "    - ", "      ")
    facts = {"case": some(reason.case_ids, 1), "finding": some(reason.findings, 3)}
    for label, value in {**facts, "source": reason.seen}.items():
        if value:
            console.out(one_line(f"        {label:<8} {value}"), style="dim")


def _print_wrapped(console: Console, text: str, first: str, later: str) -> None:
    wrapper = textwrap.TextWrapper(min(console.width, 100), first, later, break_on_hyphens=False)
    for line in wrapper.wrap(one_line(text)):
        console.out(line)


def _table(rows: list[list[Answer]]) -> Table:
    """Ports with the same verdicts share a column."""
    verdicts: dict[str, list[Prognosis]] = {}
    for answer in (answer for row in rows for answer in row):
        for label in answer.labels:
            verdicts.setdefault(label, []).append(answer.assessment.prognosis)
    columns: dict[tuple[Prognosis, ...], list[str]] = {}
    for label, column in verdicts.items():
        columns.setdefault(tuple(column), []).append(label)
    table = plain_table()
    for heading in ("application", "--app", *(some(each, 2) for each in columns.values())):
        table.add_column(Text(one_line(heading)), overflow="fold")
    for row, *cells in zip(rows, *columns):
        first = row[0].assessment
        title = first.title + ("" if first.checked_with else " *")
        table.add_row(
            *(Text(one_line(each)) for each in (title, first.name)),
            *(Text(each.value, _STYLES.get(each, "")) for each in cells),
        )
    if not all(row[0].assessment.checked_with for row in rows):
        table.caption = "* Its source was only read."
        table.caption_justify = "left"
    return table


def markdown_blocks(results: Results) -> list[str]:
    items = []
    for row in worth_reporting(results):
        first = row[0].assessment
        lines = [f"- {code(first.title)}" + ("" if first.checked_with else " (source only read)")]
        for answer in row:
            found = answer.assessment
            why = f": {code(gist(found))}" if found.reasons else ""
            lines.append(f"  - **{found.prognosis.value}** on {code(answer.ports)}{why}")
        items.append("\n".join(lines))
    return section("Applications", items, _ROOM_IN_MARKDOWN)
