"""Where a case runs: on rxe and siw if they can run its requirement, and otherwise on one model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from verbs_conform.baseline.model import Baseline
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.model import Outcome

BASELINE = Path(__file__).parent.parent / "baselines/lab.toml"

# Each device, by the provider and transport of its section in the baseline.
_DEVICES = {
    ("rxe", "roce"): "rxe0",
    ("siw", "iwarp"): "siw0",
    ("mlx5", "infiniband"): "mlx5_0",
    ("mlx5", "roce"): "mlx5_1",
    ("efa", "other"): "efa_0",
}
SOFTWARE_DEVICES = ("rxe0", "siw0")
_LABS = (SOFTWARE_DEVICES, ("mlx5_0",), ("mlx5_1",), ("efa_0",))


class Spot(NamedTuple):
    """One case on one lab device."""

    device: str
    case: str

    @property
    def requirement(self) -> str:
        return requirement_of(self.case)

    @property
    def lab(self) -> tuple[str, ...]:
        """The devices of a guest that can run it."""
        return next(devices for devices in _LABS if self.device in devices)


def passes_in(baseline: Baseline) -> dict[Spot, bool]:
    """Whether a case always passes, where the baseline for the lab's default kernel has it."""
    return {
        Spot(_DEVICES[section.provider, section.transport], case): known.outcomes == (Outcome.PASS,)
        for section in baseline.sections
        if not section.limits
        for case, known in section.entries.items()
    }


def cheapest_spots(cases: Iterable[str], passes: Mapping[Spot, bool]) -> list[Spot]:
    """Where the cases pass, in the first lab that passes any case of the same requirement.

    A case that the baseline does not know yet is taken to pass.
    """
    spots: list[Spot] = []
    left = list(cases)
    for devices in _LABS:
        everywhere = (Spot(device, case) for case in left for device in devices)
        spots += (spot for spot in everywhere if passes.get(spot, True))
        placed = {spot.requirement for spot in spots}
        left = [case for case in left if requirement_of(case) not in placed]
    return spots
