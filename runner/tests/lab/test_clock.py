"""A guest whose clock runs at the wrong speed is neither used nor saved."""

import socket
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from verbs_conform import lab
from verbs_conform.lab.vm import clock, guest


@pytest.mark.parametrize(
    ("guests_seconds", "delay", "good"),
    [(0.5, 0, True), (5.0, 0, False), (0.4, 0, False), (0.5, 3, True), (6.4, 3, True)],
)
def test_only_a_clock_outside_the_hosts_bounds_is_wrong(monkeypatch, guests_seconds, delay, good):
    times = iter([0, delay, delay + 0.5, 2 * delay + 0.5])
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=times.__next__, sleep=Mock()))
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"up\nclock 7.00\nclock %.2f\n" % (7 + guests_seconds))
        assert clock.keeps_time(ours) == good


def test_a_guest_with_a_wrong_clock_boots_again_and_is_not_saved(tmp_path, monkeypatch):
    bad, good, snapshot = Mock(sockets={"setup": 0}), Mock(sockets={"setup": 1}), Mock()
    snapshot.folder = tmp_path / "absent"
    monkeypatch.setattr(guest, "kvm_usable", lambda: False)
    monkeypatch.setattr(guest, "machine_command", Mock(return_value=[]))
    monkeypatch.setattr(guest, "Snapshot", lambda *_: snapshot)
    monkeypatch.setattr(guest, "keeps_time", bool)
    monkeypatch.setattr(lab.Guest, "_boot", Mock(side_effect=[bad, good]))
    assert lab.Guest(Mock(), tmp_path, tmp_path / "log")._bring_up() is good
    snapshot.save.assert_called_once_with(good)
