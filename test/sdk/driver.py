"""Runs the commands of scenarios.test.ts with a Python client. The argument is `sync` or `async`."""

import asyncio
import functools
import json
import math
import os
import sys
import threading
from collections import defaultdict
from decimal import Decimal

from warden_client import AsyncWarden, NotExecuted, NoVerdict, Warden, explain

IS_ASYNC = sys.argv[1] == "async"
create_client = functools.cache(AsyncWarden if IS_ASYNC else Warden)
counters = defaultdict(lambda: {"executions": 0, "facts_calls": 0})
finish_event = threading.Event()


async def run_command(call, identity, options):
    warden = create_client(retry_for=options.get("retry_for_s", 10))
    counts = counters[call["idempotency_key"]]
    credential = options["credential"]
    if "provider_ttl_s" in options:
        orchestrator = create_client(token=os.environ["WARDEN_ORCHESTRATOR_TOKEN"])
        credential = orchestrator.create_credential_provider(**identity, ttl_s=options["provider_ttl_s"])

    def execute_tool(args, decision):
        counts["executions"] += 1
        match options.get("behavior"):
            case "decline":
                raise NotExecuted("Declined")
            case "throw":
                raise ConnectionResetError
            case "hang":
                finish_event.wait()
        return "paid"

    def get_facts(args):
        counts["facts_calls"] += 1
        return call["facts"] if options.get("facts", True) else None

    call_tool = warden.guard(
        call["tool"],
        facts=get_facts,
        ledger_ref=lambda _: options.get("ledger_ref", "") * options.get("ledger_ref_length", 1),
        items=(lambda _: options["items"]) if "items" in options else None,
        timeout=options.get("timeout_s"),
        wait=options.get("wait_s", 0),
    )(functools.partial(asyncio.to_thread, execute_tool) if IS_ASYNC else execute_tool)
    if not IS_ASYNC:
        call_tool = functools.partial(asyncio.to_thread, call_tool)
    args = dict(call["args"])
    if "amount" in args:
        args["amount"] = math.nan if options.get("nan") else Decimal(args["amount"])
    call_options = {"credential": credential, "key": call["idempotency_key"], "traceparent": options.get("traceparent")}
    try:
        result, *_ = await asyncio.gather(*(call_tool(args, **call_options) for _ in range(options.get("count", 1))))
    except NoVerdict as error:
        return {"error": error.code, "error_status": error.status, **counts}
    return {
        "status": result.status,
        "value": result.value,
        "decision": result.decision,
        "text": explain(result),
        "report_error": result.report_error and result.report_error.status,
        **counts,
    }


async def main():
    while line := await asyncio.to_thread(sys.stdin.readline):
        command = json.loads(line)
        if "finish" in command:
            finish_event.set()
        print(json.dumps({} if "finish" in command else await run_command(**command)), flush=True)


asyncio.run(main())
