"""The runner alone, with simulated agents: more cases, and more hosts."""

import json
import os
import random
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Union

from shell_program import write_program

from verbs_conform.catalogue.suite import Entry, Suite
from verbs_conform.store.folders import load_results
from verbs_conform_reports.files import RESULTS_FILE

from .process import BUILD, RUNNER, Row, cost_of

_EVERY_NTH_CASE_FOR_A_FLEET = 10


def cases(scratch: Path) -> Iterator[Row]:
    for times in (1, 10):
        entries = [_copy(entry, number) for number in range(times) for entry in _catalogue()]
        yield _run(f"{times} times the cases", scratch / f"cases-{times}", entries, [])


def fleet(scratch: Path) -> Iterator[Row]:
    entries = _catalogue()[::_EVERY_NTH_CASE_FOR_A_FLEET]
    for count in (20, 200):
        hosts = [f"--host=node{number}" for number in range(count)]
        yield _run(f"{count} hosts", scratch / f"fleet-{count}", entries, hosts)


def reports(scratch: Path) -> Iterator[Row]:
    """The commands that read a fleet's results: every case, with its own time on each port."""
    _run("", scratch / "port", _catalogue(), [])
    stored = json.loads((scratch / "port/out" / RESULTS_FILE).read_text())
    for ports in (50, 200):
        folder = scratch / str(ports)
        folder.mkdir()
        whole, shards = folder / "whole.json", [folder / "first.json", folder / "second.json"]
        for index, path in enumerate([whole, *shards]):
            _write_fleet(path, stored, ports, index)
        commands: dict[str, list[Union[str, Path]]] = {
            "report": [whole, "--out", folder / "report"],
            "merge": [*shards, "--out", folder / "merged"],
            "diff": [whole, whole],
            "baseline": [whole, "--out", folder / "baseline.toml"],
        }
        for name, arguments in commands.items():
            cost = cost_of([RUNNER, name, *arguments], exit_codes=(0, 1))
            yield (
                f"{name} on {ports} ports",
                f"{cost.own_cpu_seconds:.0f} s of CPU, {cost.own_megabytes:.0f} MB",
            )
        sizes = [path.stat().st_size / 1e6 for path in (folder / "report").glob("junit*.xml")]
        yield f"junit.xml on {ports} ports", " and ".join(f"{size:.1f} MB" for size in sizes)
        shutil.rmtree(folder)


def _write_fleet(path: Path, stored: dict[str, Any], ports: int, shard: int) -> None:
    """Copies one port's results. `shard` is 1 or 2 for a half of the cases, and 0 for all."""
    [run] = stored["runs"]
    part = {"index": shard, "count": 2, "stretch": 1, "sha256": ""} if shard else None
    heading = {**stored, "selection": {**stored["selection"], "shard": part}}
    del heading["runs"]
    cases = run["cases"][shard - 1 :: 2] if shard else run["cases"]
    times = random.Random(1)
    with path.open("w") as file:
        file.write(json.dumps(heading).removesuffix("}") + ',"runs":')
        for port in range(ports):
            for case in cases:
                case["seconds"] = case["attempts"][0]["seconds"] = round(times.random(), 6)
                for check in case["failed_checks"]:
                    check["detail"] = f"at {times.getrandbits(48):#x}"
            environment = {**run["environment"], "remote": True}
            copy = {**run, "host": f"node{port}", "environment": environment, "cases": cases}
            file.write(("," if port else "[") + json.dumps(copy, separators=(",", ":")))
        file.write("]}")


def _catalogue() -> list[Entry]:
    return Suite(BUILD / "lib/verbs-conform").catalogue()


def _copy(entry: Entry, number: int) -> Entry:
    copy = entry.copy()
    copy["id"], copy["former_ids"] = f"copy{number}/{entry['id']}", []
    return copy


def _run(title: str, folder: Path, entries: list[Entry], flags: list[str]) -> Row:
    suite = folder / "suite"
    suite.mkdir(parents=True)
    (suite / "catalogue.json").write_text(json.dumps(entries))
    agent = [sys.executable, "-IS", str(Path(__file__).with_name("simulated_agent.py"))]
    write_program(suite / "agent", f"exec {shlex.join(agent)}")
    write_program(folder / "ssh", "exec sh")
    variables = {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "VERBS_CONFORM_SUITE": str(suite),
        "VERBS_CONFORM_CACHE": str(folder / "cache"),
    }
    cost = cost_of([RUNNER, *flags, "--out", folder / "out"], variables, exit_codes=(1,))
    results = sum(len(run.cases) for run in load_results(folder / "out").runs)
    return (
        f"{title}, {results} results",
        f"{cost.seconds:.1f} s, of the runner's CPU {cost.own_cpu_seconds:.1f} s, "
        f"{cost.own_megabytes:.0f} MB",
    )
