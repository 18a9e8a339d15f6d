"""Debian's builds of the applications, and a short use of each as a line for the guest's sh."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from verbs_conform.lab.archive import DebianFiles

# rdma-core's libraries are left out, so that the programs load the same ones as the cases.
FILES = DebianFiles(
    "applications",
    [
        *("ucx-utils", "libfabric-bin", "openmpi-bin", "netpipe-openmpi", "perftest"),
        *("ceph-mon", "ceph-common"),
    ],
    follow="openmpi-common"
    "|lib(ucx|fabric|openmpi|pmix|hwloc15|event|psm|numa|pci3|ibumad|munge|atomic|gomp)"
    "|lib(rados|boost|fmt|google-perftools|tcmalloc|unwind|leveldb|snappy)",
)


class Target(NamedTuple):
    device: str
    transport: str
    address: str
    netdev: str


class Program(NamedTuple):
    line: Callable[[Target], str]
    result: str
    """A regular expression for output that only a finished transfer prints."""

    fault: str
    """A fault of the interposer that breaks something that the application relies on."""


def prelude(root: Path) -> str:
    """Lets the programs run from where they were unpacked."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    variables = {
        "PATH": f"{root}/usr/bin:$PATH",
        "LD_LIBRARY_PATH": f"$TMPDIR:{libraries}:{libraries}/ceph"
        "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}",
        "CEPH_LIB": libraries / "ceph",
        "HOME": "$TMPDIR",
        "OPAL_PREFIX": root / "usr",
        "OPAL_LIBDIR": libraries / "openmpi/lib",
        "PMIX_INSTALL_PREFIX": libraries / "pmix2",
        "PMIX_MCA_pcompress_base_silence_warning": 1,
        "FI_PROVIDER": "verbs,ofi_rxm",
    }
    exports = " ".join(f'{name}="{value}"' for name, value in variables.items())
    # Debian makes this link when it installs the package.
    link = f'ln -sf "{root}"/usr/lib/libpsm1/*.so.1.* libpsm_infinipath.so.1'
    return f'cd "$TMPDIR"; {link}; export {exports}'


_LISTENS_ON_RDMA = "/lab/bin/rdma resource show cm_id | grep -q LISTEN"


def _listens_on(port: int) -> str:
    return f"grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"


def _until(ready: str) -> str:
    return f"until {ready} || ! kill -0 $server 2>/dev/null; do sleep 0.2; done"


def _pair(command: str, ready: str, address: str = "127.0.0.1") -> str:
    """A server, and once it is ready a client. Both must succeed."""
    return (
        f"{{ {command} & server=$!; {_until(ready)}; "
        f"if {command} {address}; then wait $server; else kill -9 $server; false; fi; }}"
    )


def _ucx(transport: str, *tests: str) -> Callable[[Target], str]:
    batch = "".join(f"test{number} {test} -n 10 -w 2\\n" for number, test in enumerate(tests))
    return lambda target: (
        f"printf '{batch}' >batch; "
        + _pair(f"ucx_perftest -f -d {target.device}:1 -x {transport} -b batch", _listens_on(13337))
    )


def _fi_pingpong(target: Target) -> str:
    """Only the output counts for rdm. On any device, ofi_rxm 1.17 may crash as it ends."""
    command = f"stdbuf -oL fi_pingpong -p verbs -d {target.device} -c -I 5 -S 65536 -e"
    msg, rdm = (_pair(f"{command} {kind}", _listens_on(47592)) for kind in ("msg", "rdm"))
    return f"{msg} && {{ {rdm} || true; }}"


def _mpi(settings: str) -> Callable[[Target], str]:
    """Each line leaves Open MPI one way to its peer, so that it cannot fall back to another."""
    return lambda target: (
        "orterun --allow-run-as-root --oversubscribe --bind-to none -np 2 "
        "--mca plm isolated --mca oob_tcp_if_include lo "
        f"{settings.format_map(target._asdict())} "
        "NPopenmpi -i -l 16 -u 131072 -p 0 -n 2 -o /dev/null"
    )


def _perftest(*commands: str) -> Callable[[Target], str]:
    def line(target: Target) -> str:
        flags, ready, address = f"-F -d {target.device}", _listens_on(18515), "127.0.0.1"
        if target.transport == "iwarp":
            flags, ready, address = f"{flags} -R", _LISTENS_ON_RDMA, target.address
        elif target.transport == "other":
            flags += " -x 0"
        flags += " ${LD_PRELOAD:+--use_old_post_send}"  # Its ibv_wr_* calls stall when interposed.
        return " && ".join(
            _pair(f"stdbuf -oL {each} {flags} $FLAGS", ready, address) for each in commands
        )

    return line


def _ceph(target: Target) -> str:
    """A monitor, and a client that asks it for the pools. The buffers are cut to fit the guest."""
    address, ready, rdma = "127.0.0.1", _listens_on(3300), []
    if target.transport == "iwarp":
        address, ready, rdma = target.address, _LISTENS_ON_RDMA, ["type=iwarp", "cm=true"]
    rdma += [f"device_name={target.device}", "buffer_size=8192", "send_buffers=64"]
    rdma += ["receive_buffers=512", "receive_queue_len=128"]
    settings = [
        "[global]",
        "fsid=00000000-0000-0000-0000-000000000001",
        f"mon_host=v2:{address}:3300",
        *("ms_type=async+rdma", "ms_async_op_threads=1", "ms_bind_msgr1=false"),
        *(f"ms_async_rdma_{each}" for each in rdma),
        *(f"auth_{each}_required=none" for each in ("cluster", "service", "client")),
        *("mon_data=mon", "run_dir=.", "log_file=", "admin_socket=", "mon_cluster_log_file="),
        *("osd_erasure_code_plugins=", "mon_data_avail_crit=0"),
    ]
    monitor = f"ceph-mon -c ceph.conf -i a --public-addr v2:{address}:3300"
    return (
        f"rm -rf mon; printf '%s\\n' {shlex.join(settings)} >ceph.conf; "
        f"{monitor} --mkfs && {{ {monitor} -f & server=$!; {_until(ready)}; "
        "kill -0 $server && rados -c ceph.conf lspools --debug-monc 10 --log-to-stderr; "
        "status=$?; kill -9 $server; exit $status; }"
    )


_MPI_RESULT = r"\d{6} bytes.*Integrity check passed"
PROGRAMS = {
    "ucx-rc": Program(
        _ucx(
            "rc_verbs",
            "-t am_lat",
            "-t am_lat -D zcopy -s 4000",
            "-t put_lat",
            "-t get -D zcopy -s 65536",
        ),
        r"( *test\d +10 .*\n){4}",
        "an_srq_wr_id_keeps_32_bits",
    ),
    "ucx-ud": Program(
        _ucx("ud_verbs", "-t am_lat", "-t am_lat -D bcopy -s 900"),
        r"( *test\d +10 .*\n){2}",
        "a_datagram_length_omits_the_header",
    ),
    "libfabric": Program(_fi_pingpong, r"(?s)(64k +5 .*?){4}", "sq_sig_all_is_ignored"),
    "openmpi-ucx": Program(
        _mpi(
            "--mca pml ucx --mca pml_ucx_devices any --mca btl self --mca osc ^ucx "
            "-x UCX_TLS=rc_v,self -x UCX_NET_DEVICES={device}:1 "
            # The interposer cannot find libraries that only a plug-in has loaded.
            "${{LD_PRELOAD:+-x LD_PRELOAD=$LD_PRELOAD:libibverbs.so.1:librdmacm.so.1}}"
        ),
        _MPI_RESULT,
        "inline_takes_only_the_first_sge",
    ),
    "openmpi-ofi": Program(
        _mpi(
            "--mca pml cm --mca mtl ofi --mca btl self "
            "--mca mtl_ofi_provider_include 'verbs;ofi_rxm' -x FI_VERBS_IFACE={netdev}"
        ),
        _MPI_RESULT,
        "inline_data_is_always_too_long",
    ),
    "openmpi-openib": Program(
        _mpi(
            "--mca pml ob1 --mca btl openib,self --mca btl_openib_allow_ib 1 "
            "--mca btl_openib_if_include {device}:1"
        ),
        _MPI_RESULT,
        "a_send_with_immediate_looks_like_a_write",
    ),
    "ceph": Program(_ceph, "got monmap 1", "an_srq_wr_id_keeps_32_bits"),
    "perftest-rc": Program(
        _perftest("ib_send_bw -s 1024 -n 200", "ib_write_lat -n 10", "ib_read_bw -s 2048 -n 200"),
        r"2048\s+200\s",
        "wr_id_zero_never_completes",
    ),
    "perftest-ud": Program(
        _perftest("ib_send_lat -c UD -n 10", "ib_send_bw -c UD -s 1024 -n 200"),
        r"1024\s+200\s",
        "wr_id_zero_never_completes",
    ),
}
