"""The built suite: its agent, its version and its catalogue of cases."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from . import VERSION
from .errors import UsageError


class Entry(TypedDict):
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


@dataclass(frozen=True)
class Suite:
    folder: Path

    @classmethod
    def locate(cls) -> "Suite":
        folder = os.environ.get("VERBS_CONFORM_SUITE")
        if not folder:
            raise UsageError(
                "VERBS_CONFORM_SUITE is not set: run build/bin/verbs-conform, "
                "or set it to build/lib/verbs-conform"
            )
        return cls(Path(folder).resolve())

    def catalogue(self) -> list[Entry]:
        entries: list[Entry] = self._read("catalogue.json")
        return entries

    def version(self) -> dict[str, object]:
        """The build records its commit in suite.json, where it knows one."""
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

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(
                f"cannot read {name} of the suite in {self.folder}: {error}\n"
                "Build the suite with `./bootstrap build`."
            ) from None


def is_parallel(entry: Entry) -> bool:
    """Whether the case's threads have to run at once, so that a guest needs a second CPU."""
    return "parallel" in entry["tags"]


def current_ids(catalogue: list[Entry]) -> dict[str, str]:
    """Maps every id that a case has or had to the one that it has."""
    ids = {former: entry["id"] for entry in catalogue for former in entry["former_ids"]}
    ids.update((entry["id"], entry["id"]) for entry in catalogue)
    return ids
