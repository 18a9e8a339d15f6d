"""Finds the kernel's reports of its own faults in its log, and names each in a stable way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Optional

from ..inventory.ports import PortUnderTest

_PREFIX = re.compile(r"^(?:<\d+>)?(?:\[(?! BUG)[^\]]*\] ?){0,2}\s*")
_FUNCTION = r"(?P<where>[A-Za-z_]\w*)[\w.]*\+0x"
_PROGRAM_COUNTER = re.compile(rf"^(?:RIP: \w+:|pc : |NIP \[\w+\] ){_FUNCTION}")

# The first line of each kind of report. The first pattern that matches names it.
_OPENINGS = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("KASAN", rf"BUG: KASAN: (?P<what>[\w-]+)(?:.* in {_FUNCTION})?"),
        ("KASAN", r"KASAN: (?:maybe |probably )?(?P<what>[\w-]+) in range"),
        ("UBSAN", r"UBSAN: (?P<what>[\w -]+?) in (?:\S*/)?(?P<where>[^\s:]+)"),
        ("WARNING", rf"WARNING: (?:CPU: \d+ PID: \d+ at \S+|\S+ at) {_FUNCTION}"),
        (
            "lockdep",
            r"WARNING: (?P<what>possible .*lock.*|inconsistent lock state|suspicious RCU usage"
            r"|bad unlock balance|held lock freed|lock held when .*space|\w+-safe -> .*)",
        ),
        ("lockdep", r"WARNING: .*(?P<what>still has locks held|Nested lock was not taken)"),
        ("lockdep", r"\[ BUG: (?P<what>Invalid wait context)"),
        ("lockdep", r"INFO: (?P<what>trying to register non-static key)"),
        ("kmemleak", r"kmemleak: unreferenced objects"),
        ("WARNING", r"WARNING: "),
        ("oops", r"BUG: (?:kernel NULL pointer|unable to handle)|Unable to handle kernel"),
        (
            "oops",
            r"Oops|Internal error: |general protection fault|(?:divide error|invalid opcode):",
        ),
        ("BUG", r"kernel BUG at "),
        ("BUG", r"(?:watchdog: )?BUG: (?P<what>soft lockup)"),
        ("BUG", r"BUG: (?P<what>sleeping function called from invalid context)"),
        ("BUG", r"BUG(?: \S+ \(.*\))?: (?P<what>[A-Za-z_ -]*[A-Za-z])"),
        ("panic", r"Kernel panic - "),
        ("hung task", r"INFO: task .* blocked .*for more than"),
        ("RCU stall", r"(?:rcu: )?INFO: rcu_\w+ (?:self-)?detected (?:expedited )?stall"),
        ("IOMMU fault", r"DMAR: \[DMA .*fault addr|.*AMD-Vi: Event logged \[IO_PAGE_FAULT"),
        ("firmware error", r"mlx5_core \S+ (?:poll_health:.*compromised|print_health.*synd 0x)"),
        ("netdev leak", r"unregister_netdevice: waiting for "),
    )
]

_FRAME = re.compile(r"(?<![?\w.])(?<!\? )([A-Za-z_][\w.]*)\+0x\w+/0x\w+(?: \[(\w+))?")
# The prefixes of RDMA modules and functions. mm/cma.c, the memory allocator, also uses cma_.
_RDMA_NAME = re.compile(
    r"_*(?:ib|iw|rdma|uverbs|ucma|cma(?!_alloc$|_release$|_clear_bitmap$)|rxe|siw|rvt|rdmavt"
    r"|mlx\d_ib|mthca|irdma|efa|erdma|hfi1|qedr|ocrdma|usnic|bnxt_re|hns_roce|mana_ib|c4iw"
    r"|vmw_pvrdma|ionic_rdma)(?:_|$)"
)
# One driver often serves a card's Ethernet side too.
_ETHERNET_NAME = re.compile(r"mlx5e_|mlx4_en|net_rx_action|__napi_poll|dev_hard_start_xmit|ethnl_")
# What belongs to a report. Other messages may fall between its lines.
_REPORT_LINE = re.compile(
    r".*\+0x\w+/0x|[A-Z][A-Z0-9]{1,5}: +[0-9a-f]{4}|Call [Tt]race:|</?[A-Z]+>|CPU: \d|Workqueue: "
    r"|#PF: |Code: |(?:Read|Write) of size|(?:Allocated|Freed) by|refcount_t: |task:"
)


@dataclass
class KernelReport:
    kind: str
    what: str
    where: str
    lines: list[str]

    @property
    def name(self) -> str:
        """A name with no addresses, line numbers or process ids, so a baseline can list it."""
        words = (self.kind, self.what, f"in {self.where}" if self.where else "")
        return " ".join(filter(None, words))

    @property
    def may_silence_later_ones(self) -> bool:
        """lockdep and the sanitizers report once in each boot, and lockdep also ends at a WARN."""
        return self.kind != "WARNING" or "kernel/locking/" in self.lines[0]

    @property
    def damages_the_kernel(self) -> bool:
        return self.kind in ("oops", "panic", "KASAN") or (self.kind == "BUG" and not self.what)

    def concerns(self, port: PortUnderTest) -> bool:
        """Whether the report names the port, or has a frame of RDMA code or of its driver."""
        if "drivers/infiniband/" in self.lines[0] or names_the_device(self.lines[0], port):
            return True
        if self.kind == "netdev leak":
            return port.port.netdev in self.lines[0].split()
        names = {name for line in self.lines for frame in _FRAME.findall(line) for name in frame}
        in_its_driver = port.device.driver in names and not any(map(_ETHERNET_NAME.match, names))
        return in_its_driver or any(map(_RDMA_NAME.match, names))


def names_the_device(line: str, port: PortUnderTest) -> bool:
    # An IOMMU's messages leave out the PCI domain.
    names = filter(None, (port.device.name, (port.device.bus_address or "").removeprefix("0000:")))
    return any(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", line) for name in names)


def find_reports(log: Sequence[str]) -> list[KernelReport]:
    reports: list[KernelReport] = []
    is_open = False
    for line in (_PREFIX.sub("", line) for message in log for line in message.splitlines()):
        opened = _opening(line)
        if opened and not (reports and _continues(reports[-1], opened)):
            reports.append(opened)
            is_open = True
        elif line.startswith("---[ end trace"):
            is_open = False
        elif is_open and (opened or _REPORT_LINE.match(line)):
            report = reports[-1]
            report.lines.append(line)
            counter = _PROGRAM_COUNTER.match(line)
            if counter and not report.where and not report.what and report.kind != "panic":
                report.where = counter["where"]
    for report in reports:
        if report.kind in ("lockdep", "kmemleak") or report.what.startswith("sleeping function"):
            report.where = _first_rdma_function(report)
        elif report.where == "debug_print_object":
            report.where = _first_rdma_function(report) or report.where
    return reports


def _first_rdma_function(report: KernelReport) -> str:
    """For a report whose first line names the checker, and so is the same for every bug."""
    frames = (frame for line in report.lines for frame in _FRAME.findall(line))
    functions = (frame[0] for frame in frames if any(map(_RDMA_NAME.match, frame)))
    return next(functions, "").partition(".")[0]


def _opening(line: str) -> Optional[KernelReport]:
    for kind, pattern in _OPENINGS:
        if match := pattern.match(line):
            parts = match.groupdict()
            what = (parts.get("what") or "").rstrip("! ")
            return KernelReport(kind, what, parts.get("where") or "", [line])
    return None


def _continues(report: KernelReport, opened: KernelReport) -> bool:
    """Whether `opened` is part of `report`: an oops has several headers, and may end in a panic."""
    if report.kind not in ("oops", "BUG") or report.what:
        return False
    return opened.kind == "panic" or (opened.kind in ("oops", "KASAN") and not report.where)
