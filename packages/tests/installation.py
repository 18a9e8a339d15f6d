"""An installed verbs-conform, used where there is no checkout, no build and no network."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from verbs_conform import VERSION, lab
from verbs_conform.lab.cache import cache_folder
from verbs_conform.lab.initramfs import BUSYBOX

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VERBS_CONFORM_BUILD", ROOT / "build")).resolve()
DIST = ROOT / "dist"
NOBODY = 65534
SCENARIO = "verbs/qp/create_caps"
FINDING, ITS_SCENARIO = "rxe-accepts-path-mtu-0", "verbs/qp/invalid_path"
DEVICES = ("rxe0", "siw0", "mlx5_0", "mlx5_1", "efa_0")
PRIVATE_CASE = "private/acme/data_sheet/a_cq_of_4096_entries_is_granted"

_HIDE = """
for folder in "$1" "$2"; do mount -t tmpfs none "$folder" || exit; done
shift 2
exec "$@"
"""


def package(pattern):
    found = list(DIST.glob(pattern.format(version=VERSION)))
    assert len(found) == 1, f"{DIST} must hold one {pattern}: run ./bootstrap package"
    return found[0]


def fill_the_cache():
    """Returns the folders that the lab downloads. Only this needs the network."""
    image = lab.prepare(lab.DEFAULT_KERNEL, print, devices=DEVICES)
    programs = [BUSYBOX, *(device.programs for device in image.holds if device.programs)]
    return {image.kernel.parent, image.qemu, *(each.fetch(print) for each in programs)}


class Installation:
    def __init__(self, prefix, folder, path="/usr/bin:/bin"):
        self.prefix = Path(prefix)
        self.program = self.prefix / "bin/verbs-conform"
        self.home = Path(tempfile.mkdtemp(dir=folder))
        self.variables = {"HOME": self.home, "PATH": path, "VERBS_CONFORM_CACHE": cache_folder()}
        self._as_user = []

    def drop_privileges(self):
        """Switches to an unprivileged user, whose own cache holds the lab's downloads."""
        self.variables["VERBS_CONFORM_CACHE"] = self.home / "cache"
        made_here = shutil.ignore_patterns("*initramfs-*", "*snapshot-*")
        for each in fill_the_cache():
            shutil.copytree(each, self.home / "cache" / each.name, symlinks=True, ignore=made_here)
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.home], check=True)
            self._as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def shell_out(self, *command, exit_code=0, **variables):
        """Returns the output of a command, which must end with that code."""
        unshare = ["unshare", "--mount", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        hide = ["sh", "-c", _HIDE, "sh", BUILD, ROOT]
        settings = [f"{name}={value}" for name, value in {**self.variables, **variables}.items()]
        done = subprocess.run(
            [*unshare, *hide, *self._as_user, "env", "-i", *settings, *command],
            cwd=self.home,
            capture_output=True,
            text=True,
        )
        assert done.returncode == exit_code, done.stdout + done.stderr
        return done.stdout

    def command(self, *arguments, **variables):
        return self.shell_out(self.program, *arguments, **variables)

    def run_lab(self, *arguments, **variables):
        """Returns the cases, by device and id, of a run that must be green."""
        fill_the_cache()
        out = f"results-{len(list(self.home.iterdir()))}"
        self.command("--lab", "--jobs=1", "--out", out, *arguments, **variables)
        assert "<html" in (self.home / out / "report.html").read_text()
        self.results = json.loads((self.home / out / "results.json").read_text())
        return {(run["device"], c["id"]): c for run in self.results["runs"] for c in run["cases"]}

    def passes_in_the_lab(self, *arguments, whole_suite=True):
        """The devices on which a case of SCENARIO passes."""
        baseline = ["--baseline", self.prefix / "share/verbs-conform/lab.toml"]
        cases = self.run_lab(SCENARIO, *(baseline if whole_suite else ()), *arguments)
        return {device for (device, _), case in cases.items() if case["outcome"] == "pass"}

    def check_the_lab_and_its_models(self, whole_suite=True):
        assert self.passes_in_the_lab("--device=all", whole_suite=whole_suite) == set(DEVICES)

    def check_the_commands_that_have_data_files(self):
        assert self.command("lab", "--", "ls", "/sys/class/infiniband") == "rxe0\nrxe1\nsiw0\n"
        self.command("reproduce", FINDING, "--lab", "--out", "reproducer")
        [source] = self.home.glob("reproducer/*.c")
        assert "ibv_modify_qp" in source.read_text()
        results = max(self.home.glob("results-*"))
        assert "UCX" in self.command("apps", results, exit_code=1)  # It will not work on siw.

    def check_certification(self):
        """It needs the whole suite."""
        assert SCENARIO in self.command("list", "--profile=2", SCENARIO)
        example = self.prefix / "share/doc/verbs-conform/docs/example"
        profile = ("--profile", example / "tiny")
        rxe = ("--lab", "--device=rxe0", "--vendor=Linux", "--product=rxe")
        self.command("certify", *rxe, *profile, "--out=own.tar.gz", exit_code=1)  # rxe has bugs.
        assert "is sound" in self.command("verify", "own.tar.gz", *profile)

    def build_example(self):
        """Builds the installed copy of the example, and returns its build folder."""
        source = self.prefix / "share/doc/verbs-conform/docs/example/private"
        build = self.home / "acme"
        # With one source, a precompiled header only costs time.
        options = (f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON")
        self.shell_out("cmake", "-S", source, "-B", build, *options)
        self.shell_out("cmake", "--build", build)
        return build
