"""What a bundle holds: the raw files, those derived from them, the claim and the manifest."""

import hashlib
from dataclasses import dataclass

from verbs_conform_reports import certificate_pages
from verbs_conform_reports.bundle_pages import html, junit
from verbs_conform_reports.certificate import Certificate, Standing
from verbs_conform_reports.codec import decode, encode
from verbs_conform_reports.files import RESULTS_FILE
from verbs_conform_reports.model import Results

from .archive import Files

# Format 2 added the certificate's blockers, and the verdict as a test in junit.xml.
# Format 3 added the statement, the journal's appraisal, and the pages' templates.
FORMAT = 3
CERTIFICATE_FILE = "certificate.json"
JUNIT_FILE = "junit.xml"
CLAIM_FILE = "claim.json"
TEMPLATES_FILE = "templates.json"
WAIVERS_FILE = "waivers.toml"
MANIFEST_FILE = "SHA256SUMS"
SIGNATURE_FILE = "SHA256SUMS.sig"


@dataclass
class Claim:
    """What the bundle asserts, and what `verify` needs to check it."""

    format: int
    vendor: str
    product: str
    profile: str
    profile_sha256: str
    verdict: Standing
    library_verdict: Standing


def claim_of(certificate: Certificate) -> Claim:
    return decode(Claim, {**vars(certificate), "format": FORMAT})


def derived_files(
    results: Results, certificate: Certificate, templates: certificate_pages.Templates
) -> Files:
    """The files made from the results. Their bytes must stay stable: `verify` compares them."""
    pages = certificate_pages.render(templates, results, certificate)
    return {**_data_files(results, certificate, FORMAT), **pages}


def files_before_format_3(results: Results, certificate: Certificate, form: int) -> Files:
    return {
        **_data_files(results, certificate, form),
        "certificate.html": html.certificate_page(results, certificate),
        "report.html": html.report_page(results, certificate),
    }


def _data_files(results: Results, certificate: Certificate, form: int) -> Files:
    return {
        RESULTS_FILE: encode(results).encode() + b"\n",
        JUNIT_FILE: junit.render(results, certificate if form > 1 else None),
        CERTIFICATE_FILE: encode(certificate).encode() + b"\n",
    }


def manifest_of(files: Files) -> bytes:
    """The checksums of the files, in sha256sum's format."""
    names = sorted(set(files) - {MANIFEST_FILE, SIGNATURE_FILE})
    lines = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in names)
    return "".join(lines).encode(errors="backslashreplace")
