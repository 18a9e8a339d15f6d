"""`verbs-conform explain`"""

import shlex
from argparse import ArgumentParser, Namespace

from verbs_conform_reports.account import Row, as_text, request_flags
from verbs_conform_reports.model import TRANSPORT_NAMES, TRANSPORTS
from verbs_conform_reports.text import printable

from ..catalogue.selection import select
from ..catalogue.suite import Entry, Suite
from ..findings import Finding, names_a_finding, shipped

_LEVELS = {
    "must": "must: the case fails where this does not hold",
    "should": "should: the case warns where this does not hold",
    "observe": "observe: providers may differ, so the case records what it sees",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "case", metavar="CASE", help="an id, a pattern for several, or the id of a finding"
    )


def main(flags: Namespace) -> int:
    suite = Suite.locate()
    catalogue, program = suite.catalogue(), suite.command()
    if names_a_finding(flags.case):
        texts = [_of_finding(shipped().named(flags.case), catalogue, program)]
    else:
        texts = [_of_case(entry, program) for entry in select(catalogue, [flags.case])]
    print(printable("\n\n".join(texts)))
    return 0


def _of_case(entry: Entry, program: str) -> str:
    rows = [
        ("requirement", entry["requirement"]),
        ("level", _level(entry)),
        *(("basis", _citation(basis)) for basis in entry["basis"]),
        ("needs", ", ".join(entry["needs"])),
        ("tags", ", ".join(entry["tags"])),
        *(("finding", _in_brief(finding)) for finding in shipped().of_case(entry["id"])),
        ("former ids", ", ".join(entry["former_ids"])),
        ("deadline", f"{entry['deadline']:g} s"),
        ("source", f"{entry['file']}:{entry['line']}"),
        ("run", shlex.join([program, entry["id"], *request_flags(entry["tags"])])),
    ]
    return _block(entry["id"], rows)


def _of_finding(finding: Finding, catalogue: list[Entry], program: str) -> str:
    ids = shipped().cases_of(finding.id)
    tags = [entry["tags"] for entry in catalogue if entry["id"] in ids]
    # --tag narrows a selection, so it helps only if every case has that tag.
    flags = request_flags(set().union(*tags)) if all(map(request_flags, tags)) else []
    rows = [
        ("title", finding.title),
        ("owner", finding.owner.value + (f" ({finding.provider})" if finding.provider else "")),
        ("cause", finding.cause),
        ("versions", finding.versions or "no fix is known"),
        (
            "harm",
            "the kernel reports a fault, so a host's run withholds it" * finding.harms_the_kernel,
        ),
        *(("case", "\n  ".join([name, *_checks(finding, name)])) for name in ids),
        ("run", shlex.join([program, "--finding", finding.id, *flags])),
    ]
    return _block(finding.id, rows)


def _checks(finding: Finding, case_id: str) -> list[str]:
    signatures = (each for each in finding.signatures if each.case == case_id)
    seen = (symptom for each in signatures for symptom in sorted(each.symptoms))
    return [f"{check}, seen {value}" for check, value in dict.fromkeys(seen)]


def _level(entry: Entry) -> str:
    """A `must` is judged as a `should` on a transport that none of its sources binds."""
    binds = entry.get("transports", TRANSPORTS)
    if entry["level"] != "must" or set(TRANSPORTS) <= set(binds):
        return _LEVELS.get(entry["level"], entry["level"])
    names = " and ".join(TRANSPORT_NAMES.get(each, each) for each in binds)
    return (
        f"must on {names}: the case fails there where this does not hold\n"
        "should on other transports, which its sources do not bind: there it only warns"
    )


def _in_brief(finding: Finding) -> str:
    facts = ", ".join(filter(None, (f"in {finding.component}", finding.fix)))
    return f"{finding.id} ({facts})\n{finding.title}"


def _block(heading: str, rows: list[Row]) -> str:
    return f"{heading}\n{as_text([row for row in rows if row[1]])}"


def _citation(basis: dict[str, str]) -> str:
    return f"({basis['kind']}) " + ": ".join(filter(None, (basis["source"], basis["gist"])))
