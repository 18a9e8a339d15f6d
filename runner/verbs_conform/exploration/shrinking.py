"""Makes a failing sequence small. It knows only the form of steps (explorer/step.h)."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Callable, NamedTuple, Optional

from ..reproduction.shrinking import Shrinker, without_a_run
from .driver import Trial

# Fields that name objects of one kind.
_REFERENCES = (("qp", "to"), ("cq", "rcq"), ("srq",))
# Fields that tie a step to others, and so can rarely go from it alone.
_TIES = frozenset({"len", "type", "shared", *itertools.chain(*_REFERENCES)})
# Fields for which a lower number is simpler. The others choose among equals.
_AMOUNTS = ("more", "take", "room", "size", "level")


class Step(NamedTuple):
    verb: str
    fields: Mapping[str, tuple[int, ...]]

    @classmethod
    def parse(cls, line: str) -> "Step":
        verb, *words = line.split()
        pairs = (word.split("=") for word in words)
        return cls(verb, {name: tuple(map(int, values.split(","))) for name, values in pairs})

    def __str__(self) -> str:
        words = (f"{name}={','.join(map(str, values))}" for name, values in self.fields.items())
        return " ".join([self.verb, *words])

    def having(self, name: str, values: tuple[int, ...]) -> "Step":
        fields = {**self.fields, name: values}
        return Step(self.verb, {key: each for key, each in fields.items() if any(each)})


Steps = Sequence[Step]
Attempt = Callable[[str], Optional[Trial]]
"""Runs steps, and returns the trial if it failed in the way that is being shrunk."""


def parse_steps(text: str) -> list[Step]:
    return [Step.parse(line) for line in text.splitlines()]


def shrink(failed: Trial, attempt: Attempt, may_go_on: Callable[[], bool]) -> list[Trial]:
    """Returns ever smaller failures, beginning with the one given."""

    def trial_of(text: str) -> Optional[Trial]:
        trial = attempt(text)
        shrinker.tried.update([trial.steps] if trial else [])
        return trial

    def exhaust(changes: Callable[[Steps], Iterator[Steps]]) -> None:
        shrinker.exhaust(lambda trial: map(_text_of, changes(parse_steps(trial.steps))))

    def drop_runs(length: int) -> None:
        exhaust(lambda steps: without_a_run(steps, length))

    shrinker = Shrinker(trial_of, _size, may_go_on)
    shrinker.tried.add(failed.steps)
    found = shrinker.found = [failed]

    # A try costs a process, and in the lab a tenth of a second, so the boldest changes come first.
    shrinker.improves(_text_of(parse_steps(failed.steps)[: failed.steps_made]))
    exhaust(_without_a_qp)
    length = len(parse_steps(found[-1].steps))
    while (length := min(length, len(parse_steps(found[-1].steps))) // 2) > 1:
        drop_runs(length)
    calls = None
    while calls != found[-1].calls:
        drop_runs(1)
        exhaust(_plainer_throughout)
        exhaust(_with_objects_merged)
        calls = found[-1].calls
        exhaust(_with_a_plainer_step)
        exhaust(_without_a_message)
        drop_runs(1)
    return found


def _size(trial: Trial) -> tuple[int, int, int, int]:
    steps = parse_steps(trial.steps)
    numbers = [number for step in steps for values in step.fields.values() for number in values]
    return trial.calls, len(steps), len(numbers), sum(numbers)


def _text_of(steps: Steps) -> str:
    return "".join(f"{step}\n" for step in steps)


def _without_a_qp(steps: Steps) -> Iterator[Steps]:
    """The model then skips all that was done with it."""
    for index in reversed(range(len(steps))):
        if steps[index].verb == "qp":
            yield [*steps[:index], *steps[index + 1 :]]


def _without_a_message(steps: Steps) -> Iterator[Steps]:
    """A receive, and the next request that could take it."""
    for first in (index for index, step in enumerate(steps) if step.verb == "recv"):
        takers = (
            index
            for index, step in enumerate(steps)
            if index > first and (step.verb == "send" or "imm" in step.fields)
        )
        pair = (first, next(takers, first))
        yield [step for index, step in enumerate(steps) if index not in pair]


def _with_objects_merged(steps: Steps) -> Iterator[Steps]:
    for names in _REFERENCES:
        slots = {step.fields.get(name, (0,)) for step in steps for name in names}
        for kept, merged in itertools.combinations(sorted(slots), 2):
            changed = list(steps)
            for name in names:
                changed = [
                    step.having(name, kept) if step.fields.get(name) == merged else step
                    for step in changed
                ]
            yield changed


def _plainer_throughout(steps: Steps) -> Iterator[Steps]:
    present = {name for step in steps for name in step.fields}
    for names in (present - _TIES, {"type"}, {"shared", "srq"}):
        yield [
            Step(step.verb, {key: each for key, each in step.fields.items() if key not in names})
            for step in steps
        ]
    for longest in (1, 64):
        yield [
            step.having("len", tuple(min(each, longest) for each in step.fields.get("len", ())))
            for step in steps
        ]


def _with_a_plainer_step(steps: Steps) -> Iterator[Steps]:
    for index, step in enumerate(steps):
        for plainer in _plainer_forms(step):
            yield [*steps[:index], plainer, *steps[index + 1 :]]


def _plainer_forms(step: Step) -> Iterator[Step]:
    yield Step(step.verb, {name: each for name, each in step.fields.items() if name in _TIES})
    for name in (name for name in step.fields if name not in _TIES):
        yield step.having(name, ())
        if name in _AMOUNTS:
            amount = step.fields[name][0]
            yield from (step.having(name, (lower,)) for lower in (amount // 2, amount - 1))
    lengths = step.fields.get("len", ())
    yield step.having("len", (sum(lengths),))
    for index in range(len(lengths) if len(lengths) > 1 else 0):
        yield step.having("len", lengths[:index] + lengths[index + 1 :])
    for longest in (1, 64):
        yield step.having("len", tuple(min(each, longest) for each in lengths))
