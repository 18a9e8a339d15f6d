"""Describes a run before it starts: its port, its peer, and the command that repeats a case."""

import re
import shlex
import sys
from pathlib import Path
from typing import Optional

from verbs_conform_reports.capabilities import from_survey
from verbs_conform_reports.model import INTERPOSE_VARIABLE, Run

from ..backends.rdma_core import LoadedLibraries
from ..catalogue.suite import Suite
from ..config.port_names import SECOND_GUEST
from ..config.settings import CaseSettings, Placement
from ..inventory.ports import PortUnderTest

_OF_THE_HOST = "kernel build_ids architecture rdma_core uid memlock memlock_exempt kernel_log taint"
_OF_THE_DEVICE = "provider_library driver driver_version firmware vendor_id part_id"
_OF_THE_PORT = "netdev lid mtu"
# The variables that rdma-core reads. Others with the same prefixes may hold secrets.
_STEERING = re.compile(
    r"RDMAV_(DRIVERS|FORK_SAFE|HUGEPAGES_SAFE|ALLOW_DISASSOC_DESTROY)|VERBS_LOG_(LEVEL|FILE)"
    r"|IBV_(DRIVERS|FORK_SAFE|SHOW_WARNINGS)|CXGB4_(MA_WR|STALL_TIMEOUT)|MLX4_DEVICE_FATAL_CLEANUP"
    r"|MLX5_(CQE_SIZE|DEBUG_(FILE|MASK)|FREEZE_ON_ERROR_CQE|LOCAL_CPUS|(NUM_LOW_LAT|TOTAL)_UUARS"
    r"|POST_SEND_PREFER_BF|(QP|RWQ|SRQ)_SIGNATURE|SCATTER_TO_CQE|SHUT_UP_BF|SINGLE_THREADED"
    rf"|STALL_(CQ_\w+|NUM_LOOP))|MLX_\w+_(ALLOC_TYPE|CONTIG_BSIZE)|{INTERPOSE_VARIABLE}"
)
_OF_THE_CASES = "seed timeout_scale history no_garbage unprivileged peer_in impaired_link"


class Describer:
    def __init__(
        self,
        suite: Suite,
        placement: Placement,
        settings: CaseSettings,
        built: Optional[Path] = None,
    ) -> None:
        """`built` is an rdma-core that the lab built, which cases load in place of the chosen."""
        self._program = suite.command()
        self._placement = placement
        self._settings = settings
        self._libraries = LoadedLibraries(suite, built or placement.rdma_core)
        self._peers_libraries = self._libraries
        if placement.peer_has_its_own_host:
            self._peers_libraries = LoadedLibraries(suite, None)

    def describe(self, port: PortUnderTest) -> Run:
        program, placement, settings = self._program, self._placement, self._settings
        host = port.remote or port.host.name
        run = Run(port.device.name, port.port.port, port.port.transport, host, role=port.role)
        run.capabilities = from_survey(port.port.advertised)
        run.environment = {
            "lab": placement.lab,
            **self._facts(port, self._libraries),
            **_members(settings, _OF_THE_CASES),
            "command": shlex.join([program, *sys.argv[1:]]),
        }
        run.rerun = [program, *_placement_flags(port, placement), "--device", port.name.on_its_host]
        run.rerun += _given(*((f"--{k}", v) for k, v in port.overrides.items())) + settings.flags()
        if peer := port.peer:
            run.peer = f"{peer.remote or peer.host.name}/{peer.name.on_its_host}"
            run.environment["peer"] = self._facts(peer, self._peers_libraries)
            name = SECOND_GUEST if placement.peer == SECOND_GUEST else peer.name
            run.rerun += _given(("--peer", name), ("--peer-kernel", placement.peer_kernel))
            run.rerun += _given(*((f"--peer-{k}", v) for k, v in peer.overrides.items()))
            run.rerun += ["--role", str(port.role)]
        return run

    def _facts(self, port: PortUnderTest, libraries: LoadedLibraries) -> dict[str, object]:
        host, device, gid = port.host, port.device, port.gid
        route = {"remote": "slurm" if self._placement.slurm else "ssh", "hostname": host.name}
        return {
            **(route if port.remote else {}),
            "provider": device.provider or device.driver or "unknown",
            **_members(host, _OF_THE_HOST),
            **_members(device, _OF_THE_DEVICE),
            **_members(port.port, _OF_THE_PORT),
            **({"model": True} if port.is_model else {}),
            "variables": {k: v for k, v in host.variables.items() if _STEERING.fullmatch(k)},
            "address": port.overrides.get("address") or port.port.default_address,
            "gid_index": port.gid_index,
            "gid": gid.gid if gid else None,
            "gid_type": gid.type if gid else None,
            "libraries": libraries.digests(host, device),
        }


def _members(source: object, names: str) -> dict[str, object]:
    return {name: getattr(source, name) for name in names.split()}


def _placement_flags(port: PortUnderTest, placement: Placement) -> list[str]:
    switches = ["--lab"] * placement.lab + ["--slurm"] * placement.slurm
    switches += ["--coverage"] * placement.coverage
    return switches + _given(
        ("--host", port.remote),
        ("--kernel", placement.kernel),
        *(("--module", file) for file in placement.modules),
        *(("--module-source", folder) for folder in placement.module_sources),
        ("--lab-cpus", placement.lab_cpus),
        ("--rdma-core", placement.rdma_core),
        ("--interpose", placement.interpose),
    )


def _given(*flags: tuple[str, object]) -> list[str]:
    return [word for flag, value in flags if value for word in (flag, str(value))]
