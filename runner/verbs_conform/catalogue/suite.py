"""The built suite: its agent, its version and its catalogue of cases."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional, TypedDict

from .. import VERSION
from ..support.errors import UsageError
from . import private


class _OptionalMembers(TypedDict, total=False):
    transports: list[str]
    """The transports on which a `must` applies. On the others it is judged as a `should`."""

    folder: str
    """For a private case: the folder that holds its scenarios/, if the suite's does not."""


class Entry(_OptionalMembers):
    """One case of catalogue.json."""

    id: str
    binary: str
    requirement: str
    level: str
    basis: list[dict[str, str]]
    needs: list[str]
    tags: list[str]
    file: str
    line: int
    former_ids: list[str]
    deadline: float
    far_end: bool
    """Whether the case can put its far end on a peer."""


@dataclass(frozen=True)
class Suite:
    folder: Path
    private_roots: tuple[Path, ...] = ()

    @classmethod
    def locate(cls) -> "Suite":
        folder = os.environ.get("VERBS_CONFORM_SUITE") or _installed_folder()
        if not folder:
            raise UsageError(
                "VERBS_CONFORM_SUITE is not set: run build/bin/verbs-conform, "
                "or set it to build/lib/verbs-conform"
            )
        return cls(Path(folder).resolve(), private.named_roots())

    def catalogue(self) -> list[Entry]:
        entries: list[Entry] = self._read("catalogue.json")
        for each in self._private_sets():
            entries += self._private_entries(each)
        return entries

    def folders(self) -> dict[Path, Path]:
        """Maps each path in a remote copy of the suite to the local folder to copy there.

        The first path is ".". The others are for private cases that are kept outside the suite.
        """
        outside = [each for each in self._private_sets() if each.root != self.folder]
        return {Path(): self.folder, **{each.place: each.folder for each in outside}}

    def version(self) -> dict[str, object]:
        """The suite's version, with its commit if the build recorded one in suite.json."""
        if not (self.folder / "suite.json").exists():
            return {"version": VERSION}
        version: dict[str, object] = self._read("suite.json")
        return version

    def command(self) -> str:
        """How to start this build's `verbs-conform` from the current folder."""
        launcher = self.folder.parent.parent / "bin" / "verbs-conform"
        on_path = shutil.which("verbs-conform")
        if not launcher.exists() or (on_path and launcher.samefile(on_path)):
            return "verbs-conform"
        nearby = os.path.relpath(launcher)
        if nearby.startswith(os.pardir):
            return str(launcher)
        return nearby if os.sep in nearby else f"./{nearby}"

    def _private_sets(self) -> list[private.PrivateSet]:
        return private.find_sets([self.folder, *self.private_roots])

    def _private_entries(self, cases: private.PrivateSet) -> list[Entry]:
        remedy = "Build them again, or remove them."
        try:
            harness = json.loads((cases.folder / "harness.json").read_bytes())
            entries: list[Entry] = json.loads((cases.folder / "catalogue.json").read_bytes())
            for entry in entries:
                cases.require_own([entry["id"], entry["binary"], *entry["former_ids"]])
                entry["tags"] = list(dict.fromkeys([*entry["tags"], private.TAG]))
                if cases.root != self.folder:
                    entry["folder"] = str(cases.root)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise UsageError(
                f"cannot read the private cases in {cases.folder}: {error}\n{remedy}"
            ) from None
        # The harness's binary interface may change with any commit.
        if harness != self.version():
            raise UsageError(
                f"the private cases in {cases.folder} were built against another verbs-conform, "
                f"{json.dumps(harness)}, not {json.dumps(self.version())}.\n{remedy}"
            )
        return entries

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(
                f"cannot read {name} of the suite in {self.folder}: {error}\n"
                "Build the suite with `./bootstrap build`."
            ) from None


def level_on(entry: Entry, transport: str) -> str:
    binds = transport in entry.get("transports", [transport])
    return "should" if entry["level"] == "must" and not binds else entry["level"]


def is_parallel(entry: Entry) -> bool:
    """Whether the case's threads have to run at once, so that a guest needs a second CPU."""
    return "parallel" in entry["tags"]


def _installed_folder() -> Optional[Path]:
    """The suite in the prefix that this package is installed under."""
    package = Path(__file__).resolve().parent.parent
    if package.parent.name == "runner":  # A checkout must not use an installed suite.
        return None
    folders = (prefix / private.SUITE_IN_PREFIX for prefix in package.parents)
    return next((each for each in folders if os.path.exists(each / "catalogue.json")), None)


def current_ids(catalogue: list[Entry]) -> dict[str, str]:
    """Maps every current or former id to the case's current id."""
    ids = {former: entry["id"] for entry in catalogue for former in entry["former_ids"]}
    ids.update((entry["id"], entry["id"]) for entry in catalogue)
    return ids
