"""A suite whose agent follows a script, and ways to run verbs-conform on it."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from shell_program import write_program

from verbs_conform import cli

ROOT = Path(__file__).resolve().parents[2]
PYTHONPATH = os.pathsep.join(str(ROOT / part) for part in ("runner", "reports"))

RC, UD = "verbs/qp/create[rc]", "verbs/qp/create[ud]"
POLL, ACCEPT = "verbs/cq/poll", "cm/connect/accept"

WARNING = [
    "------------[ cut here ]------------",
    "WARNING: CPU: 0 PID: 91 at drivers/infiniband/sw/rxe/rxe_pool.c:116 "
    "rxe_pool_cleanup+0x41/0x60 [rdma_rxe]",
    "Modules linked in: rdma_rxe ib_core",
]
OOPS = [
    "BUG: kernel NULL pointer dereference, address: 0000000000000008",
    "Oops: Oops: 0000 [#1] PREEMPT SMP NOPTI",
    "RIP: 0010:siw_qp_modify.cold+0x1c/0x90 [siw]",
]


def entry(name, **members):
    return {
        "id": name,
        "binary": name.rpartition("/")[0],
        "requirement": f"The requirement of {name}",
        "level": "must",
        "basis": [{"kind": "man", "source": "ibv_post_send.3", "gist": "what the page says"}],
        "needs": ["rc"],
        "tags": [],
        "file": "cases/example.cc",
        "line": 7,
        "former_ids": [],
        "deadline": 30.0,
        "far_end": not name.startswith("verbs/"),
        **members,
    }


def failure(seen="EINVAL", check="post(send): Accepted()", outcome="fail"):
    failed = {"check": check, "expected": "is accepted", "seen": seen, "file": "a.cc", "line": 9}
    return {"outcome": outcome, "message": "a check failed", "failed_checks": [failed]}


def port(number=1, **members):
    return {
        "port": number,
        "state": "IBV_PORT_ACTIVE",
        "transport": "roce",
        "mtu": 4096,
        "netdev": "v0",
        "addresses": ["192.0.2.1"],
        "default_gid_index": 1,
        "gids": [
            {"index": 0, "type": "roce_v2", "gid": "fe80::1"},
            {"index": 1, "type": "roce_v2", "gid": "::ffff:192.0.2.1"},
        ],
        **members,
    }


def device(name, *ports, **members):
    provider = name.rstrip("0123456789")
    facts = {"provider": provider, "driver": provider, "part_id": 4123}
    return {"name": name, "obstacle": None, "ports": list(ports or [port()]), **facts, **members}


class Finished(NamedTuple):
    code: int
    out: str
    err: str


class Bench:
    def __init__(self, folder, capture):
        self.folder = folder
        self.suite = folder / "suite"
        self._capture = capture
        self._runs = 0
        self.out = None
        self.catalogue = [
            entry(RC, former_ids=["old/qp/make[rc]"]),
            entry(UD, tags=["smoke"]),
            entry(POLL),
            entry(ACCEPT, tags=["smoke"]),
        ]
        self.host = {
            "name": "bench",
            "kernel": "6.12.1-amd64",
            "rdma_core": "44.0",
            "kernel_log": True,
            "taint": 0,
            "rdma_cm": True,
        }
        self.devices = [device("rxe0")]
        self.cases = {}
        self.far_ends = {}
        self.alone = {}
        self.teardown = {}
        self.health = {}
        self.hosts = {}

    def write_suite(self):
        self.suite.mkdir(exist_ok=True)
        survey = {"host": self.host, "devices": self.devices}
        parts = ("cases", "far_ends", "alone", "teardown", "health", "hosts")
        script = {name: getattr(self, name) for name in parts}
        for name, content in {
            "catalogue.json": self.catalogue,
            "suite.json": {"version": "0.1.0", "commit": "abc", "modified": False},
            "script.json": {"survey": survey, "folder": str(self.folder), **script},
        }.items():
            (self.suite / name).write_text(json.dumps(content))
        (self.suite / "requests.jsonl").write_text("")
        command = [sys.executable, "-IS", str(Path(__file__).with_name("scripted_agent.py"))]
        write_program(self.suite / "agent", f'exec {shlex.join(command)} "$@"')

    def give_host(self, name, *devices, **script):
        """Makes one host of a fleet differ from the bench."""
        survey = {"host": {**self.host, "name": name}, "devices": list(devices or self.devices)}
        self.hosts[name] = {"survey": survey, **script}

    def command(self, *arguments):
        self.write_suite()
        code = cli.main([str(each) for each in arguments])
        return Finished(code, *self._capture.readouterr())

    def run(self, *arguments):
        return self.command(*arguments, "--out", self.next_out())

    def next_out(self):
        self._runs += 1
        self.out = self.folder / f"out{self._runs}"
        return self.out

    def spawn(self, module, *arguments, **popen):
        """For what needs a process of its own: signals, a terminal, pytest's command line."""
        self.write_suite()
        return subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": PYTHONPATH},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **popen},
            # A shell ignores SIGINT in what it starts in the background, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def results(self):
        return json.loads((self.out / "results.json").read_text())

    def case(self, name, run=0):
        return next(case for case in self.results()["runs"][run]["cases"] if case["id"] == name)

    def outcomes(self, run=0):
        return [case["outcome"] for case in self.results()["runs"][run]["cases"]]

    def requests(self, op="run"):
        lines = (self.suite / "requests.jsonl").read_text().splitlines()
        return [request for request in map(json.loads, lines) if request["op"] == op]
