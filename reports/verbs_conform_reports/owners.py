"""Counts the problems of a run by whose bug each is."""

from dataclasses import dataclass

from .conclusion import every_case
from .model import FAILURES, PROBLEMS, Owner, Results, Verdict
from .text import counted


@dataclass
class _Tally:
    noun: str
    cases: int = 0
    known: int = 0

    def __str__(self) -> str:
        return f"{counted(self.cases, self.noun)} ({self.known} known)"


def owner_lines(*all_results: Results) -> list[str]:
    """Leaves out the peer's problems, and provisional cases unless they harmed the host."""
    tallies = {owner: (_Tally("failure"), _Tally("warning")) for owner in Owner}
    for _, case in (each for results in all_results for each in every_case(results)):
        failed = case.outcome in FAILURES or case.harm
        counts = case.harm or (case.outcome in PROBLEMS and not case.provisional)
        if case.owner and counts and not case.is_the_peers:
            tally = tallies[case.owner][0 if failed else 1]
            listed = case.gate is not None and case.gate.verdict is Verdict.KNOWN
            tally.cases += 1
            tally.known += listed or bool(case.finding)
    return [
        f"{owner.value}: {', '.join(str(tally) for tally in both if tally.cases)}"
        for owner, both in tallies.items()
        if any(tally.cases for tally in both)
    ]
