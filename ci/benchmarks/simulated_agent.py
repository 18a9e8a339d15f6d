"""An agent that answers at once. One case in 50 fails, with the same check on every host."""

import json
import sys
import zlib

_PORT = {"port": 1, "state": "IBV_PORT_ACTIVE", "transport": "roce"}
_SURVEY: dict[str, object] = {
    "host": {"name": "simulated", "kernel": "6.12", "kernel_log": True},
    "devices": [{"name": "sim0", "provider": "sim", "ports": [_PORT]}],
}
_PASS: dict[str, object] = {
    "outcome": "pass",
    "seconds": 0.02,
    "checks_evaluated": 3,
    "kernel_log": [],
}
_FAIL: dict[str, object] = {
    **_PASS,
    "outcome": "fail",
    "failed_checks": [{"check": "a check", "seen": "EINVAL"}],
}


def _reply_to(request: dict[str, str]) -> dict[str, object]:
    if request["op"] == "survey":
        return _SURVEY
    return _PASS if zlib.crc32(request["case"].encode()) % 50 else _FAIL


if __name__ == "__main__":
    print('{"hello": 1}', flush=True)
    for request in map(json.loads, sys.stdin):
        print(json.dumps({"id": request["id"], **_reply_to(request)}), flush=True)
