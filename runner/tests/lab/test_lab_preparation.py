"""The parts of the lab that need neither a guest nor the network."""

import lzma
import pwd
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest
from kernel_stubs import RELEASE, bzimage, elf, module, write

from verbs_conform import lab
from verbs_conform.lab import archive, cache, errors, host_tools, image
from verbs_conform.lab.kernel import debian, files, kit, module_file
from verbs_conform.lab.vm import guest

FETCHED = []


def test_cache_folder_follows_the_environment(monkeypatch):
    monkeypatch.setenv("HOME", "/home/u")
    monkeypatch.setenv("XDG_CACHE_HOME", "/xdg")
    monkeypatch.setenv("VERBS_CONFORM_CACHE", "/chosen")
    assert cache.cache_folder() == Path("/chosen")
    monkeypatch.setenv("VERBS_CONFORM_CACHE", "")
    assert cache.cache_folder() == Path("/xdg/verbs-conform")
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache.cache_folder() == Path("/home/u/.cache/verbs-conform")


def test_a_user_with_no_home_is_told_to_name_a_cache(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "VERBS_CONFORM_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", Mock(side_effect=KeyError))
    with pytest.raises(lab.LabError, match="Set VERBS_CONFORM_CACHE"):
        lab.prepare("6.12", print)


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry / "deep/file").write_text("wh"),
        lambda entry: (entry / "deep/file").write_text("whale"),
        lambda entry: (entry / "deep/file").unlink(),
        lambda entry: (entry / "link").unlink(),
        lambda entry: (entry / ".checksums.json").write_text(""),
        lambda entry: (entry / ".checksums.json").write_text("[]"),
    ],
)
def test_a_damaged_entry_is_made_again_and_an_intact_one_is_not(tmp_path, damage):
    def build(folder, scratch):
        said.append("built")
        write(folder, {"deep/file": "whole"})
        (folder / "link").symlink_to("deep/file")

    said = []
    entry = cache.cached(tmp_path / "entry", build, said.append)
    damage(entry)
    for _ in range(2):
        assert (cache.cached(entry, build, said.append) / "link").read_text() == "whole"
    assert said == ["built", f"{entry} is damaged, so the lab makes it again", "built"]


@pytest.mark.parametrize("part", ["kernel", "modules/rdma_rxe.ko"])
def test_a_damaged_kernel_is_fetched_again(siw_fails_with, part):
    siw_fails_with(errors.DoesNotCompile("syntax error"))
    file = lab.prepare("latest", print).kernel.parent / part
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    lab.prepare("latest", print)
    assert file.read_bytes() == whole


def test_a_second_caller_waits_and_does_not_build(tmp_path):
    building, waiting = threading.Event(), threading.Event()
    entry = tmp_path / "entry"

    def build(destination, scratch):
        assert not building.is_set()
        (destination / "file").write_text("whole")
        building.set()
        assert waiting.wait(60)
        assert not entry.exists()

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(cache.cached, entry, build, print)
        assert building.wait(60)
        assert (cache.cached(entry, build, lambda _: waiting.set()) / "file").read_text() == "whole"
        assert first.result() == entry


def test_a_failed_build_leaves_nothing_but_its_lock(tmp_path):
    def build(destination, scratch):
        (destination / "file").write_text("half")
        raise lab.LabError("no network")

    with pytest.raises(lab.LabError):
        cache.cached(tmp_path / "entry", build, print)
    assert [file.name for file in tmp_path.iterdir()] == [".entry.lock"]


def test_an_unknown_kernel_lists_the_known_ones():
    with pytest.raises(lab.LabError, match=r"6\.1, 6\.12, latest"):
        lab.prepare("../5.4", print)


def test_an_unusable_cache_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(tmp_path / "file"))
    with pytest.raises(lab.LabError, match="VERBS_CONFORM_CACHE"):
        lab.prepare("6.12", print)


def test_missing_tools_are_named_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(tmp_path))
    monkeypatch.setattr(host_tools.shutil, "which", lambda program, path: program == "apt-get")
    assert {"qemu-system-x86", "cpio", "iproute2"} <= set(host_tools.missing_tools())
    with pytest.raises(lab.LabError, match=r"apt-get install .*qemu-system-x86"):
        lab.prepare("6.12", print)


def test_a_host_without_apt_is_not_told_to_run_it(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(tmp_path))
    monkeypatch.setattr(host_tools.shutil, "which", lambda program, path: None)
    with pytest.raises(lab.LabError, match="Run the suite in a container"):
        lab.prepare("6.12", print)


def test_slow_work_speaks_every_five_seconds(monkeypatch):
    said, clock = [], Mock()
    monkeypatch.setattr(host_tools, "time", clock)
    clock.monotonic.return_value = 0
    say = host_tools.now_and_then(said.append)
    for second in range(12):
        clock.monotonic.return_value = second
        say(second)
    assert said == [5, 10]


@pytest.fixture
def siw_fails_with(tmp_path, monkeypatch):
    """Replaces the archive by one with a tiny kernel, and the siw build by a failure."""

    FETCHED.clear()

    class TinyArchive:
        def __init__(self, folder, suites, progress):
            pass

        def update(self):
            pass

        def closure(self, names, follow):
            return [archive.Package(names[0], "9.9", 1, ())]

        def search(self, pattern):
            versions = {"source": ["9.9"], "image": ["6.12.9-1", "6.12.100-1~deb12u1"]}
            if "headers" in pattern:
                return [] if "linux-6.12.9-1" in FETCHED else self.closure([pattern], "")
            kind = "source" if "source" in pattern else "image"
            return [archive.Package(f"linux-{each}", each, 1, ()) for each in versions[kind]]

        def download(self, packages, destination):
            FETCHED.append(packages[0].name)

        unpack = download

    def extract(folder, destination):
        rxe = f"lib/modules/{RELEASE}/rdma_rxe.ko"
        write(destination, {rxe: module("rdma_rxe"), "boot/vmlinuz": bzimage()})

    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(tmp_path))
    monkeypatch.setattr(image, "initramfs_key", lambda *_: "key")
    monkeypatch.setattr(image, "build_initramfs", lambda *_: None)
    monkeypatch.setattr(debian, "missing_tools", list)
    monkeypatch.setattr(debian, "Archive", TinyArchive)
    monkeypatch.setattr(debian, "extract", extract)
    monkeypatch.setattr(debian, "ModuleSource", Mock())
    monkeypatch.setattr(files, "strip_module", lambda module: None)
    monkeypatch.setattr(files, "run_tool", Mock())
    monkeypatch.setattr(kit, "run_tool", Mock())
    return lambda failure: monkeypatch.setattr(debian, "build_modules", Mock(side_effect=failure))


def test_only_the_latest_kernel_may_lack_siw_and_each_run_says_so(siw_fails_with):
    siw_fails_with(errors.DoesNotCompile("syntax error"))
    with pytest.raises(lab.LabError, match="syntax error"):
        lab.prepare("6.12", print)
    for _ in ("cold", "warm"):
        said = []
        assert lab.prepare("latest", said.append).devices == ("rxe0",)
        assert "Leaving siw0 out" in said[-1]


def test_a_failed_download_does_not_cache_an_image_without_siw(siw_fails_with, tmp_path):
    siw_fails_with(lab.LabError("Check the network"))
    with pytest.raises(lab.LabError, match="network"):
        lab.prepare("latest", print)
    assert not list(tmp_path.glob("linux-*"))


def test_a_pinned_kernel_is_that_version_or_none(siw_fails_with, monkeypatch, tmp_path):
    built = write(tmp_path / "built", {"siw.ko": module("siw")})
    monkeypatch.setattr(debian, "build_modules", lambda *_: built)
    assert lab.prepare("6.12.100", print).kernel.parent.name.startswith("linux-6.12.100-")
    assert FETCHED[0] == "linux-6.12.100-1~deb12u1"
    with pytest.raises(lab.UnusableBuild, match=r"They have: 6\.12\.9, 6\.12\.100\."):
        lab.prepare("6.12.10", print)


def test_a_pinned_kernel_whose_headers_are_gone_has_debians_own_drivers(siw_fails_with):
    said = []
    prepared = lab.prepare("6.12.9", said.append)
    assert (prepared.devices, prepared.unbuilt) == (("rxe0",), ("siw0",))
    assert f"no longer has the headers of Linux {RELEASE}" in said[-2]
    assert "Leaving siw0 out" in said[-1]


def test_a_strict_run_is_red_if_a_driver_could_not_be_built(bench, scripted_lab):
    prepared = lab.prepare()
    prepared.devices, prepared.unbuilt = ("rxe0",), ("siw0",)
    bench.devices.pop()
    assert bench.run("--lab").code == 0
    done = bench.run("--lab", "--strict")
    assert (done.code, "siw0:1" in done.out) == (1, True)


def test_a_pinned_kernel_outlives_debians_copy_and_a_new_version_of_the_lab(
    siw_fails_with, monkeypatch, tmp_path
):
    built = write(tmp_path / "built", {"siw.ko": module("siw")})
    monkeypatch.setattr(debian, "build_modules", lambda *_: built)
    first = lab.prepare("6.12.100", print)
    monkeypatch.setattr(image, "_LAYOUT", 99)
    for user in (debian, kit):
        monkeypatch.setattr(user, "Archive", Mock(side_effect=lab.LabError("no network")))
    again = lab.prepare("6.12.100", print)
    assert again.kernel != first.kernel
    assert again.devices == first.devices


@pytest.mark.parametrize(("read", "usable"), [("trixie", False), ("trixie-backports trixie", True)])
def test_every_suite_needs_one_working_mirror(tmp_path, monkeypatch, read, usable):
    def apt(program, *arguments, **_):
        if "update" in arguments:
            raise lab.LabError("one mirror is down")
        host = "--no-release-info" in arguments
        return b"http://mirror.example/debian/ bookworm main" if host else read.encode()

    monkeypatch.setattr(archive, "run_tool", apt)
    refusal = pytest.raises(lab.LabError, match=r"(?s)Debian's trixie-backports\..*mirror is down")
    with nullcontext() if usable else refusal:
        archive.Archive(tmp_path, archive.BACKPORTS, print).update()


@pytest.fixture
def on_ubuntu(tmp_path, monkeypatch):
    def apt(program, *arguments, **_):
        host = "--no-release-info" in arguments
        return b"http://u.example/ubuntu/ noble main" if host else b"bookworm bookworm-security"

    monkeypatch.setattr(archive, "run_tool", apt)
    return archive.Archive(tmp_path, archive.BOOKWORM, print)


@pytest.mark.parametrize("value", ["", "mirror.example", "http://a/ [trusted=yes]"])
def test_a_host_with_no_debian_mirror_is_told_to_name_one(on_ubuntu, monkeypatch, value):
    monkeypatch.setenv(archive.MIRROR_VARIABLE, value)
    with pytest.raises(lab.LabError, match=archive.MIRROR_VARIABLE):
        on_ubuntu.update()


def test_a_named_mirror_serves_every_suite(on_ubuntu, monkeypatch, tmp_path):
    monkeypatch.setenv(archive.MIRROR_VARIABLE, "http://mirror.example/debian")
    on_ubuntu.update()
    lines = (tmp_path / "sources.list").read_text().splitlines()
    assert [line.split("] ")[1] for line in lines] == [
        "http://mirror.example/debian bookworm main",
        "http://mirror.example/debian-security/ bookworm-security main",
    ]


def test_a_host_with_no_security_source_uses_the_archive_beside_its_mirror():
    lines = archive.source_lines("http://mirror.example/debian/ bookworm main", archive.BOOKWORM)
    assert lines[1].endswith("http://mirror.example/debian-security/ bookworm-security main")


def test_sources_pair_each_suite_with_the_hosts_mirror_for_it():
    targets = """
        http://mirror.example/debian/ bookworm main
        http://mirror.example/debian/ bookworm main
        http://mirror.example/debian/ bookworm contrib
        http://mirror.example/security/ bookworm-security main
        http://vendor.example/ nodistro main
    """
    lines = archive.source_lines(targets, ["trixie-backports", "bookworm-security"])
    assert [line.split("] ")[1] for line in lines] == [
        "http://mirror.example/debian/ trixie-backports main",
        "http://mirror.example/security/ bookworm-security main",
    ]


def test_a_package_record_gives_the_first_of_each_alternative():
    record = "Package: a\nVersion: 1:2\nSize: 3\nDepends: b (= 1) | c, d:any, e\n"
    assert archive.parse_package(record) == archive.Package("a", "1:2", 3, ("b", "d", "e"))


def test_modules_come_decompressed_after_their_dependencies(tmp_path):
    needs = {"top": "mid-dle,base", "mid_dle": "base", "base": ""}
    write(tmp_path, {name: lzma.compress(module(name, needs[name])) for name in needs})
    order = module_file.in_load_order(["built_in", "top"], {n: tmp_path / n for n in needs})
    assert list(order) == ["base", "mid_dle", "top"]
    assert order["base"].content == module("base")


def test_a_kernel_is_unpacked_only_if_qemu_can_enter_it():
    with_entry = elf({b".notes": struct.pack("<III", 4, 8, 18) + b"Xen\0"})
    assert files.bootable_kernel(bzimage(kernel=with_entry)) == with_entry
    assert files.bootable_kernel(bzimage(kernel=elf({}))) == bzimage(kernel=elf({}))


@pytest.mark.parametrize(
    "environment", [{"": "x"}, {"A=B": "x"}, {"-i": "x"}, {"A": "x\0y"}, {"A": "x" * 20000}]
)
def test_variables_that_cannot_be_passed_are_refused(environment):
    with pytest.raises(lab.LabError, match="variable"):
        guest.launch_arguments(Path("/suite"), environment)


def test_a_guest_that_never_started_is_harmless(tmp_path):
    absent = lab.Image("6.12", tmp_path / "kernel", tmp_path / "initramfs", ())
    with lab.Guest(absent, tmp_path, tmp_path / "console.log") as idle:
        with pytest.raises(lab.LabError, match="no agent"):
            idle.start()
        with pytest.raises(lab.LabError, match="mlx5_0, mlx5_1, rxe0, rxe1, siw0"):
            idle.scenario_args("hns_0")
        assert "198.51.100.99" in idle.scenario_args("siw0:1")
        assert (idle.alive(), idle.console_size(), idle.console_since(0)) == (False, 0, "")


def test_a_quoted_log_cannot_drive_the_terminal():
    assert errors.last_lines("one\ntwo\r\n\x1b[2Jthree\n", 2) == "  two\n   [2Jthree"


@pytest.mark.parametrize(
    ("offset", "written", "intact"),
    [(1 << 20, bytes(1 << 20), True), (1 << 20, b"x", False), (5 << 20, b"\0", False)],
    ids=["zeros in a hole", "data in a hole", "data lost"],
)
def test_a_sparse_file_is_checked_by_its_content(tmp_path, offset, written, intact):
    def put(folder, offset, data, mode):
        with (folder / f"state{cache.SPARSE}").open(mode) as file:
            file.truncate(8 << 20)
            file.seek(offset)
            file.write(data)

    entry = cache.cached(tmp_path / "entry", lambda new, _: put(new, 5 << 20, b"ab", "wb"), print)
    put(entry, offset, written, "r+b")
    assert cache.is_intact(entry) == intact
