"""The Python part of clients.ts. Reads its settings as JSON from the first argument, and prints the latencies."""

import asyncio
import json
import os
import sys
import time
from uuid import uuid4

import httpx

from warden_client import AsyncWarden, Warden

SETTINGS = json.loads(sys.argv[1])
HTTP_OPTIONS = {
    "base_url": os.environ["WARDEN_URL"],
    "headers": {"authorization": f"Bearer {os.environ['WARDEN_TOKEN']}"},
}


async def resolve_value(value):
    return await value if asyncio.iscoroutine(value) else value


async def measure_client(warden, http):
    call = {name: SETTINGS[name] for name in ("tool", "credential", "facts")}

    async def call_raw(args, key):
        body = {**call, "args": args, "idempotency_key": key, "attempt": str(uuid4())}
        decision = (await resolve_value(http.post("/v1/decide", json=body))).json()
        response = await resolve_value(
            http.post(f"/v1/decisions/{decision['id']}/result", json={"status": "succeeded"})
        )
        return response.json()["state"]

    async def call_client(args, key):
        return (await resolve_value(warden.run(**call, args=args, key=key, execute=lambda *_: None))).status

    latencies = {"raw": [], "client": []}
    for _ in range(SETTINGS["count"]):
        for name, send_call in (("raw", call_raw), ("client", call_client)):
            key = str(uuid4().int)[:10]
            args = {**SETTINGS["args"], "to": f"ACCT-{key}", "invoice": f"INV-{key}"}
            start = time.perf_counter()
            status = await send_call(args, key)
            latencies[name].append((time.perf_counter() - start) * 1000)
            assert status == "succeeded", f"The {name} call has the status {status}."
    return latencies


results = {
    "Python sync": asyncio.run(measure_client(Warden(), httpx.Client(**HTTP_OPTIONS))),
    "Python async": asyncio.run(measure_client(AsyncWarden(), httpx.AsyncClient(**HTTP_OPTIONS))),
}
print(json.dumps(results))
