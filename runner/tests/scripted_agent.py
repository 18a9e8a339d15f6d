"""An agent that follows script.json in its suite folder, for faults that no real part can stage.

The script has `survey`, `teardown`, and `cases`: for each id (or "id@device"), members for the
reply, or `act` to misbehave; or a list of such, one for each attempt. `hosts` has
other such members for some hosts. Requests are appended to
requests.jsonl beside it.
"""

import json
import os
import sys
from pathlib import Path

suite = Path(sys.argv[sys.argv.index("--suite") + 1])
script = json.loads((suite / "script.json").read_text())
script.update(script["hosts"].get(os.environ.get("BENCH_HOST"), {}))
QUIET_KERNEL = {"kernel_log": [], "taint_before": 0, "taint_after": 0}


def send(message):
    print(json.dumps(message), flush=True)


def run(request):
    device = request["args"][request["args"].index("--device") + 1].partition(":")[0]
    cases = script["far_ends" if "--far-end" in request["args"] else "cases"]
    replies = cases.get(f"{request['case']}@{device}") or cases.get(request["case"], {})
    reply = dict(replies.pop(0) if isinstance(replies, list) else replies)
    print(reply.pop("console", ""), end="", file=sys.stderr, flush=True)
    act = reply.pop("act", None)
    if once := reply.pop("once", None):  # A file, since the attempts may go to several agents.
        reply = {} if os.path.exists(once) else reply
        Path(once).touch()
    if move := reply.pop("move", None):
        os.rename(*move)
    if act == "freeze":
        sys.stdin.read()
    if act == "babble":
        print("not a message", flush=True)
    if act:
        sys.exit(1)
    return {"outcome": "pass", "seconds": 0.01, "checks_evaluated": 1, **QUIET_KERNEL, **reply}


send({"hello": 1})
for line in sys.stdin:
    request = json.loads(line)
    if "far" in request:
        continue
    with (suite / "requests.jsonl").open("a") as log:
        log.write(json.dumps({**request, "pid": os.getpid()}) + "\n")
    if request["op"] == "survey":
        send({"id": request["id"], **script["survey"]})
    elif request["op"] == "health":
        send({"id": request["id"], **QUIET_KERNEL, **script.get("health", {})})
    elif request["op"] == "teardown":
        send({"id": request["id"], "status": 0, "output": "", **QUIET_KERNEL, **script["teardown"]})
    else:
        send({"id": request["id"], **run(request)})
