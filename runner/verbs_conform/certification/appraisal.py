"""What the issuing version makes of a run: the effect of each failure, and the applications.

Both rest on knowledge that grows, so a bundle keeps the appraisal as the last line of its journal.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from verbs_conform_reports.application_views import assess_ports
from verbs_conform_reports.applications import Assessment, Prognosis, Reason
from verbs_conform_reports.certificate import Prediction
from verbs_conform_reports.model import FAILURES, Effect, Results

from ..findings import shipped
from ..findings.effects import gravest_first
from .rejection import some_of

RECORD = "appraisal"


@dataclass
class Appraisal:
    effects: dict[str, list[Effect]] = field(default_factory=dict)
    """For each case that failed in either role."""

    applications: list[Prediction] = field(default_factory=list)


def appraise(results: Results) -> Appraisal:
    effects: dict[str, list[Effect]] = {}
    of_the_device = set()
    for run in results.runs:
        for case in run.cases:
            if case.owner and not case.is_not_the_devices:
                of_the_device.add(case.id)
            if case.outcome in FAILURES and not case.is_the_peers:
                shipped().attribute(today := replace(case), run)
                found = [*effects.get(case.id, []), *case.effects, *today.effects]
                effects[case.id] = gravest_first(found)
    of_the_host = {
        case.id for run in results.runs for case in run.cases if case.is_not_the_devices
    } - of_the_device
    [port] = assess_ports(results)
    return Appraisal(effects, [_prediction(each, of_the_host) for each in port.assessments])


def _prediction(assessment: Assessment, of_the_host: set[str]) -> Prediction:
    def in_words(reason: Reason) -> str:
        excused = reason.case_ids and of_the_host.issuperset(reason.case_ids)
        return reason.text + (" (a bug of the host's software, not of the device)" * bool(excused))

    return Prediction(
        assessment.name,
        assessment.title,
        assessment.version,
        assessment.prognosis,
        bool(assessment.checked_with),
        [in_words(reason) for reason in assessment.reasons],
    )


def understatements(stored: Appraisal, today: Appraisal) -> Iterator[str]:
    """Where this version judges the same results more gravely than the bundle does."""
    if graver := [
        name
        for name, effects in today.effects.items()
        if any(each.is_grave and each not in stored.effects.get(name, []) for each in effects)
    ]:
        yield f"This version finds a graver effect than the bundle's pages in: {some_of(graver)}."
    rank = list(Prognosis).index
    claimed = {each.name: rank(each.prognosis) for each in stored.applications}
    if worse := [e.title for e in today.applications if rank(e.prognosis) < claimed.get(e.name, 0)]:
        yield f"This version predicts worse than the bundle's pages for: {some_of(worse)}."
