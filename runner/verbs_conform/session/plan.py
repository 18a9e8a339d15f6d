"""Selects the cases of a run, and writes its plan at the head of the journal."""

import hashlib
from datetime import datetime, timezone
from pathlib import Path
from typing import Optional

from verbs_conform_reports.capabilities import tested_by
from verbs_conform_reports.codec import decode
from verbs_conform_reports.model import (
    FORMAT,
    RESPONDER,
    BaselineUsed,
    Policy,
    Results,
    Selection,
    SuiteVersion,
)

from ..applications import cases_relied_on, load_applications
from ..baseline import read_baseline
from ..baseline.model import Baseline
from ..catalogue.selection import select_to_run
from ..catalogue.shards import take_shard
from ..catalogue.suite import Suite, current_ids
from ..config.settings import RunSettings
from ..execution.jobs import Job
from ..findings import cases_of_findings
from ..store.journal import DECLARED, JOURNAL_FILE, Journal
from ..support.errors import UsageError
from .resume import this_boot


class Plan:
    """All that can be known, or refused, before a machine starts."""

    def __init__(self, suite: Suite, settings: RunSettings) -> None:
        chosen, output = settings.selection, settings.output
        catalogue, shard = suite.catalogue(), None
        applications = load_applications(catalogue, chosen.applications)
        among = cases_of_findings(chosen.findings)
        if chosen.applications:
            among = cases_relied_on(applications, among)
        self.entries = select_to_run(
            catalogue, chosen.patterns, chosen.tags, chosen.excludes, among
        )
        if chosen.shard:
            shard, self.entries = take_shard(self.entries, *chosen.shard)
        if settings.placement.role == RESPONDER and not any(e["far_end"] for e in self.entries):
            raise UsageError(
                "no selected case has its far end on the peer, so none has a responder"
            )
        self.heading = Results(
            FORMAT,
            decode(SuiteVersion, suite.version()),
            started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            selection=Selection(
                chosen.patterns,
                chosen.tags,
                chosen.excludes,
                chosen.repeat,
                shard,
                chosen.findings,
                bool(settings.placement.devices),
                [each.name for each in applications] if chosen.applications else [],
            ),
            applications=applications,
            policy=Policy(
                output.strict_gate, output.allow_fixed, bool(settings.placement.rdma_core)
            ),
        )
        self.baseline: Optional[Baseline] = None
        if output.baseline:
            self.baseline = baseline = read_baseline(output.baseline, current_ids(catalogue))
            baseline.check_reasons()
            digest = hashlib.sha256(baseline.source.text.encode()).hexdigest()
            self.heading.baseline = BaselineUsed(str(output.baseline), baseline.findings, digest)


def begin_journal(folder: Path, heading: Results, jobs: list[Job]) -> Journal:
    members = ("suite", "started", "selection", "policy", "baseline", "untested_ports")
    session = {
        "applications": heading.applications,
        "boot": this_boot(heading.started),
        **{name: getattr(heading, name) for name in members},
    }
    entries = {job.entry["id"]: job.entry for job in jobs}
    plan = [
        {k: v for k, v in entry.items() if k in DECLARED}
        | {"capabilities": tested_by(name, entry["needs"])}
        for name, entry in entries.items()
    ]
    ids: list[list[str]] = [[] for _ in heading.runs]
    for job in jobs:
        ids[job.run].append(job.entry["id"])
    try:
        journal = Journal.create(folder / JOURNAL_FILE, session)
        journal.append("plan", {"cases": plan})
        for index, run in enumerate(heading.runs):
            record: dict[str, object] = {"run": index, **vars(run)}
            del record["cases"]
            if len(ids[index]) < len(plan):
                record["only"] = ids[index]
            journal.append("run", record)
    except OSError as error:
        raise UsageError(f"cannot write the journal in {folder}: {error}") from None
    return journal
