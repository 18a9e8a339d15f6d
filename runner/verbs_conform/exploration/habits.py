"""Orders that the contract leaves open. Sequences rely on them only where a port keeps them."""

from collections.abc import Collection

from .driver import Driver

# Each goes round its queue twice, since a free list may lose its order as it is refilled.
_TRIALS = {
    "srq_order": (
        "cq\nsrq size=4\nqp\nqp qp=1 shared=1\nconnect to=1\n"
        + "recv shared=1 more=2 len=8\nsend more=2 len=8\npoll\n" * 3
    ),
    "datagram_order": (
        "cq\nqp type=2\nconnect\n" + "recv more=15 len=48\nsend more=15 len=8\npoll\n" * 2
    ),
}


def not_shown(driver: Driver, operations: Collection[str]) -> set[str]:
    """Those of the operations that are habits, and that a trial does not confirm."""
    driver.use_only(operations)
    trials = {name: driver.run(steps) for name, steps in _TRIALS.items() if name in operations}
    return {name for name, it in trials.items() if it.rule or name not in it.operations}
