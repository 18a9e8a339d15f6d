"""ci/explorecheck [faults [FAULT ...] | known | variations]; with no argument, all three."""

import sys
from argparse import ArgumentParser
from collections.abc import Mapping
from pathlib import Path
from typing import Callable, Optional

from verbs_conform.backends.interposer import Interposer
from verbs_conform.catalogue.suite import Suite
from verbs_conform.store.folders import make_folder

from .exploring import BASELINE, Found, explore
from .reproducing import PASSED, compile_strictly, guest

MOST_CALLS, MINUTES = 15, 2
# These faults need a window or an SRQ besides a connection, so they take more calls to show.
MORE_CALLS = {"a_long_send_does_not_invalidate": 18, "a_solicited_write_into_an_srq_is_silent": 18}
DEVICE = "rxe0"
SEQUENCES_PER_PROFILE = 100
# Real bugs of rdma-core 44's rxe provider, each recognised by an operation that no other bug needs.
KNOWN_BUGS = {
    "rxe-sge-list-uses-first-length": "wr_sge_list",
    "rxe-dry-batch-skips-an-entry": "next_poll",
}


def shortcoming(bug: str, found: Found, with_it: str, without_it: str) -> Optional[str]:
    if with_it != found.rule:
        return f"its C file gives: {with_it}"
    if without_it != PASSED:
        return f"without the fault, its C file gives: {without_it}"
    if found.calls > MORE_CALLS.get(bug, MOST_CALLS):
        return "too many calls"
    return "too slow" if found.seconds > 60 * MINUTES else None


def judge(
    sought: Mapping[str, Optional[Found]], out: Path, fixed_rdma_core: Optional[Path] = None
) -> bool:
    """Runs each C file with its bug and without. A bug is a fault, unless an rdma-core fixes it."""
    programs = {bug: compile_strictly(found.source) for bug, found in sought.items() if found}
    with guest(DEVICE, out) as run:
        broken = {bug: run(it, "" if fixed_rdma_core else bug) for bug, it in programs.items()}
    with guest(DEVICE, out, fixed_rdma_core) as run:
        sound = {bug: run(it, "") for bug, it in programs.items()}
    good = 0
    for bug, found in sought.items():
        problem = shortcoming(bug, found, broken[bug], sound[bug]) if found else "not found"
        figures = f"{found.calls:3} calls {found.seconds:4.0f} s" if found else ""
        print(f"{bug:50} {figures:17} {problem or 'ok'}")
        good += problem is None
    print(f"found, shrunk and shown by their C files: {good} of {len(sought)}", flush=True)
    # Shrinking finds a local minimum, which now and then is a call too long.
    return good >= len(sought) - len(sought) // 10


def check_faults(out: Path, faults: list[str]) -> bool:
    """Checks that the explorer finds each fault, always with the same seed and flags."""
    flags = ("--baseline", BASELINE, "--minutes", MINUTES, "--max-failures", 1)
    runs = {fault: explore(out / fault, DEVICE, "--interpose", fault, *flags) for fault in faults}
    return judge({fault: next(iter(run.failures), None) for fault, run in runs.items()}, out)


def check_known_bugs(out: Path, fixed_rdma_core: Path) -> bool:
    """Looks for the known bugs with no baseline, so the provider's other bugs show up too."""
    failures = explore(out / "known", DEVICE, "--minutes", MINUTES).failures
    # A run reports one bug several times, and a user takes the shortest.
    failures.sort(key=lambda each: each.calls)
    sought = {
        bug: next((each for each in failures if operation in each.operations), None)
        for bug, operation in KNOWN_BUGS.items()
    }
    return judge(sought, out / "known", fixed_rdma_core)


def check_variations(out: Path) -> bool:
    flags = ("--baseline", BASELINE, "--sequences", SEQUENCES_PER_PROFILE)
    false_failures = 0
    for profile in (it for it in Interposer(Suite.locate()).behaviours() if it.role == "profile"):
        device = profile.detail.partition(":")[0]
        done = explore(out / profile.name, device, "--interpose", profile.name, *flags)
        print(
            f"{profile.name}: {len(done.failures)} failures in {done.sequences} sequences",
            flush=True,
        )
        false_failures += len(done.failures)
    return false_failures == 0


def main() -> int:
    parser = ArgumentParser(prog="ci/explorecheck", description=__doc__)
    parser.add_argument("part", nargs="?", choices=("faults", "known", "variations"))
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: those of faults.txt")
    parser.add_argument("--fixed", type=Path, metavar="DIR", help="rdma-core 65, for `known`")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: under results/")
    flags = parser.parse_args()
    if flags.part in (None, "known") and not flags.fixed:
        parser.error("`known` needs --fixed, with an rdma-core that lacks the bugs")
    out = make_folder(flags.out).resolve()
    listed = Path(__file__).with_name("faults.txt").read_text().split()
    parts: dict[str, Callable[[], bool]] = {
        "faults": lambda: check_faults(out, flags.faults or listed),
        "known": lambda: check_known_bugs(out, flags.fixed),
        "variations": lambda: check_variations(out),
    }
    passed = [check() for name, check in parts.items() if flags.part in (None, name)]
    return 0 if all(passed) else 1


sys.exit(main())
