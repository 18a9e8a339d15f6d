"""An agent that follows script.json in its suite folder, for faults that no real part can stage.

The script has `survey`, `teardown`, `health` and `cases`: for each id (or "id@device"), members for
the reply, or a list of such, one for each attempt. The member `act` makes the agent misbehave:
"die" takes its host down, and "drop" only the connection. `hosts` has scripts for some hosts.
`alone` overrides `cases` where a case runs with no peer.
Requests are appended to requests.jsonl in the suite's folder.
"""

import json
import os
import sys
from pathlib import Path

suite = Path(sys.argv[sys.argv.index("--suite") + 1])
script = json.loads((suite / "script.json").read_text())
script.update(script["hosts"].get(os.environ.get("BENCH_HOST"), {}))
QUIET_KERNEL = {"kernel_log": [], "taint_before": 0, "taint_after": 0}
# What survives the agent: the boot id and the taint of its host.
kernel = Path(script["folder"], f"kernel-{os.environ.get('BENCH_HOST')}.json")


def send(message):
    print(json.dumps(message), flush=True)


def run(request):
    device = request["args"][request["args"].index("--device") + 1].partition(":")[0]
    cases = script["far_ends" if "--far-end" in request["args"] else "cases"]
    if not (request.get("linked") or "--peer-device" in request["args"]):
        cases = {**cases, **script["alone"]}
    replies = cases.get(f"{request['case']}@{device}") or cases.get(request["case"], {})
    reply = dict(replies.pop(0) if isinstance(replies, list) else replies)
    print(reply.pop("console", ""), end="", file=sys.stderr, flush=True)
    if once := reply.pop("once", None):  # A file, since the attempts may go to several agents.
        reply = {} if os.path.exists(once) else reply
        Path(once).touch()
    act = reply.pop("act", None)
    if move := reply.pop("move", None):
        os.rename(*move)
    if taint := reply.pop("taint", None):
        kernel.write_text(json.dumps({"taint": taint}))
    if act == "die":
        kernel.write_text(json.dumps({"boot_id": str(os.getpid())}))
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
        state = json.loads(kernel.read_text()) if kernel.exists() else {}
        host = {"boot_id": "first", **script["survey"]["host"], **state}
        send({"id": request["id"], **script["survey"], "host": host})
    elif request["op"] == "health":
        send({"id": request["id"], **QUIET_KERNEL, **script["health"]})
    elif request["op"] == "teardown":
        send({"id": request["id"], "status": 0, "output": "", **QUIET_KERNEL, **script["teardown"]})
    else:
        send({"id": request["id"], **run(request)})
