"""The search for a smaller failure, for `reproduce` and for `explore`."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Callable, Generic, Optional, TypeVar

Candidate = TypeVar("Candidate", bound=Hashable)
Failure = TypeVar("Failure")
T = TypeVar("T")


class Shrinker(Generic[Candidate, Failure]):
    def __init__(
        self,
        attempt: Callable[[Candidate], Optional[Failure]],
        size: Callable[[Failure], Any],
        may_go_on: Callable[[], bool],
    ) -> None:
        """`attempt` runs a candidate, and gives None unless it fails in the way that matters."""
        self._attempt = attempt
        self._size = size
        self._may_go_on = may_go_on
        self.tried: set[Candidate] = set()
        self.found: list[Failure] = []
        """Ever smaller failures."""

    def improves(self, candidate: Candidate) -> bool:
        if candidate in self.tried or not self._may_go_on():
            return False
        self.tried.add(candidate)
        failure = self._attempt(candidate)
        if failure is None or (self.found and self._size(failure) >= self._size(self.found[-1])):
            return False
        self.found.append(failure)
        return True

    def exhaust(self, changes: Callable[[Failure], Iterator[Candidate]]) -> None:
        """After a success it goes on from the same place, since earlier changes rarely work now."""
        place: Optional[int] = 0
        while place is not None:
            candidates = itertools.islice(enumerate(changes(self.found[-1])), place, None)
            place = next((index for index, each in candidates if self.improves(each)), None)


def without_a_run(steps: Sequence[T], length: int) -> Iterator[list[T]]:
    """From the end, since nothing depends on the last steps."""
    for end in range(len(steps), 0, -length):
        yield [*steps[: max(end - length, 0)], *steps[end:]]
