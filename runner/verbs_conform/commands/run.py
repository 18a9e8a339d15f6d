"""`verbs-conform run`: starts pytest with the plugin, and as few other plugins as possible."""

import os
from argparse import ArgumentParser, Namespace

from ..config.flags import RUN_FLAG_GROUPS
from ..config.settings import RunSettings

_UNUSED_PYTEST_PLUGINS = (
    "cacheprovider capture doctest faulthandler junitxml legacypath logging nose pastebin "
    "stepwise terminal threadexception tmpdir unittest unraisableexception warnings"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [PATTERN ...] [options]"
    add = {title: parser.add_argument_group(title).add_argument for title in RUN_FLAG_GROUPS}
    add["cases"](
        "patterns", nargs="*", metavar="PATTERN", help="an id, a prefix, or a glob with * and ?"
    )
    for title, group in RUN_FLAG_GROUPS.items():
        for add_flags in group:
            add_flags(add[title])
    add["results"](
        "-v",
        "--verbose",
        dest="every_case",
        action="store_true",
        help="print a line for every case, with its message and observations",
    )


def main(flags: Namespace) -> int:
    chosen = RunSettings.from_flags(flags)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)

    import pytest

    from ..plugin import CasePlugin
    from ..session.progress import TerminalDisplay

    arguments = ["-c", os.devnull, "--rootdir", os.curdir, "--noconftest", "--assert=plain"]
    arguments += [f"-pno:{name}" for name in _UNUSED_PYTEST_PLUGINS.split()]
    debugging = chosen.debugging
    display = TerminalDisplay(flags.every_case or debugging.is_on, debugging.is_attached)
    plugin = CasePlugin(chosen, display)
    return int(pytest.main(arguments, plugins=[plugin]))
