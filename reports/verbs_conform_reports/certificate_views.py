"""A certificate on the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .certificate import Certificate, FaultKind, Role, WaiverUse
from .console import plain_table
from .model import Effect
from .text import counted, one_line, some

_WORDS = {
    **{FaultKind(effect.value): effect.words for effect in Effect},
    FaultKind.MISSING_FEATURE: "a missing required feature",
    FaultKind.NOT_JUDGED: "not known, as the case could not be set up",
}


def print_certificate(certificate: Certificate, console: Console) -> None:
    console.print()
    console.print(_table(certificate), soft_wrap=False)
    for heading, lines in {
        "Applications": [
            f"{each.title}: {each.prognosis.value}" + "".join(f": {r}" for r in each.reasons[:1])
            for each in certificate.applications
        ],
        "Waivers": [line for use in certificate.waivers for line in _waiver_lines(use)],
        "Conditions": list(_conditions(certificate)),
    }.items():
        if lines:
            console.out(f"\n{heading}", style="bold")
            console.out("\n".join(f"  {one_line(line)}" for line in lines))
    console.print()
    for line in certificate.blockers:
        console.out(one_line(f"Rules out a conformant verdict: {line}"), style="red")
    subject = f"{certificate.vendor} {certificate.product}, {certificate.profile_words()}"
    clean = certificate.conformant and not certificate.has_grave_waivers
    console.out(
        one_line(f"{subject}: {certificate.verdict.value.upper()}: {certificate.why}"),
        style="bold green" if clean else "bold red",
    )


def _table(certificate: Certificate) -> Table:
    table = plain_table()
    table.add_column("set", overflow="fold")
    table.add_column("verdict")
    for title in certificate.counts(certificate.sets[0]):
        table.add_column(title, justify="right")
    for each in (each for each in certificate.sets if each.role is not Role.LIBRARY):
        table.add_row(
            Text(one_line(each.name)),
            each.standing.value,
            *map(str, certificate.counts(each).values()),
        )
    return table


def _waiver_lines(use: WaiverUse) -> Iterator[str]:
    waiver = use.waiver
    if use.faults:
        effect = f"waives {sum(len(fault.cases) for fault in use.faults)}"
    elif use.for_this_device:
        effect = "not needed"
    else:
        effect = f"for another {use.other_version.replace('_', ' ') or 'device'}"
    words = ": ".join(filter(None, (waiver.title, waiver.reason)))
    yield f"Waiver ({effect}): {words} {waiver.link}".rstrip()
    if use.faults:
        yield f"  goes wrong: {', '.join(_WORDS[kind] for kind in use.kinds)}"
        yield f"  required:   {some(list(dict.fromkeys(f.requirement for f in use.faults)), 1)}"


def _conditions(certificate: Certificate) -> Iterator[str]:
    yield from certificate.conditions
    if certificate.resumed:
        yield "The run was interrupted, and then resumed."
    if cases := sum(len(fault.cases) for fault in certificate.host_faults):
        yield (
            f"In all, {counted(cases, 'case')} failed through bugs of the host's libraries or of "
            "the core of Linux. Those are not the device's, and have no part in its verdict."
        )
