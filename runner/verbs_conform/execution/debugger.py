"""The command that stops a case in gdb."""

import os
from pathlib import Path

from verbs_conform_reports.case_ids import requirement_of

from ..support.source_lines import output_of
from .jobs import Job

_AT_A_FAILED_CHECK = "conform::detail::RecordWriter::check_failed"
_HINT = "`continue` runs to the first failed check, to a crash or to the case's end."


def gdb_command(job: Job, suite_folder: Path) -> list[str]:
    """To be followed by the scenario's command line. The providers load before a case's body."""
    name = requirement_of(job.entry["id"]).rpartition("/")[2]
    checkout = suite_folder.parents[2:3]  # Of build/lib/verbs-conform.
    commands = [
        "set breakpoint pending on",
        *(f'directory "{each}"' for each in checkout if (each / job.entry["file"]).exists()),
        f"break conform_case_{name}",
        f"break {_AT_A_FAILED_CHECK}",
        "run",
        *(rf"echo {line}\n" for line in [*_why_no_symbols(job), _HINT]),
    ]
    return ["gdb", "--quiet", *(f"--eval-command={each}" for each in commands), "--args"]


def _why_no_symbols(job: Job) -> list[str]:
    """Distributions strip even the functions' names, so that gdb can show only `?? ()`."""
    library = job.port.device.provider_library
    if job.port.remote or not library or ".debug_info" in _sections_for_gdb(library):
        return []
    name = "".join(each for each in os.path.basename(library) if each.isalnum() or each in "._-")
    return [
        f"{name} has no debug information, so gdb may show its frames as `?? ()`.",
        "Install its debug package (Debian: ibverbs-providers-dbgsym), or build rdma-core and "
        "pass --rdma-core DIR.",
    ]


def _sections_for_gdb(library: str) -> str:
    """Those of the library, and of its separate debug file if one is installed."""
    return output_of("readelf", "--wide", "--sections", "--process-links", library)
