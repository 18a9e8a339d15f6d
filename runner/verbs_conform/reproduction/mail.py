"""A bug report as a plain-text mail, in the manner of the linux-rdma list."""

import shlex
import textwrap
from collections.abc import Iterator
from typing import Optional

from verbs_conform_reports.account import request_flags
from verbs_conform_reports.model import Case, Effect, Owner, Run
from verbs_conform_reports.text import one_line, printable

from .. import VERSION
from ..execution.judge import kernel_checks
from ..findings import Finding
from .making import Reproducer

PUBLIC_LIST = "linux-rdma@vger.kernel.org"
PRIVATE_LIST = "security@kernel.org"
_WIDTH = 72
_MOST_LOG_LINES = 60
_DRIVER_FOLDERS = {"rxe": "sw/rxe", "siw": "sw/siw"}


def reason_for_privacy(case: Case, finding: Optional[Finding]) -> str:
    """Why the bug must not go to the public list, or nothing if it may."""
    if case.harm or kernel_checks(case) or (finding and finding.harms_the_kernel):
        return "a program can make the kernel crash or warn"
    if Effect.LOST_PROTECTION in (*case.effects, *(finding.effects if finding else ())):
        return "it allows an access without the right to it"
    return "it may be a security hole" if finding and finding.cause_withheld else ""


def advice(case: Case, run: Run, finding: Optional[Finding]) -> str:
    """Where to send the mail. This is for its sender, and no part of it."""
    owner = finding.owner if finding else case.owner
    folder = _DRIVER_FOLDERS.get(run.provider, f"hw/{run.provider}")
    folder = "core" if owner is Owner.KERNEL else folder
    lists = f"`scripts/get_maintainer.pl -f drivers/infiniband/{folder}` in Linux"
    if owner in (Owner.LIBIBVERBS, Owner.LIBRDMACM):
        lists = "MAINTAINERS in rdma-core"
    elif owner is not Owner.KERNEL:
        lists += ", or for the provider MAINTAINERS in rdma-core"
    if reason := reason_for_privacy(case, finding):
        where = (
            f"REPORT THIS PRIVATELY, because {reason}. Do not send it to a public list or tracker, "
            "and do not publish the reproducer. Send it as plain text, with no attachment, to "
            f"{PRIVATE_LIST}, as Linux's Documentation/process/security-bugs.rst describes. "
            "rdma-core names no private address, so write to its maintainers if the fault lies "
            f"there. For the maintainers, see {lists}."
        )
    else:
        where = (
            f"Send it as plain text, with no attachment, to {PUBLIC_LIST}. That list takes the "
            f"bugs of the kernel and of rdma-core. For the maintainers to copy, see {lists}."
        )
    if finding and finding.fixed_in:
        where += f" This bug is {finding.fix}, so report it only to ask for a backport."
    if run.is_model:
        where += " The device is a model, so confirm the bug on hardware first if you can."
    return textwrap.fill(f"Nothing has been sent. {where}", 100)


def mail(
    case: Case,
    run: Run,
    finding: Optional[Finding],
    reproducer: Optional[Reproducer],
    why_none: str,
) -> str:
    owner = finding.owner if finding else case.owner
    subsystems = {
        Owner.KERNEL: "RDMA/core",
        Owner.LIBIBVERBS: "libibverbs",
        Owner.LIBRDMACM: "librdmacm",
    }
    subsystem = subsystems.get(owner or Owner.DEVICE, f"RDMA/{run.provider}")
    title = finding.title if finding else f"Not so: {case.requirement}"
    heading = [
        f"To: {PRIVATE_LIST if reason_for_privacy(case, finding) else PUBLIC_LIST}",
        f"Subject: [BUG] {one_line(f'{subsystem}: {title}')}",
        "Content-Type: text/plain; charset=UTF-8",
    ]
    parts = ["\n".join(heading), *_account(case, run, finding, reproducer)]
    if reproducer:
        parts += [
            _filled(
                f"The program below shows it. Here it {_ending(reproducer)}. "
                "It needs only rdma-core, and takes the name of the device."
            ),
            f"-- >8 -- {reproducer.name}.c\n{reproducer.source.rstrip()}",
        ]
    else:
        flags = ["--device", run.device, *request_flags(case.tags), "--trace"]
        command = ["verbs-conform", case.id, *flags]
        parts.append(
            _filled(f"I have no C program for it, because {why_none}. This command shows it:")
        )
        parts.append(f"  {shlex.join(command)}")
    return printable("\n\n".join(parts)) + "\n"


def _ending(reproducer: Reproducer) -> str:
    status = reproducer.ending.status
    return "brings the machine down" if status is None else f"exits with {status}"


def _account(
    case: Case, run: Run, finding: Optional[Finding], reproducer: Optional[Reproducer]
) -> Iterator[str]:
    yield "Hi,"
    if finding:
        yield _filled(f"{finding.title}.")
    yield _filled(f"The rule: {case.requirement}.")
    if case.basis:
        yield "Its source, in my words:\n" + "\n".join(
            _filled(f"{each.source}: {each.gist}", "  - ") for each in case.basis
        )
    yield "\n".join(_expected_and_seen(case, reproducer))
    log = case.kernel_log or case.console_log.splitlines()[-_MOST_LOG_LINES:]
    if kernel_checks(case) and log:
        lines = [line for each in log for line in each.splitlines()][:_MOST_LOG_LINES]
        yield "The kernel's log:\n\n" + "\n".join(f"  {line}" for line in lines)
    if finding and not finding.cause_withheld:
        yield _filled(f"The cause, as far as I can tell: {finding.reason}")
    facts = run.environment
    rows = [
        ("Linux", f"{facts['kernel']} ({facts['architecture']})"),
        ("rdma-core", facts["rdma_core"]),
        ("device", f"{facts['provider']}, {run.transport}, firmware {facts['firmware']}"),
        ("", "a software model of the card, not hardware" * run.is_model),
        ("", "in a QEMU guest" * bool(facts.get("lab"))),
        ("", f"distorted on purpose by {run.interposed}" * bool(run.interposed)),
        (
            "first bad",
            f"{finding.since}, the oldest release that I saw it in"
            if finding and finding.since
            else "not known",
        ),
        ("status", finding.fix_and_commit if finding else ""),
    ]
    yield "Versions:\n" + "\n".join(
        f"  {name:<10} {one_line(str(text))}" for name, text in rows if text
    )
    yield _filled(f"Found by verbs-conform {VERSION}, with its case {case.id}.")


def _expected_and_seen(case: Case, reproducer: Optional[Reproducer]) -> list[str]:
    if reproducer and reproducer.ending.verdict:
        return [f"  {line}" for line in reproducer.ending.verdict]
    if not case.failed_checks:
        return [_filled(case.message, "  seen:     ")]
    check = case.failed_checks[0]
    return [_filled(check.expected, "  expected: "), _filled(check.seen, "  seen:     ")]


def _filled(text: str, label: str = "") -> str:
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
