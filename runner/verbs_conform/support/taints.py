"""The taint flags that a fault of the kernel sets."""

from typing import Optional

_NAMES = {5: "B (bad page)", 7: "D (oops)", 9: "W (warning)", 14: "L (soft lockup)"}  # By bit.
WARNING_TAINT = _NAMES[9]


def fault_taints(mask: int) -> list[str]:
    return [name for bit, name in _NAMES.items() if mask >> bit & 1]


def new_taints(before: Optional[int], after: Optional[int]) -> list[str]:
    return [] if before is None or after is None else fault_taints(after & ~before)
