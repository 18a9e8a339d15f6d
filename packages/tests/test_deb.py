"""The Debian package in dist/. Installing it needs root, and it is removed again."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from installation import PRIVATE_CASE, ROOT, Installation, package
from make_tarball import REQUIREMENTS

DEB = "verbs-conform_{version}_*.deb"


def field(name):
    return subprocess.check_output(["dpkg-deb", "--field", package(DEB), name], text=True)


def test_lintian_finds_nothing():
    # The address is that of whoever made the package.
    of_the_address = "--suppress-tags=bogus-mail-host,bogus-mail-host-in-debian-changelog"
    command = ["lintian", of_the_address, package(DEB)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stdout


def test_it_depends_on_what_the_wheel_does():
    wanted = {"python3-" + re.split("[<>=]", each)[0] for each in REQUIREMENTS}
    wanted.remove("python3-tomli")  # Only a Python older than Debian 12's needs it.
    assert set(re.findall(r"python3-[\w-]+", field("Depends"))) == wanted


def test_there_is_no_package_without_a_maintainer(tmp_path):
    nobody = {"PATH": os.environ["PATH"], "GIT_DIR": tmp_path, "GIT_CONFIG_NOSYSTEM": "1"}
    command = [ROOT / "packages/make_deb", tmp_path, tmp_path]
    done = subprocess.run(command, env=nobody, capture_output=True, text=True)
    assert done.returncode == 4
    assert "set DEBFULLNAME and DEBEMAIL" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can install a package")
def test_it_runs_the_lab_and_leaves_nothing_when_removed(folder):
    if Path("/usr/bin/verbs-conform").exists():
        pytest.skip("this would replace the installed verbs-conform")
    apt = ["apt-get", "-qq", "-y", "-o", "DPkg::Lock::Timeout=300", "--no-install-recommends"]
    subprocess.run([*apt, "install", package(DEB)], check=True)
    try:
        installed = Installation("/usr", folder)
        installed.drop_privileges()
        installed.check_the_lab_and_its_models()
        installed.check_the_commands_that_have_data_files()
        installed.check_certification()
        acme = installed.build_example()
        assert PRIVATE_CASE in installed.command("list", VERBS_CONFORM_PRIVATE=acme)
    finally:
        subprocess.run([*apt, "purge", "verbs-conform"], check=True)
    folders = ("/usr/lib", "/usr/share", "/usr/lib/python3/dist-packages")
    assert [left for each in folders for left in Path(each).glob("verbs[-_]conform*")] == []
