"""The findings in memory, and which of them a case's result shows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Optional

from verbs_conform_reports.model import (
    PROBLEMS,
    STRAY_REPORT_ID,
    TEARDOWN_ID,
    Case,
    Effect,
    MatchedFinding,
    Outcome,
    Owner,
    Run,
)

from ..support.errors import UsageError, did_you_mean
from .effects import effects_of, gravest_first
from .symptoms import HARM, KERNEL_CHECKS, KERNEL_LOG_CHECK, Symptom, as_listed, fits, symptoms

# The name of each versioned component, and its key in a run's environment.
COMPONENTS = {"Linux": "kernel", "rdma-core": "rdma_core"}
Environment = dict[str, Any]


class Release(NamedTuple):
    component: str
    version: str

    def __str__(self) -> str:
        return f"{self.component} {self.version}"

    def reached_by(self, environment: Environment) -> bool:
        """Whether the environment has this release or a later one. False if that is unknown."""
        return _numbers(str(environment.get(COMPONENTS[self.component]))) >= _numbers(self.version)


def _numbers(version: str) -> list[int]:
    match = re.match(r"[0-9]{1,9}(\.[0-9]{1,9})*", version)
    return [int(part) for part in match[0].split(".")] if match else []


@dataclass(frozen=True)
class Signature:
    """One way in which a case shows a finding."""

    case: str
    symptoms: frozenset[Symptom]
    outcome: Optional[Outcome] = None
    """None for `fail` and `warn`: the level that decides between them depends on the transport."""

    also: tuple[str, ...] = ()
    """Other findings that have a part in these symptoms."""

    @classmethod
    def of(cls, case: Case) -> "Signature":
        return cls(case.id, symptoms(case), signature_outcome(case.outcome))

    def matches(self, case: Case) -> bool:
        same_outcome = self.outcome is signature_outcome(case.outcome)
        return same_outcome and as_listed(symptoms(case), self.symptoms) == self.symptoms


def signature_outcome(outcome: Outcome) -> Optional[Outcome]:
    return None if outcome in (Outcome.FAIL, Outcome.WARN) else outcome


@dataclass(frozen=True)
class Finding:
    id: str
    owner: Owner
    provider: str
    """Empty unless the owner is the device."""

    title: str
    reason: str
    signatures: tuple[Signature, ...]
    since: Optional[Release] = None
    """The oldest release that showed it. Distributions backport, so older ones match too."""

    fixed_in: Optional[Release] = None
    commit: str = ""
    cause_withheld: bool = False
    stated_effect: Optional[Effect] = None
    """Given where the failed checks alone would make the bug look milder or graver than it is."""

    @property
    def effects(self) -> list[Effect]:
        return gravest_first(effect for each in self.signatures for effect in self.effects_in(each))

    def effects_in(self, signature: Signature) -> list[Effect]:
        stated = filter(None, [self.stated_effect])
        return effects_of(signature.case, signature.outcome, signature.symptoms, stated)

    @property
    def harms_the_kernel(self) -> bool:
        """Even a warning taints the kernel, and stops a host that has panic_on_warn set."""
        checks = {check for each in self.signatures for check, _ in each.symptoms}
        return not checks.isdisjoint([*KERNEL_CHECKS, HARM])

    @property
    def component(self) -> str:
        return self.provider or self.owner.value

    @property
    def cause(self) -> str:
        withheld = " The detail is withheld on purpose, because the bug may be a security hole."
        return self.reason + (withheld if self.cause_withheld else "")

    @property
    def fix(self) -> str:
        if not self.fixed_in:
            return ""
        # Without the fixing commit, we know only that this release no longer has the bug.
        return f"fixed {'in' if self.commit else 'by'} {self.fixed_in}"

    @property
    def fix_and_commit(self) -> str:
        return f"{self.fix} (commit {self.commit})" if self.commit else self.fix

    @property
    def versions(self) -> str:
        """The affected versions in words. Empty if no release is known to be without the bug."""
        since = f"since {self.since}" if self.since else ""
        return ", ".join(filter(None, (since, self.fix_and_commit)))

    def may_be_in(self, environment: Environment) -> bool:
        provider = str(environment.get("provider")).lower()
        fixed = self.fixed_in is not None and self.fixed_in.reached_by(environment)
        return self.provider in ("", provider) and not fixed

    def may_be_at_an_end_of(self, run: Run) -> bool:
        return any(map(self.may_be_in, [run.environment, *filter(None, [run.peer_environment])]))

    def as_matched(self) -> MatchedFinding:
        return MatchedFinding(self.id, self.title, self.cause, self.fix)


class Findings:
    def __init__(self, findings: Iterable[Finding]) -> None:
        self.by_id = {finding.id: finding for finding in findings}
        self._by_case: dict[str, list[tuple[Signature, list[Finding]]]] = {}
        for finding in self.by_id.values():
            for signature in finding.signatures:
                causes = [finding, *map(self.named, signature.also)]
                self._by_case.setdefault(signature.case, []).append((signature, causes))

    def named(self, finding_id: str) -> Finding:
        if finding := self.by_id.get(finding_id.strip().lower()):
            return finding
        hint = did_you_mean(finding_id, self.by_id)
        raise UsageError(
            f"no finding is called {finding_id[:200]!r}.{hint} docs/findings.md lists them all."
        )

    def cases_of(self, finding_id: str) -> list[str]:
        finding = self.named(finding_id)
        return sorted(case for case in self._by_case if finding in self.of_case(case))

    def of_case(self, case_id: str) -> list[Finding]:
        """The findings that the case is known to show, on any provider and version."""
        listed = self._by_case.get(case_id, [])
        return list({each.id: each for _, causes in listed for each in causes}.values())

    def signatures(self, case_id: str, finding_ids: Iterable[str]) -> list[Signature]:
        """The ways in which the case shows exactly these findings."""
        wanted = set(finding_ids)
        listed = self._by_case.get(case_id, [])
        if case_id == TEARDOWN_ID:
            parts = [each.symptoms for each, causes in listed if causes[0].id in wanted]
            return [Signature(case_id, frozenset().union(*parts))] if parts else []
        return [each for each, causes in listed if {cause.id for cause in causes} == wanted]

    def listed_for_teardown(self, reports: list[str]) -> set[str]:
        """Those of a case's kernel reports that are known bugs which come by chance, in any case.

        A bug that makes several reports explains them only when they all come together.
        """
        known: set[str] = set()
        for signature, _ in self._by_case.get(TEARDOWN_ID, []):
            matches = [
                {each for each in reports if check == KERNEL_LOG_CHECK and fits(each, seen)}
                for check, seen in signature.symptoms
            ]
            known.update(*matches if all(matches) else ())
        return known

    def attribute(self, case: Case, run: Optional[Run]) -> None:
        """Sets the case's `owner`, `finding` and `effects`, from its outcome, checks and harm."""
        case.owner, case.finding, case.effects = None, [], []
        if case.outcome in PROBLEMS or case.harm:
            shown = list({each.id: each for each in self._shown_by(case, run)}.values())
            owners = [finding.owner for finding in shown] or [_owner_of_a_new_bug(case)]
            case.owner = Owner.DEVICE if Owner.DEVICE in owners else owners[0]
            case.finding = [finding.as_matched() for finding in shown]
            seen = Signature.of(case)
            case.effects = gravest_first(e for each in shown for e in each.effects_in(seen))
            case.effects = case.effects or effects_of(case.id, case.outcome, seen.symptoms)

    def harmful(self, case_id: str, run: Run) -> Optional[Finding]:
        """The known bug, if any, that would harm the kernel at either end if the case ran."""
        for finding in self.of_case(case_id):
            if finding.harms_the_kernel and finding.may_be_at_an_end_of(run):
                return finding
        return None

    def _shown_by_teardown(self, case: Case, run: Optional[Run]) -> list[Finding]:
        """The reports of a whole run add up, so any known bugs may come together."""
        seen = symptoms(case)
        present = [
            (each.symptoms, causes[0])
            for each, causes in self._by_case.get(TEARDOWN_ID, [])
            if each.outcome is signature_outcome(case.outcome)
            and each.symptoms <= as_listed(seen, each.symptoms)
            and (not run or _applies(causes[0], run))
        ]
        known: frozenset[Symptom] = frozenset().union(*(listed for listed, _ in present))
        return [finding for _, finding in present] if as_listed(seen, known) == known else []

    def _shown_by(self, case: Case, run: Optional[Run]) -> Iterator[Finding]:
        if case.id == TEARDOWN_ID:
            yield from self._shown_by_teardown(case, run)
            return
        for name in (case.id, *case.former_ids):
            for signature, causes in self._by_case.get(name, []):
                if signature.matches(case) and all(not run or _applies(e, run) for e in causes):
                    yield from causes


def _applies(finding: Finding, run: Run) -> bool:
    """Whether the run can have this bug. After its fix, the same symptoms are a new bug."""
    return finding.provider in ("", run.provider) and finding.may_be_at_an_end_of(run)


def _owner_of_a_new_bug(case: Case) -> Owner:
    # On RoCE the connection manager is the kernel's own, whatever the card.
    if case.id == STRAY_REPORT_ID or case.id.startswith("wire/cm/"):
        return Owner.KERNEL
    if "library" in case.tags and not case.harm:
        return Owner.LIBRDMACM if case.id.startswith("cm/") else Owner.LIBIBVERBS
    return Owner.DEVICE
