"""--module-source, against a build tree whose makefile only copies files."""

import os

import pytest
from kernel_stubs import bzimage, module, write

from verbs_conform import lab
from verbs_conform.lab import image
from verbs_conform.lab.kernel import builder, files
from verbs_conform.lab.kernel.config import FRAGMENT

# "Compiles" NAME.c to NAME.ko, and notes each in the file `compiled`.
KBUILD = """include $(M)/Makefile
modules: $(obj-m:%.o=$(M)/%.ko)
\t@echo $(obj-m) >$(M)/modules.order
%.ko: %.c
\t@if grep -q mistake $<; then echo "$<:1: error: mistake" >&2; exit 1; fi
\t@cp $< $@; echo $(notdir $<) >>compiled
"""


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(image, "initramfs_key", lambda *_: "key")
    monkeypatch.setattr(image, "build_initramfs", lambda *_: None)
    monkeypatch.setattr(files, "strip_module", lambda module: None)
    content = {
        "Makefile": KBUILD,
        ".config": FRAGMENT.read_text(),
        "Module.symvers": "",
        "arch/x86/boot/bzImage": bzimage(),
        "modules.order": "rdma_rxe.o",
        "rdma_rxe.ko": module("rdma_rxe"),
        "compiled": "",
    }
    return write(tmp_path / "linux", content)


@pytest.fixture
def source(tmp_path):
    content = {
        "Makefile": "obj-$(CONFIG_RDMA_SIW) += siw.o helper.o extra.o\n",
        "siw.c": module("siw", "helper"),
        "helper.c": module("helper"),
        "extra.c": module("extra"),
        "siw.ko": "of an earlier build",
    }
    return write(tmp_path / "my $(driver)", content)


def prepare(tree, source, say=print):
    """Returns the image, and the files that were compiled for it."""
    prepared = lab.prepare(str(tree), say, sources=[source])
    compiled = sorted((tree / "compiled").read_text().split())
    (tree / "compiled").write_text("")
    return prepared, compiled


def test_the_modules_that_the_guest_loads_are_used_and_the_source_is_untouched(tree, source):
    before, said = {file: file.read_bytes() for file in source.iterdir()}, []
    prepared, _ = prepare(tree, source, said.append)
    assert set(prepared.replaced) == {"siw", "helper"}
    assert prepared.symbols["siw"].read_bytes() == module("siw", "helper")
    assert "Leaving out extra, which this guest does not load" in said
    assert {file: file.read_bytes() for file in source.iterdir()} == before


def test_only_what_changed_is_compiled_again(tree, source):
    first, compiled = prepare(tree, source)
    assert compiled == ["extra.c", "helper.c", "siw.c"]
    assert prepare(tree, source) == (first, [])
    write(source, {"siw.c": module("siw", "helper", patch="1")})
    os.utime(source / "siw.c", (1, 1))  # As after a checkout of an archive.
    patched, compiled = prepare(tree, source)
    assert compiled == ["siw.c"]
    assert patched.replaced["siw"] != first.replaced["siw"]


def test_a_cache_that_make_cannot_name_works_too(tree, source, tmp_path, monkeypatch):
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(tmp_path / "a cache: $x"))
    assert "siw" in prepare(tree, source)[0].replaced


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"siw.c": "mistake"}, r"my \$\(driver\)/siw.c:1: error: mistake"),
        ({"Makefile": "obj-$(CONFIG_OTHER) += siw.o"}, "built no module"),
        ({"Makefile": "obj-m += extra.o"}, "extra, which the lab does not load"),
        ({"scripts/Kbuild.include": ""}, "is a whole kernel"),
        ({f"{number}.h": "" for number in range(9)}, "more than 10 files"),
    ],
)
def test_a_folder_that_gives_nothing_to_test_is_refused(
    tree, source, monkeypatch, change, complaint
):
    monkeypatch.setattr(builder, "_MOST_FILES", 10)
    with pytest.raises(lab.UnusableBuild, match=complaint):
        prepare(tree, write(source, change))


def test_a_deleted_file_is_not_taken_from_the_last_build(tree, source):
    write(source, {"Makefile": "include $(M)/objects", "objects": "obj-m := siw.o helper.o"})
    prepare(tree, source)
    (source / "objects").unlink()
    with pytest.raises(lab.UnusableBuild, match="objects: No such file"):
        prepare(tree, source)


def test_a_kernel_without_its_build_tree_is_refused(tree, source):
    (tree / "Module.symvers").unlink()
    with pytest.raises(lab.UnusableBuild, match=r"no .*Module\.symvers"):
        prepare(tree, source)
    (tree / ".config").unlink()
    with pytest.raises(lab.UnusableBuild, match="name it with --module"):
        prepare(tree, source)


@pytest.mark.parametrize(
    ("flags", "complaint"), [([], "needs --lab"), (["--lab"], "is not a module's folder")]
)
def test_a_wrong_folder_is_wrong_usage_before_any_download(bench, monkeypatch, flags, complaint):
    monkeypatch.setenv("VERBS_CONFORM_CACHE", str(bench.folder / "cache"))
    code, _, error = bench.run("--module-source", "absent", *flags)
    assert (code, complaint in error) == (4, True)
    assert not (bench.folder / "cache").exists()
