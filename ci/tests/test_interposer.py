"""The interposer in a program that is no scenario, as ci/appcheck uses it."""

import os
import subprocess
import sys

TALK_OVER_TCP = """
import socket, threading
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
server, _ = listener.accept()
threading.Timer(0.1, client.send, [b"hello"]).start()
print(server.recv(16).decode())
"""


def test_the_wire_tap_leaves_an_applications_sockets_alone(build):
    preloaded = {
        "LD_PRELOAD": str(build / "lib/verbs-conform/libinterposer.so"),
        "VERBS_CONFORM_INTERPOSE": "nothing",
    }
    command = [sys.executable, "-c", TALK_OVER_TCP]
    done = subprocess.run(command, env=os.environ | preloaded, capture_output=True, text=True)
    assert done.stdout == "hello\n", done.stderr
