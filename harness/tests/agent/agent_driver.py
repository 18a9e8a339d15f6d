"""Drives the built agent over its protocol, on fake devices and the fake suite."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

BUILD = Path(os.environ.get("VERBS_CONFORM_BUILD") or Path(__file__).parents[3] / "build").resolve()
SUITE = BUILD / "lib/fake-suite"
# Only a broken agent makes a test wait this long.
PATIENCE = 60


def fake_environment(**variables):
    return {**os.environ, "LD_PRELOAD": str(BUILD / "lib/libfake_verbs.so"), **variables}


def is_running(pid):
    try:
        stat = Path(f"/proc/{int(pid)}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return stat.rpartition(")")[2].split()[0] not in "ZX"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return value


class AgentDriver:
    def __init__(self, flags, variables):
        self.stream, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [SUITE / "agent", "--suite", SUITE, *flags],
                stdin=theirs,
                stdout=theirs,
                env=fake_environment(**variables),
            )
        self.stream.settimeout(PATIENCE)
        self._replies = self.stream.makefile("rb")
        assert self.receive() == {"hello": 1}

    def send(self, **request):
        self.stream.sendall(json.dumps({"id": 1, **request}).encode() + b"\n")

    def receive(self):
        return json.loads(self._replies.readline().decode())

    def ask(self, **request):
        self.send(**request)
        return self.receive()

    def begin(self, case, *args, **members):
        """`case` is its id below fake/."""
        binary = "fake/" + case.split("/")[0]
        self.send(op="run", binary=binary, case=f"fake/{case}", args=args, **members)

    def run(self, case, *args, **members):
        self.begin(case, *args, **members)
        return self.receive()

    def end_input(self):
        """Returns the exit code."""
        self._replies.close()
        self.stream.close()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
