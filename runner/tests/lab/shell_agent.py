"""A stand-in for the agent, which runs each line that it reads as a shell command."""

from shell_program import write_program

SCRIPT = """exec <>"$4" >&0 2>&1
echo hello
while IFS= read -r line; do (eval "$line") </dev/null; printf '\\nstatus %s\\n' $?; done
"""


def make_suite(folder, script=SCRIPT):
    write_program(folder / "agent", script)
    return folder


class Shell:
    def __init__(self, stream):
        stream.settimeout(300)
        self.stream = stream
        self.lines = stream.makefile("r")
        assert self.lines.readline() == "hello\n"

    def send(self, command):
        self.stream.sendall(command.encode() + b"\n")

    def attempt(self, command):
        self.send(command)
        output = ""
        for line in self.lines:
            if line.startswith("status "):
                return int(line.split()[1]), output.strip()
            output += line
        raise EOFError(output)

    def run(self, command):
        status, output = self.attempt(command)
        assert status == 0, output
        return output
