import os
from types import SimpleNamespace

import pytest
from bench import Bench, device, port
from certifying import Certifier
from pretend_hosts import PretendHosts

from verbs_conform import lab
from verbs_conform.backends.local import LocalMachine
from verbs_conform.execution import connection, scheduler


@pytest.fixture
def bench(tmp_path, monkeypatch, capfd):
    made = Bench(tmp_path, capfd)
    monkeypatch.setenv("VERBS_CONFORM_SUITE", str(made.suite))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scheduler, "SECONDS_FOR_LATE_REPORTS", 0)
    return made


@pytest.fixture
def scripted_lab(bench, monkeypatch):
    """Makes `--lab` start scripted agents in place of guests. Lists each guest's settings."""
    guests = []

    def guest(image, suite_dir, console_log, environment, cpus, plug, size):
        guests.append(SimpleNamespace(variables=environment, cpus=cpus))
        return LocalMachine(suite_dir, console_log, {})

    bench.devices = [device("rxe0"), device("rxe1"), device("siw0", port(transport="iwarp"))]
    image = SimpleNamespace(devices=("rxe0", "siw0"), lacks_for_a_cable=(), unbuilt=(), symbols={})
    monkeypatch.setattr(lab, "prepare", lambda *_: image)
    monkeypatch.setattr(lab, "Guest", guest)
    return guests


@pytest.fixture
def hosts(bench, monkeypatch):
    made = PretendHosts(bench.folder / "hosts")
    monkeypatch.setenv("PATH", f"{made.programs}:{os.environ['PATH']}")
    monkeypatch.setattr(connection, "SECONDS_BETWEEN_TRIES", 0.01)
    return made


@pytest.fixture
def certifier(bench):
    return Certifier(bench)
