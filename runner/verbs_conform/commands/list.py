"""`verbs-conform list`"""

import json
from argparse import ArgumentParser, Namespace

from verbs_conform_reports.text import one_line

from ..applications import cases_relied_on, load_applications
from ..catalogue.selection import select
from ..catalogue.suite import Entry, Suite, current_ids
from ..certification.profiles import find_profile
from ..config.flags import add_selection_flags
from ..findings import cases_of_findings
from ..support.errors import UsageError

# What the catalogue holds only for the runner's own use.
_INTERNAL = ("transports", "far_end")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="an id, a prefix or a glob")
    add_selection_flags(parser.add_argument)
    parser.add_argument(
        "--profile",
        nargs="?",
        const="",
        metavar="NAME|DIR",
        help="only the cases of this certification profile (default: the newest release)",
    )
    parser.add_argument("--json", action="store_true", help="print all that each case declares")
    parser.add_argument("-v", "--verbose", action="store_true", help="add level and requirement")


def main(flags: Namespace) -> int:
    catalogue = Suite.locate().catalogue()
    among = cases_of_findings(flags.findings or ())
    if flags.applications:
        among = cases_relied_on(load_applications(catalogue, flags.applications), among)
    sets = {} if flags.profile is None else _sets_of_cases(flags.profile, catalogue)
    if flags.profile is not None:
        among = set(sets) if among is None else among.intersection(sets)
    entries = select(catalogue, flags.patterns, flags.tags or (), flags.excludes or (), among)
    if flags.json:
        declared = ({k: v for k, v in entry.items() if k not in _INTERNAL} for entry in entries)
        print("[" + ",\n ".join(map(json.dumps, declared)) + "]")
        return 0
    for entry in entries:
        print(one_line(entry["id"]))
        if flags.verbose:
            tags = "".join(f" ({tag})" for tag in entry["tags"])
            print(one_line(f"    {entry['level']}: {entry['requirement']}{tags}"))
            if sets:
                print(one_line(f"    in the profile's {', '.join(sets[entry['id']])}"))
    return 0


def _sets_of_cases(profile: str, catalogue: list[Entry]) -> dict[str, list[str]]:
    ids, sets = current_ids(catalogue), dict[str, list[str]]()
    for each in find_profile(profile or None).sets:
        for name in each.cases:
            if name not in ids:
                raise UsageError(f"this build lacks a case of that profile: {name[:200]}")
            sets.setdefault(ids[name], []).append(each.name)
    return sets
