"""Runs shell commands as `verbs-conform lab` does, but on a Guest that a test can get at."""

import os
from contextlib import contextmanager
from pathlib import Path

from verbs_conform import lab
from verbs_conform.agent.attachment import Attachment
from verbs_conform.agent.client import Agent, AgentLost

BUILD = Path(os.environ.get("VERBS_CONFORM_BUILD", Path(__file__).parents[3] / "build")).resolve()
SUITE = BUILD / "lib/verbs-conform"


@contextmanager
def guest_shell(folder, *devices, kernel=lab.DEFAULT_KERNEL, variables=(), cpus=1):
    """A Shell in a new guest. The console's log is left in `folder`."""
    image = lab.prepare(kernel, print, devices=devices)
    with lab.Guest(image, SUITE, folder / "console.log", dict(variables), cpus) as guest:
        yield Shell(guest)


def make_suite(folder):
    """A suite with nothing but the agent."""
    folder.mkdir(parents=True)
    (folder / "agent").symlink_to(SUITE / "agent")
    return folder


class Shell:
    """Starts the guest."""

    def __init__(self, guest):
        self.guest = guest
        self.agent = Agent(guest.start(), 1)
        self.agent.await_hello()

    def attempt(self, command):
        """Returns the exit status, and the output with standard error in it."""
        output, words = bytearray(), ["/lab/enter", "", "sh", "-c", f"exec 2>&1; {command}"]
        request = self.agent.request_to_execute(words, {}, 300)
        try:
            reply = Attachment(output.extend, output.extend).converse(self.agent, request)
        except AgentLost:
            raise EOFError(output) from None
        return reply["status"], output.decode(errors="replace").strip()

    def run(self, command):
        status, output = self.attempt(command)
        assert status == 0, output
        return output
