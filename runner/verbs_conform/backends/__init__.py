"""Where agents run: on this host, on other hosts, or in the lab."""

from dataclasses import replace
from typing import Callable, Optional

from ..catalogue.suite import Suite
from ..config.settings import Placement
from .base import Backend
from .interposer import Interposer
from .lab import LabBackend, lab_providers
from .local import LocalBackend
from .rdma_core import loader_variables
from .remote.machine import RemoteBackend
from .remote.payload import Payload


def backends_for(
    suite: Suite, placement: Placement, say: Callable[[str], None]
) -> tuple[list[Backend], Optional[Backend]]:
    """One backend for each tested host, and one for the peer if the peer has a host of its own.

    The user's modules, rdma-core and interposer apply only to the tested end.
    """
    peer_host = placement.peer.host if placement.peer and placement.peer_has_its_own_host else None
    hosts = [*placement.hosts, *filter(None, [peer_host])]
    payload = Payload(suite) if hosts else None
    remote: list[Backend] = [RemoteBackend(host, payload, placement) for host in hosts if payload]
    peer = remote.pop() if peer_host else None
    if remote:
        return remote, peer

    variables = loader_variables(placement.rdma_core, lab_providers(placement))
    if placement.interpose is not None:
        variables.update(Interposer(suite).variables(placement.interpose))
    if not placement.lab:
        return [LocalBackend(suite.folder, variables)], peer
    if placement.peer_has_its_own_host:
        kernel = placement.peer_kernel or placement.kernel
        stock = replace(placement, kernel=kernel, modules=[], module_sources=[], counters=None)
        peer = LabBackend(suite, {}, stock, say)
    return [LabBackend(suite, variables, placement, say)], peer
