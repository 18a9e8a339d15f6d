"""Whether a program does what its verdict says."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from verbs_conform.backends.interposer import PASSIVE
from verbs_conform_reports.applications import Assessment, Prognosis

from .bench import Attempt, interposed

Try = Callable[[str, float, Mapping[str, str]], Attempt]
"""Runs the program with a label for its log, a limit in seconds, and variables."""


class Comparison(NamedTuple):
    right: bool
    seen: str


def compare(predicted: Assessment, attempt: Try, seconds: float) -> Comparison:
    """A verdict that names settings is right only if the program needs them."""
    settings = _settings(predicted)
    first = attempt("as-advised", seconds, settings)
    if predicted.prognosis is Prognosis.UNKNOWN:
        return Comparison(False, first.ending)
    if predicted.prognosis is Prognosis.WILL_NOT_WORK:
        return Comparison(not first.works, first.ending)
    if not (first.works and settings):
        return Comparison(first.works, first.ending)
    plain = attempt("without-settings", _patience_after(first), {})
    return Comparison(not plain.works, f"works with the settings, and {plain.ending} without")


def compare_broken(
    sound: Assessment, broken: Assessment, fault: str, attempt: Try, seconds: float
) -> Comparison:
    """The verdict must turn to "will not work", or ask for a setting that the program then lacks.
    The control shows that the fault, and not the interposer itself, stops the program."""
    settings = _settings(sound)
    control = attempt("control", seconds, {**settings, **interposed(PASSIVE)})
    if not control.works:
        return Comparison(False, f"{control.ending} even without the fault")
    faulty = attempt(fault, _patience_after(control), {**settings, **interposed(fault)})
    ruled_out = sound.prognosis is not broken.prognosis is Prognosis.WILL_NOT_WORK
    foreseen = ruled_out or _settings(broken).keys() > settings.keys()
    return Comparison(foreseen and not faulty.works, faulty.ending)


def _settings(predicted: Assessment) -> dict[str, str]:
    """Each is a variable, or a flag that the program's line takes from $FLAGS."""
    words = [each.setting for each in predicted.reasons if each.setting]
    flags = " ".join(word for word in words if word.startswith("-"))
    pairs = (word.partition("=") for word in words if not word.startswith("-"))
    return {name: value for name, _, value in pairs} | ({"FLAGS": flags} if flags else {})


def _patience_after(working: Attempt) -> float:
    """A program that hangs spins, so it gets only a few times as long as it took to work."""
    return 3 * working.seconds + 5
