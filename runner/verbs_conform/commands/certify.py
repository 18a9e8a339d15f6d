"""`verbs-conform certify`"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Optional

from verbs_conform_reports.capabilities import tests_a_limit
from verbs_conform_reports.certificate import Standing
from verbs_conform_reports.certificate_views import print_certificate
from verbs_conform_reports.conclusion import ExitCode
from verbs_conform_reports.console import open_console
from verbs_conform_reports.model import INTERPOSE_VARIABLE, Results
from verbs_conform_reports.text import one_line

from ..applications import cases_relied_on, load_applications, shipped_names
from ..catalogue import private
from ..catalogue.suite import Suite, current_ids
from ..certification import signing
from ..certification.archive import unpack
from ..certification.assessment import cases_by_any_id
from ..certification.bundle import WAIVERS_FILE
from ..certification.issuing import issue
from ..certification.profiles import Profile, find_profile
from ..certification.rejection import some_of
from ..certification.verification import verify
from ..certification.waivers import read_waiver_file, require_known_cases, waivers_in
from ..config.flags import borrow_flags
from ..config.settings import RunSettings
from ..session.progress import TerminalDisplay
from ..session.session import Observer, Session, open_session
from ..store.folders import bundle_stem
from ..store.journal import JOURNAL_FILE
from ..support.errors import UsageError
from ..support.toml import Source

# The flags of `run` that cannot leave a case out, repeat it or weaken its checks.
_RUN_FLAGS = (
    "--lab --kernel --rdma-core --device --gid-index --address --jobs --timeout-scale "
    "--host --slurm --host-wait --peer --peer-kernel --peer-gid-index --peer-address "
    "--scripted-peer --resume --app"
)
_OWN_HELP = {
    "--device": "the port to certify (default: the only active one)",
    "--host": "run there, through ssh",
    "--jobs": "cases in flight (default: 1, or up to two guests a CPU in the lab)",
    "--resume": "finish the run for --out; give its flags again",
    "--app": "also assess this application; a released profile assesses all that ship",
}
_EXIT_CODES = {Standing.NOT_CONFORMANT: ExitCode.RED, Standing.INCOMPLETE: ExitCode.INCOMPLETE}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Exits 0 if conformant, with or without waivers; 1 if not; 2 if incomplete."
    add = parser.add_argument
    add("--vendor", type=_name, help="who attests to the result")
    add("--product", type=_name, help="the name that the certificate gives it")
    add(
        "--out", dest="bundle", type=Path, metavar="BUNDLE.tar.gz", required=True, help="a new file"
    )
    add("--profile", metavar="NAME|DIR", help="a release or a folder (default: the newest release)")
    add("--waivers", type=Path, metavar="FILE", help="failures to accept, each with its reason")
    add("--sign", type=Path, metavar="KEY", help="sign the bundle with this SSH key")
    add(
        "--from",
        dest="earlier",
        type=Path,
        metavar="BUNDLE",
        help="run nothing: take that bundle's results, and its names and waivers unless given",
    )
    borrow_flags(add, _RUN_FLAGS, _OWN_HELP)


def main(flags: Namespace) -> int:
    flags.out = folder = _folder_beside(flags.bundle, flags.resume)
    waivers = read_waiver_file(flags.waivers) if flags.waivers else None
    if flags.sign:
        signing.sign(b"", flags.sign)  # Reject a bad key before the run, not after it.
    if flags.earlier:
        journal, profile, waivers = _take_earlier(flags, waivers)
    else:
        profile = find_profile(flags.profile)
        _run(flags, profile, waivers)
        journal = (folder / JOURNAL_FILE).read_bytes()

    certificate = issue(
        journal, folder, flags.bundle, profile, waivers, flags.vendor, flags.product, flags.sign
    )
    console = open_console()
    console.out(one_line(f"Bundle: {flags.bundle}. Its files are also in {folder}."))
    print_certificate(certificate, console)
    return _EXIT_CODES.get(certificate.verdict, ExitCode.GREEN)


class _ProgressOnly(TerminalDisplay):
    def summarise(self, results: Results, folder: Path) -> None:
        """Prints nothing, because the certificate replaces the summary."""


def _name(text: str) -> str:
    if not 0 < len(text.strip()) <= 200:
        raise ArgumentTypeError("a name has 1 to 200 characters")
    return text.strip()


def _folder_beside(path: Path, resume: bool) -> Path:
    """The run is kept beside the bundle, so that a host that crashes leaves its journal."""
    if not (stem := bundle_stem(path)):
        raise UsageError(f"--out must name a file that ends in .tar.gz, not {path}")
    folder = path.with_name(stem)
    if not resume:
        for taken in filter(Path.exists, (path, folder)):
            remedy = "finish its run with --resume, or " * (folder / JOURNAL_FILE).exists()
            raise UsageError(f"{taken} exists already; {remedy}give --out another name")
    elif path.exists() and not _is_of_the_run_in(folder, path):
        raise UsageError(f"{path} is not of the run in {folder}, so --resume would not replace it")
    return folder


def _is_of_the_run_in(folder: Path, path: Path) -> bool:
    packed, journal = unpack(path).get(JOURNAL_FILE), folder / JOURNAL_FILE
    return bool(packed and journal.is_file() and journal.read_bytes().startswith(packed))


def _take_earlier(
    flags: Namespace, waivers: Optional[Source]
) -> tuple[bytes, Profile, Optional[Source]]:
    """The journal, profile and waivers to issue again. Also fills in the names in `flags`."""
    if RunSettings.from_flags(flags) != RunSettings.from_flags(Namespace(out=flags.out)):
        raise UsageError("--from runs nothing, so it takes no flag that says where or how to run")
    files = unpack(flags.earlier)
    earlier = verify(files, None, find_profile(flags.profile) if flags.profile else None)
    flags.vendor = flags.vendor or earlier.certificate.vendor
    flags.product = flags.product or earlier.certificate.product
    if waivers:
        _check_waivers(waivers, earlier.profile, cases_by_any_id(earlier.results.runs[0]))
    elif WAIVERS_FILE in files:
        waivers = Source(Path(WAIVERS_FILE), files[WAIVERS_FILE].decode())
    return files[JOURNAL_FILE], earlier.profile, waivers


def _check_waivers(waivers: Source, profile: Profile, cases: Mapping[str, object]) -> None:
    """`cases` maps each current or former id to its case. A file may serve several transports."""
    names = [name for each in profile.sets for name in each.cases]
    listed = {id(cases[name]) for name in names if name in cases}
    aliases = [name for name, case in cases.items() if id(case) in listed]
    require_known_cases(waivers_in(waivers), names + aliases, waivers.path)


def _run(flags: Namespace, profile: Profile, waivers: Optional[Source]) -> None:
    if not (flags.vendor and flags.product):
        raise UsageError("give --vendor and --product, the names for the certificate")
    chosen, catalogue = RunSettings.from_flags(flags), Suite.locate().catalogue()
    if len(chosen.placement.hosts) > 1:
        raise UsageError("a certificate is for one port: give --host once")
    if (
        not chosen.placement.lab
    ):  # So that each report of the kernel has a case that a waiver can name.
        chosen.placement.jobs = chosen.placement.jobs or 1
    if chosen.cases.timeout_scale < 1:
        raise UsageError("--timeout-scale must be at least 1, or a late event could go unseen")
    ids, entries = current_ids(catalogue), {entry["id"]: entry for entry in catalogue}
    if waivers:
        _check_waivers(waivers, profile, {name: entries[ids[name]] for name in ids})
    # A vendor may add an application to a released profile's, but not leave one out.
    names = [*(shipped_names() if profile.released else ()), *chosen.selection.applications]
    applications = load_applications(catalogue, names) if names else []
    chosen.selection.applications = []
    with open_session(chosen, _ProgressOnly(False)) as session:
        session.plan.heading.applications = applications
        _execute(profile, session, ids)


def _execute(profile: Profile, session: Session, ids: dict[str, str]) -> None:
    port = session.workers.only_port()
    if INTERPOSE_VARIABLE in port.host.variables:
        raise UsageError(f"{INTERPOSE_VARIABLE} is set: a distorted provider cannot be certified")
    if port.is_model:
        raise UsageError(f"{port.device.name} is a model in the lab, so it cannot be certified")
    listed = profile.cases_for(port.port.transport)
    if not listed:
        raise UsageError(f"profile {profile.name} has no core for {port.port.transport}")
    candidates = session.candidates()
    entries = {entry["id"] for _, entry in candidates}
    if absent := [name for name in listed if ids.get(name) not in entries]:
        raise UsageError(
            f"this build lacks cases of profile {profile.name}, or runs them only on request: "
            + some_of(absent)
        )
    relied_on = cases_relied_on(session.plan.heading.applications)
    wanted = {ids[name] for name in listed}
    wanted |= {name for name in relied_on if not name.startswith(private.ID_PREFIX)}
    if profile.released:  # For the capability sheet.
        wanted |= set(filter(tests_a_limit, entries))
    jobs = [(run, e) for run, e in candidates if run.port == port.name and e["id"] in wanted]
    session.execute(jobs, Observer())
