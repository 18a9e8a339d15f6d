"""`verbs-conform verify`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from verbs_conform_reports.certificate import Standing
from verbs_conform_reports.certificate_pages import current_templates
from verbs_conform_reports.certificate_views import print_certificate
from verbs_conform_reports.console import open_console
from verbs_conform_reports.text import one_line

from ..certification.archive import unpack
from ..certification.bundle import derived_files
from ..certification.profiles import find_profile
from ..certification.rejection import NotAccepted
from ..certification.verification import verify
from ..store.folders import make_folder, refuse_earlier_run, write_files
from ..support.toml import Source

_MINOR = "conformant-with-minor-waivers"
_REQUIREMENTS = {
    "conformant": (Standing.CONFORMANT,),
    _MINOR: (Standing.CONFORMANT, Standing.WITH_WAIVERS),
    "conformant-with-waivers": (Standing.CONFORMANT, Standing.WITH_WAIVERS),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 for a sound bundle and 1 for any other. Without --require, a sound bundle may "
        "have any verdict."
    )
    add = parser.add_argument
    add("bundle", type=Path, metavar="BUNDLE", help="a .tar.gz made by `certify`")
    add(
        "--signers", type=Path, metavar="FILE", help="require a signer in this allowed_signers file"
    )
    add("--profile", metavar="NAME|DIR", help="require this profile (default: any released one)")
    add(
        "--require",
        type=str.lower,
        choices=_REQUIREMENTS,
        help="exit 1 unless the device's verdict is this one, or better",
    )
    add("--out", type=Path, metavar="DIR", help="write the reports there, made from the journal")


def main(flags: Namespace) -> int:
    signers = Source.read(flags.signers, "list of signers") if flags.signers else None
    profile = find_profile(flags.profile) if flags.profile else None
    verified = verify(unpack(flags.bundle), signers, profile)
    verdict, remarks = verified.certificate.verdict, verified.remarks
    if verified.pages_claim_more:
        caveat = (
            f"Nobody edited the bundle, but its own pages overstate the verdict, which is "
            f"{verdict.value}. {' '.join(verified.certificate.blockers)}"
        )
        if not flags.out:
            raise NotAccepted(f"{caveat} --out DIR makes pages that follow from the journal.")
        remarks = [f"{caveat} Read the pages in {flags.out} instead.", *remarks]
    else:
        remarks = ["The bundle is sound: its verdict and pages follow from its journal.", *remarks]
    if flags.out:
        files = derived_files(verified.results, verified.certificate, current_templates())
        refuse_earlier_run(flags.out, files)
        write_files(make_folder(flags.out), files)
    console = open_console()
    for line in remarks:
        console.out(one_line(line))
    print_certificate(verified.certificate, console)
    if flags.require and verdict not in _REQUIREMENTS[flags.require]:
        raise NotAccepted(f"the verdict is {verdict.value}, and --require asks for {flags.require}")
    if flags.require == _MINOR and verified.certificate.has_grave_waivers:
        raise NotAccepted(f"a waived fault is grave, and --require asks for {_MINOR}")
    return 0
