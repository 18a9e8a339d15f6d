"""`verbs-conform waivers`"""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Optional

from verbs_conform_reports.model import Results
from verbs_conform_reports.text import counted, one_line, some

from ..certification.archive import unpack
from ..certification.drafting import draft
from ..certification.profiles import Profile, find_profile
from ..certification.verification import verify
from ..certification.waivers import read_waiver_file, waivers_in
from ..store.folders import bundle_stem, load_results, write_files
from ..support.errors import UsageError
from ..support.toml import Source


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Each draft has an empty reason, which `certify` refuses until you write one."
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a bundle, or the results of any run")
    add("--device", metavar="[HOST/]NAME[:PORT]", help="the port, if the results have several")
    add("--profile", metavar="NAME|DIR", help="default: a bundle's own, or else the newest release")
    add("--out", type=Path, metavar="FILE", help="add to this file what it lacks (default: print)")


def main(flags: Namespace) -> int:
    results, profile = _load(flags.results, flags.profile)
    results = _of_one_port(results, flags.device)
    if not profile.sets_for(transport := results.runs[0].transport):
        raise UsageError(f"profile {profile.name} has no core for {transport}")
    exists = flags.out and flags.out.exists()
    source = read_waiver_file(flags.out) if exists else Source(flags.out or Path(), "")
    drafts = draft(results, profile, waivers_in(source, drafts=True))
    source.text = "\n".join(filter(None, [source.text, *drafts]))
    if not flags.out:
        print(source.text, end="")
    elif drafts or not exists:
        waivers_in(source, drafts=True)  # An inline `waiver = [...]` cannot be added to.
        write_files(flags.out.parent, {flags.out.name: source.stored()})
    told = f"Drafted {counted(len(drafts), 'waiver')}. Write the reason of each."
    print(told if drafts else "No failure of the device lacks a waiver.", file=sys.stderr)
    return 0


def _load(path: Path, named: Optional[str]) -> tuple[Results, Profile]:
    if not bundle_stem(path):
        return load_results(path), find_profile(named)
    verified = verify(unpack(path), None, find_profile(named) if named else None)
    return verified.results, verified.profile


def _of_one_port(results: Results, wanted: Optional[str]) -> Results:
    runs = [run for run in results.runs if wanted is None or run.answers_to(wanted)]
    if len({run.tested_end for run in runs}) != 1:
        ports = some(list(dict.fromkeys(run.tested_end for run in results.runs)), 8) or "none"
        raise UsageError(one_line(f"waivers are for one port: give --device one of {ports}"))
    if runs[0].interposed:
        raise UsageError("the interposer was loaded, so these failures are not the device's")
    return replace(results, runs=runs)
