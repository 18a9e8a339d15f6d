"""Finds the peer of each tested port, and makes a run of each role."""

from dataclasses import replace
from typing import Optional

from verbs_conform_reports.model import UntestedPort

from ..agent.survey import Gid, Survey
from ..config.port_names import SECOND_GUEST, PortSetting
from ..config.settings import Placement
from ..support.errors import CommandError, Unavailable, UsageError
from .ports import PortUnderTest, choose_ports


def pair(
    ports: list[PortUnderTest], peers_host: Survey, placement: Placement
) -> tuple[list[PortUnderTest], list[UntestedPort]]:
    """A port that cannot talk to the peer is left out, unless the user named that port."""
    runs, left_out = [], []
    for port in ports:
        peer = _peer_of(port, peers_host, placement)
        if not placement.peer_has_its_own_host and peer.name == port.name:
            named = any(each.on_its_host == port.name.on_its_host for each in placement.devices)
            cause = "it is the peer"
        else:
            cause, named = _mismatch(port, peer), bool(placement.devices)
        if not cause:
            runs += [replace(port, peer=peer, role=role) for role in placement.roles]
        elif named:
            raise UsageError(
                f"{port.name} cannot be tested against --peer {placement.peer}: {cause}"
            )
        else:
            left_out.append(port.left_out(cause))
    if not runs:
        causes = "".join(f"\n  {port}" for port in left_out)
        raise Unavailable(f"no port can be tested against this peer:{causes}")
    return runs, left_out


def _peer_of(port: PortUnderTest, survey: Survey, placement: Placement) -> PortUnderTest:
    assert placement.peer
    name = port.name if placement.peer == SECOND_GUEST else placement.peer
    given = {"gid-index": placement.peer_gid_index, "address": placement.peer_address}
    overrides = {k: [PortSetting(None, str(v))] for k, v in given.items() if v is not None}
    try:
        return choose_ports(survey, [name], overrides, name.host or port.remote)[0][0]
    except CommandError as error:
        raise type(error)(f"--peer {placement.peer}: {error}") from None


def _mismatch(port: PortUnderTest, peer: PortUnderTest) -> str:
    ours, theirs = port.port.transport, peer.port.transport
    if ours != theirs:
        return f"its transport is {ours}, and the peer's is {theirs}"
    if ours == "roce" and (ours := _kind(port.gid)) != (theirs := _kind(peer.gid)):
        return (
            f"its GID is {ours}, and the peer's is {theirs}. "
            "Choose two of a kind with --gid-index and --peer-gid-index"
        )
    return ""


def _kind(gid: Optional[Gid]) -> str:
    if gid is None:
        return "missing"
    return f"{gid.type} over {'IPv4' if gid.gid.startswith('::ffff:') else 'IPv6'}"
