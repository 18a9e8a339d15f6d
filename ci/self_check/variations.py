"""The half of the self-check that changes the provider within the contract."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Optional

from verbs_conform.backends.interposer import Behaviour
from verbs_conform.catalogue.selection import select_to_run
from verbs_conform.catalogue.suite import Entry
from verbs_conform.support.errors import UsageError, did_you_mean
from verbs_conform_reports.model import Case, Outcome

from .bench import Bench, Guest, struck_in
from .profiles import Change, Profile, in_no_profile, profiles_among
from .spots import Spot

# Most `smoke` cases have a scenario to themselves, and starting them all takes over a minute.
_QUICK_STRIDE = 3


class Trial(NamedTuple):
    """A case that passes without the profile, and its result with it."""

    profile: Profile
    case: Case

    @property
    def change(self) -> Change:
        return self.profile.change_in(self.case)


class Tally(NamedTuple):
    trials: list[Trial]
    untried: set[str]
    """The variations that changed nothing in any case."""

    @property
    def false_failures(self) -> int:
        return sum(trial.change is Change.FALSE_FAILURE for trial in self.trials)

    @property
    def passed(self) -> bool:
        return bool(self.trials) and not self.false_failures and not self.untried

    def __str__(self) -> str:
        return f"false failures: {self.false_failures} in {len(self.trials)} runs of a case"


def check(
    bench: Bench,
    behaviours: list[Behaviour],
    names: Sequence[str],
    patterns: Sequence[str],
    quick: bool,
) -> Tally:
    """Prints what each profile changed, and leaves the total to the caller."""
    profiles = choose(profiles_among(behaviours), names)
    entries = select_to_run(list(bench.entries.values()), patterns, ["smoke"] if quick else [], [])
    if quick and not patterns:
        entries = entries[::_QUICK_STRIDE]
    trials = _try_profiles(bench, profiles, [e for e in entries if "provisional" not in e["tags"]])
    untried = in_no_profile(behaviours)
    if not (names or patterns or quick):
        members = {member.name for profile in profiles for member in profile.members}
        untried |= members.difference(*(struck_in(trial.case) for trial in trials))
    for profile in profiles:
        _report(profile, [trial for trial in trials if trial.profile is profile], quick)
    for name in sorted(untried):
        print(f"no case meets the variation: {name}")
    return Tally(trials, untried)


def choose(profiles: list[Profile], names: Sequence[str]) -> list[Profile]:
    known = [profile.name for profile in profiles]
    for name in names:
        if name not in known:
            raise UsageError(
                f"there is no profile {name!r}.{did_you_mean(name, known)} "
                f"The profiles are: {', '.join(known)}."
            )
    return [profile for profile in profiles if not names or profile.name in names]


def _try_profiles(bench: Bench, profiles: list[Profile], entries: list[Entry]) -> list[Trial]:
    passes = bench.passes

    def passes_without(guest: Guest, spot: Spot, trial: Trial) -> bool:
        if trial.change is Change.NONE or (trial.change is Change.REMOVED and spot in passes):
            return True
        return guest.control(spot).outcome is Outcome.PASS

    def try_spot(profile: Profile, guest: Guest, spot: Spot) -> Optional[Trial]:
        trial = Trial(profile, guest.run(spot, profile.name))
        return trial if passes_without(guest, spot, trial) else None

    # One profile at a time, because a guest probes the device again whenever the profile changes.
    trials: list[Trial] = []
    for profile in profiles:
        spots = (Spot(profile.device, entry["id"]) for entry in entries)
        done = bench.map_spots(
            partial(try_spot, profile), (s for s in spots if passes.get(s, True))
        )
        trials += filter(None, done.values())
    return trials


def _report(profile: Profile, trials: list[Trial], quick: bool) -> None:
    counts = Counter(trial.change for trial in trials)
    parts = (f"{counts[change]} {change.value}" for change in Change)
    print(f"{profile.name} on {profile.device}: {', '.join(parts)}")
    for change in [*([] if quick else [Change.SKIPS, Change.WARNS]), Change.FALSE_FAILURE]:
        for case in (trial.case for trial in trials if trial.change is change):
            label = "FALSE FAILURE, " if change is Change.FALSE_FAILURE else ""
            print(f"  {label}{case.outcome.value}: {case.id}: {' '.join(case.message.split())}")
