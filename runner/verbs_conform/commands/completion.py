"""`verbs-conform completion`"""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'In ~/.bashrc: eval "$(verbs-conform completion bash)"'
    parser.add_argument("shell", choices=("bash", "zsh"), help="the shell that is to run the code")


def main(flags: Namespace) -> int:
    from ..completion import shell_code

    print(shell_code(flags.shell))
    return 0
