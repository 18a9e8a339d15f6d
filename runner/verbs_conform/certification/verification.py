"""Checks a bundle, recomputing everything that can be recomputed."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from verbs_conform_reports import certificate_pages
from verbs_conform_reports.bundle_pages import junit
from verbs_conform_reports.certificate import Certificate, Waiver
from verbs_conform_reports.codec import FormatError, decode, require_format
from verbs_conform_reports.files import RESULTS_FILE
from verbs_conform_reports.model import Results

from ..store.journal import JOURNAL_FILE
from ..support.errors import UsageError
from ..support.toml import Source
from . import bundle, signing
from .appraisal import appraise, understatements
from .archive import Files
from .assessment import assess, with_blockers
from .bundle import CLAIM_FILE, MANIFEST_FILE, SIGNATURE_FILE, TEMPLATES_FILE, WAIVERS_FILE, Claim
from .profiles import Profile, find_profile, releases
from .raw_results import record_from
from .rejection import Rejected, some_of
from .statement import with_statement
from .waivers import LARGEST_FILE, waivers_in

_LARGEST_CLAIM = 64 << 10
_LARGEST_MANIFEST = _LARGEST_TEMPLATES = 1 << 20
_LARGEST_JOURNAL = 64 << 20  # The journal of a whole profile is about 2 MiB.
_LOG = re.compile(r"logs/[^/]+\.log")  # Bundles of format 1 have these.
_UNSIGNED = (
    "Unsigned. The bundle agrees with itself, but nothing proves who made it, or that its journal "
    "and checksums were not rewritten together."
)


@dataclass
class Verified:
    certificate: Certificate
    """As this version would issue it from the bundle's journal and waivers."""

    results: Results
    profile: Profile
    remarks: list[str]
    pages_claim_more: bool
    """The bundle is intact, but its format predates blockers, and one changes the verdict."""


def verify(files: Files, signers: Optional[Source], own_profile: Optional[Profile]) -> Verified:
    _check_manifest(files)
    remarks = [_check_signature(files, signers)]
    claim = _read_claim(files)
    profile = _profile_of(claim, own_profile)
    results, resumed, appraised = record_from(_file(files, JOURNAL_FILE, _LARGEST_JOURNAL), profile)
    by_its_cases = assess(results, profile, _waivers(files), claim.vendor, claim.product)
    certificate = with_blockers(by_its_cases, results)
    issued = certificate if claim.format > 1 else by_its_cases
    for subject, claimed, found in (
        ("device", claim.verdict, issued.verdict),
        ("libraries", claim.library_verdict, issued.library_verdict),
    ):
        if claimed is not found:
            raise Rejected(
                f"it calls the {subject} {claimed.value}, but its journal gives {found.value}"
            )

    expected = {JOURNAL_FILE, CLAIM_FILE, WAIVERS_FILE, MANIFEST_FILE, SIGNATURE_FILE}
    today = appraise(results)
    if claim.format < 3:
        if resumed:
            raise Rejected("the run was resumed, which its pages do not say")
        made = bundle.files_before_format_3(results, issued, claim.format)
    elif appraised:
        issued = with_statement(issued, results, appraised, resumed)
        made = bundle.derived_files(results, issued, _templates(files))
        expected.add(TEMPLATES_FILE)
        remarks += understatements(appraised, today)
    else:
        raise Rejected("its journal does not end with an appraisal")
    expected.update(made)
    if stray := [name for name in files if name not in expected and not _LOG.fullmatch(name)]:
        raise Rejected(f"these files do not belong in a bundle: {some_of(stray)}")
    meanings = {RESULTS_FILE: results, bundle.CERTIFICATE_FILE: issued}
    if edited := [n for n in made if not _follows(n, files.get(n), made[n], meanings.get(n))]:
        raise Rejected(f"these files do not follow from its journal: {some_of(edited)}")
    certificate = with_statement(certificate, results, today, resumed)
    return Verified(
        certificate, results, profile, remarks, certificate.verdict is not issued.verdict
    )


def _templates(files: Files) -> certificate_pages.Templates:
    try:
        stored = json.loads(_file(files, TEMPLATES_FILE, _LARGEST_TEMPLATES))
        templates = decode(certificate_pages.Templates, stored)
    except (ValueError, RecursionError) as error:
        raise Rejected(f"{TEMPLATES_FILE} cannot be read: {error}") from None
    if not certificate_pages.is_known(templates):
        raise Rejected(
            f"its pages were made from unknown templates. Either {TEMPLATES_FILE} was edited, or "
            "it needs a newer verbs-conform"
        )
    return templates


def _follows(name: str, stored: Optional[bytes], made: bytes, meaning: object) -> bool:
    """Whether a stored file matches the remade one. JSON may gain members, so it is decoded."""
    if stored is None or len(stored) > 4 * len(made):  # Parsing a huge one would take long.
        return False
    if name == bundle.JUNIT_FILE:
        return junit.same_document(stored, made)
    try:
        return decode(type(meaning), json.loads(stored)) == meaning if meaning else stored == made
    except (ValueError, RecursionError):
        return False


def _file(files: Files, name: str, largest: int) -> bytes:
    if name not in files:
        raise Rejected(f"it has no {name}")
    if len(files[name]) > largest:
        raise Rejected(f"its {name} is larger than the limit of {largest >> 10} KiB")
    return files[name]


def _check_manifest(files: Files) -> None:
    stored, actual = _file(files, MANIFEST_FILE, _LARGEST_MANIFEST), bundle.manifest_of(files)
    if stored != actual:
        lines = set(stored.splitlines()) ^ set(actual.splitlines())
        names = sorted({line.partition(b"  ")[2].decode(errors="replace") for line in lines})
        raise Rejected(
            f"these files were changed, added or removed: {some_of(names or [MANIFEST_FILE])}"
        )


def _check_signature(files: Files, signers: Optional[Source]) -> str:
    if SIGNATURE_FILE not in files:
        if signers:
            raise Rejected(f"it is not signed, and --signers asks for a key in {signers.path}")
        return _UNSIGNED
    signer = signing.check(files[MANIFEST_FILE], files[SIGNATURE_FILE], signers)
    if signers:
        return (
            f"Signed by {signer}. That proves who attests to the results, not that they are true."
        )
    return f"Signed with {signer}. Without --signers, nothing proves whose key that is."


def _read_claim(files: Files) -> Claim:
    try:
        stored = json.loads(_file(files, CLAIM_FILE, _LARGEST_CLAIM))
        require_format(stored.get("format") if isinstance(stored, dict) else None, bundle.FORMAT)
        return decode(Claim, stored)
    except (FormatError, ValueError, RecursionError) as error:
        raise Rejected(f"{CLAIM_FILE} cannot be read: {error}") from None


def _profile_of(claim: Claim, own_profile: Optional[Profile]) -> Profile:
    if own_profile:
        if own_profile.sha256 != claim.profile_sha256:
            raise Rejected(f"it was made with another profile than --profile {own_profile.name}")
        return Profile(claim.profile, own_profile.sets)  # Its folder may have been renamed.
    if releases().get(claim.profile) != claim.profile_sha256:
        raise Rejected(
            f"its profile {claim.profile[:60]!r} ({claim.profile_sha256[:12]}) is unknown. "
            "Use a newer verbs-conform, or name its folder with --profile"
        )
    return find_profile(claim.profile)


def _waivers(files: Files) -> list[Waiver]:
    stored = files.get(WAIVERS_FILE, b"")
    try:
        if len(stored) > 2 * LARGEST_FILE:  # UTF-16 can grow as it becomes UTF-8.
            raise ValueError(f"{WAIVERS_FILE} is too large")
        return waivers_in(Source(Path(WAIVERS_FILE), stored.decode()))
    except (UsageError, ValueError) as error:
        raise Rejected(f"its waivers cannot be read: {error}") from None
