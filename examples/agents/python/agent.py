"""Refunds an order in the sample world, and talks to Readback over HTTP. See ../README.md."""

import json
import os
import sys
import uuid
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen


def setting(name):
    return os.environ.get(name) or sys.exit(f"set {name}; see examples/agents/README.md")


READBACK, TOKEN, WORLD = setting("READBACK_URL"), setting("AGENT_TOKEN"), setting("WORLD_URL")


def post(url, body, headers):
    try:
        with urlopen(Request(url, body.encode(), headers), timeout=90) as response:
            return json.load(response)
    except HTTPError as refusal:
        sys.exit(f"{url}: {refusal.code} {refusal.read().decode()}")


def readback(path, body):
    return post(READBACK + path, json.dumps(body), {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"})


# Opening the run fixes what "done" means, before any work.
order = f"order-{uuid.uuid4().hex[:8]}"
run = readback("/v1/runs", {
    "contract": "refund", "key": order, "versions": {"agent": "python"},
    "params": {"order": order, "cents": 1200, "currency": "usd", "customer": "cus_1"},
})

# The work, which the agent does with its own key.
refund = post(
    WORLD + "/v1/refunds",
    urlencode({"order": order, "amount": os.environ.get("PAY_CENTS", 1200), "currency": "usd", "customer": "cus_1"}),
    {"Authorization": "Bearer sample-agent-key", "Idempotency-Key": order},
)

# Sending the same claim again is safe, and waits some more.
while "verdict" not in run:
    run = readback("/v1/claims?wait=30s", {"run": run["id"], "status": "done", "output": {"refund": refund["id"]}})

print(f"{run['verdict']}  {run['summary']}\nrun {run['id']}")
sys.exit(0 if run["verdict"] == "VERIFIED" else 1)
