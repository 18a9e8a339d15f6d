"""Applications: what those in data/, and the user's own, ask of a device."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Optional

from verbs_conform_reports.model import Application
from verbs_conform_reports.text import clipped

from ..catalogue.suite import Entry
from ..support.errors import UsageError, did_you_mean
from .reading import DATA, Reader, shipped_names

__all__ = ["DATA", "cases_relied_on", "load_applications", "shipped_names"]


def load_applications(catalogue: list[Entry], wanted: Sequence[str] = ()) -> list[Application]:
    """The applications that `--app` names, or else all that ship."""
    reader = Reader(catalogue)
    paths: dict[str, Path] = {}
    for path in (path for word in wanted or shipped_names() for path in _files_of(word)):
        if (other := paths.setdefault(path.stem, path)).resolve() != path.resolve():
            raise UsageError(f"{other} and {path} have the same name: rename one")
    return [reader.read(path) for path in paths.values()]


def cases_relied_on(
    applications: Iterable[Application], among: Optional[Collection[str]] = None
) -> set[str]:
    """The ids of their cases, for select()'s `among`."""
    ids = {name for each in applications for part in each.dependencies for name in part.cases}
    return ids if among is None else ids.intersection(among)


def _files_of(word: str) -> list[Path]:
    """A name without its suffix stands for the family: `ucx` for `ucx-rc` and `ucx-ud`."""
    if word.lower().endswith(".toml") or "/" in word:
        return [Path(word)]
    names = shipped_names()
    if family := [name for name in names if word.lower() in (name, name.partition("-")[0])]:
        return [DATA / f"{name}.toml" for name in family]
    raise UsageError(
        f"no application is called {clipped(word)!r}.{did_you_mean(word, names)} "
        f"Give a file of your own that ends in .toml, or one of: {', '.join(names)}."
    )
