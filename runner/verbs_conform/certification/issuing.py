"""Makes the certificate and the bundle of a run."""

import time
from pathlib import Path
from typing import Optional

from verbs_conform_reports import certificate_pages
from verbs_conform_reports.certificate import Certificate
from verbs_conform_reports.codec import encode

from ..store.folders import make_folder, write_files
from ..store.journal import JOURNAL_FILE
from ..support.errors import UsageError
from ..support.toml import Source
from . import appraisal, archive, bundle, signing
from .assessment import assess, with_blockers
from .profiles import Profile
from .raw_results import record_from
from .redaction import redacted
from .statement import with_statement
from .waivers import waivers_in


def issue(
    journal: bytes,
    folder: Path,
    path: Path,
    profile: Profile,
    waiver_file: Optional[Source],
    vendor: str,
    product: str,
    key: Optional[Path],
) -> Certificate:
    """Writes the bundle to `path`, and its files into `folder`."""
    record_from(journal, profile)  # Reports damage clearly, before redaction can fail on it.
    journal = redacted(journal)
    results, resumed, _ = record_from(journal, profile)
    appraised = appraisal.appraise(results)
    last_line = encode({"record": appraisal.RECORD, **vars(appraised)})
    files = {JOURNAL_FILE: journal + last_line.encode() + b"\n"}
    if waiver_file:
        files[bundle.WAIVERS_FILE] = waiver_file.text.encode()
    waivers = waivers_in(waiver_file) if waiver_file else []
    certificate = with_blockers(assess(results, profile, waivers, vendor, product), results)
    certificate = with_statement(certificate, results, appraised, resumed)
    templates = certificate_pages.current_templates()
    files.update(bundle.derived_files(results, certificate, templates))
    files[bundle.TEMPLATES_FILE] = encode(templates).encode() + b"\n"
    files[bundle.CLAIM_FILE] = encode(bundle.claim_of(certificate)).encode() + b"\n"
    files[bundle.MANIFEST_FILE] = bundle.manifest_of(files)
    try:
        if key:
            files[bundle.SIGNATURE_FILE] = signing.sign(files[bundle.MANIFEST_FILE], key)
    except UsageError as error:
        raise UsageError(f"{error}\nSo {path} is unsigned.") from None
    finally:
        write_files(make_folder(folder), files)
        for stale in {bundle.WAIVERS_FILE, bundle.SIGNATURE_FILE} - set(files):
            (folder / stale).unlink(missing_ok=True)  # From before the run was resumed.
        write_files(path.parent, {path.name: archive.pack(files, int(time.time()))})
    return certificate
