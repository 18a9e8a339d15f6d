"""The `verbs-conform` command line."""

import io
import os
import signal
import sys
import traceback
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from difflib import get_close_matches
from importlib import import_module
from typing import NoReturn, Optional

from verbs_conform_reports.conclusion import ExitCode

from . import VERSION
from .support.errors import CommandError, UsageError

COMMANDS = {
    "run": "run cases on this host's devices, or in the lab (the default command)",
    "list": "list cases; needs no device",
    "explain": "show a case's requirement and its sources, or a known bug",
    "doctor": "show devices, ports and GIDs, and what stands in the way of a run",
    "apps": "say whether UCX, NCCL, SPDK and other applications will work on a device",
    "lab": "open a shell in a guest of the lab, or run a command there",
    "explore": "run generated sequences of calls, and shrink a failure to a C file",
    "reproduce": "write a small C program that shows the bug behind a case or a finding",
    "bug-report": "write a mail about that bug, with the program; sends nothing",
    "baseline": "create or update a baseline from results",
    "diff": "show regressions, fixes and other changes between two results",
    "merge": "join the results of shards",
    "report": "make the reports again, or one page that compares several results",
    "certify": "run a profile on one port, and write a bundle with the verdict",
    "waivers": "draft waivers for the failures of a run; needs no device",
    "verify": "check a certification bundle; needs no device",
    "completion": "print the code that makes bash or zsh complete this command",
}

_EXIT_CODES = """exit codes:
  0   no failure; with a baseline, no difference      3   internal error
  1   a failure or a difference                       4   wrong usage or an unreadable file
  2   interrupted or incomplete                       5   on some port too little was judged
  69  no such device, port down, host unreachable, or the lab did not boot"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `{self.prog} --help`.")


def main(arguments: Optional[list[str]] = None) -> int:
    if "_ARGCOMPLETE" in os.environ:
        import_module(".completion", __package__).complete()
    _open_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        exit_code = _dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        return exit_code
    except CommandError as refusal:
        return refusal.report()
    except KeyboardInterrupt:
        return ExitCode.INCOMPLETE
    except BrokenPipeError:
        # As in `list | head`. Python would otherwise complain again while it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except MemoryError:
        pass  # Reported below, when the traceback no longer holds on to the memory.
    except Exception:
        traceback.print_exc()
        return ExitCode.INTERNAL_ERROR
    return UsageError("out of memory: the input is too large for this process's limit").report()


def _open_closed_streams() -> None:
    """After `>&-`, Python has no sys.stdout, and the next file opened would get its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
            os.set_inheritable(getattr(sys, name).fileno(), True)


def parser_for(first_word: str) -> ArgumentParser:
    """The parser of the command that the word names, or else that of a bare `verbs-conform`."""
    named = first_word in COMMANDS
    name = first_word if named else "run"
    parser = _Parser(
        prog=f"verbs-conform {name}" if named else "verbs-conform",
        description=COMMANDS[name] if named else _overview(),
        epilog=_EXIT_CODES if name == "run" else None,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"verbs-conform {VERSION}")
    command = import_module(f".commands.{name.replace('-', '_')}", __package__)
    command.add_arguments(parser)
    parser.set_defaults(command_main=command.main)
    return parser


def parse(parser: ArgumentParser, arguments: list[str]) -> Namespace:
    if not (parser.get_default("takes_a_command") and "--" in arguments):
        return parser.parse_intermixed_args(arguments)
    # argparse would drop a `--` from the command itself.
    split = arguments.index("--")
    flags = parser.parse_args(arguments[:split])
    flags.command += [*(["--"] if flags.command else []), *arguments[split + 1 :]]
    return flags


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    first = arguments[0] if arguments else ""
    named = first in COMMANDS
    parser = parser_for(first)
    # At this cutoff, no prefix of a case's id is taken for a command.
    if not named and first.isalpha() and (close := get_close_matches(first, COMMANDS, 1, 0.7)):
        parser.error(f"there is no command {first!r}. Did you mean {close[0]}?")
    flags = parse(parser, arguments[1:] if named else arguments)
    if not named and (late := next((word for word in flags.patterns if word in COMMANDS), None)):
        parser.error(f"the command must come first: verbs-conform {late} ...")
    return int(flags.command_main(flags))


def _overview() -> str:
    commands = "\n".join(f"  {name:<10} {purpose}" for name, purpose in COMMANDS.items())
    return (
        "Conformance and regression tests for RDMA verbs providers and librdmacm.\n\n"
        f"commands (each has its own --help):\n{commands}"
    )
