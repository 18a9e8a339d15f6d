"""The errors that the lab raises."""

from ..support.errors import Unavailable, UsageError


class LabError(Unavailable):
    """The lab cannot be prepared or did not boot. The message names cause and remedy."""


class UnusableBuild(LabError):
    """The fault is in a kernel or module that the user named."""

    exit_code = UsageError.exit_code


class DoesNotCompile(UnusableBuild):
    """A driver failed to build. Unlike a failed download, this would happen again."""


class NoHeaders(UnusableBuild):
    """Debian still has the kernel, but no longer what a module for it is built with."""


def last_lines(text: str, count: int = 20) -> str:
    """The end of a log, indented for an error message and free of control characters."""
    lines = text.strip().splitlines()[-count:]
    return "\n".join("  " + "".join(c if c.isprintable() else " " for c in line) for line in lines)
