"""Hosts that the real ssh reaches through a real sshd, which serves a pipe and so opens no port."""

import os
import shutil
import socket
import sys
import threading
from pathlib import Path
from shlex import quote

from debian_servers import library_path, new_key, unpacked
from shell_program import write_program

from verbs_conform import lab


class SshHosts:
    def __init__(self, folder):
        self.folder = folder
        self._server = unpacked("sshd")
        new_key(folder / "user")
        (folder / "known_hosts").write_text(f"* {new_key(folder / 'host')}")
        (folder / "config").write_text(
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nUser tester\n"
            f"UserKnownHostsFile {folder}/known_hosts\nProxyCommand {folder}/%h/connect\n"
        )
        # ssh takes its config from the account's home, whatever HOME says.
        ssh = shutil.which("ssh")
        write_program(folder / "bin/ssh", f'exec {ssh} -F {quote(str(folder))}/config "$@"')
        self.environment = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}

    def add_here(self, name, **variables):
        """An ordinary user's account on this host, in namespaces of its own."""
        home = self.folder / name
        serve = self._serve(name, home, 1000, variables)
        write_program(
            home / "enter",
            f"set -e\nmount --bind {home}/passwd /etc/passwd\n"
            f"exec unshare --map-user=1000 --map-group=1000 {serve}",
        )
        write_program(home / "connect", f"exec unshare --map-root-user --mount {home}/enter")

    def add_guest(self, name):
        """Each connection boots a fresh guest, as if the host had rebooted."""
        home = self.folder / name
        serve = self._serve(name, "/lab/tmp", 0, {})
        write_program(
            home / "agent",
            f'set -e\nexec <>"$4" >&0\nmount --bind {home}/passwd /etc/passwd\n'
            f"mount -t tmpfs tmpfs /run\nmkdir -m 755 /run/sshd\nexec {serve}",
        )
        path = os.pathsep.join(sys.path)
        write_program(
            home / "connect", f"PYTHONPATH={quote(path)} exec {sys.executable} {__file__} {home}"
        )

    def _serve(self, name, account_home, uid, variables):
        home = self.folder / name
        home.mkdir()
        (home / "passwd").write_text(
            f"tester:*:{uid}:{uid}::{account_home}:/bin/sh\nsshd:*:99:99::/run/sshd:/bin/false\n"
        )
        settings = " ".join(f"{key}={value}" for key, value in {"HOST": name, **variables}.items())
        (home / "sshd_config").write_text(
            f"HostKey {self.folder}/host\nAuthorizedKeysFile {self.folder}/user.pub\n"
            f"StrictModes no\nSetEnv {settings}\n"
        )
        sshd = f"{self._server}/usr/sbin/sshd -i -e -o LogLevel=ERROR -f {home}/sshd_config"
        return f"env LD_LIBRARY_PATH={library_path(self._server)} {sshd}"


def _be_the_wire_to_a_guest(home):
    def pass_on(stream):
        while data := os.read(0, 1 << 16):
            stream.sendall(data)
        stream.shutdown(socket.SHUT_RDWR)

    with lab.Guest(lab.prepare(lab.DEFAULT_KERNEL, str), home, home / "console.log") as guest:
        stream = guest.start()
        threading.Thread(target=pass_on, args=(stream,), daemon=True).start()
        while data := stream.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _be_the_wire_to_a_guest(Path(sys.argv[1]))
