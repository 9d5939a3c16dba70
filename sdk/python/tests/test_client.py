"""Behavior that is specific to Python. test/sdk/scenarios.yaml has the scenarios that all clients share."""

import asyncio
import threading
import time
from decimal import Decimal

import pytest
from opentelemetry.sdk.trace import TracerProvider

from conftest import FACTS, create_identity, create_transfer, wait_until
from warden_client import AsyncWarden, NoVerdict, Warden
from warden_client._tracing import resolve_traceparent


@pytest.fixture
def call(credential):
    return {"tool": "transfers.create", "args": create_transfer(), "credential": credential, "key": "k", "facts": FACTS}


def get_original_state(call):
    return Warden().run(**call, execute=lambda *_: None).decision.original.state


@pytest.mark.parametrize(("amount", "expected"), [("420.10", "420.10"), ("1E+2", "100")])
def test_decimal_is_sent_exactly(call, amount, expected):
    call["args"]["amount"] = Decimal(amount)
    assert Warden().run(**call, execute=lambda args, _: args["amount"]).value == expected


@pytest.mark.parametrize("amount", [Decimal("NaN"), Decimal("1E+999999"), b"1", "\ud800"])
def test_unencodable_argument_is_no_verdict(call, amount):
    call["args"]["amount"] = amount
    with pytest.raises(NoVerdict) as raised:
        Warden().run(**call, execute=lambda *_: None)
    assert raised.value.status == 400


def test_sync_tool_runs_in_the_calling_thread(call):
    assert Warden().run(**call, execute=lambda *_: threading.get_ident()).value == threading.get_ident()


def test_coroutine_is_not_a_success_in_the_sync_client(call):
    assert Warden().run(**call, execute=lambda *_: asyncio.sleep(0)).status == "failed"


def test_keyboard_interrupt_is_reported_and_raised(call):
    def interrupt_tool(args, decision):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Warden().run(**call, execute=interrupt_tool)
    assert get_original_state(call) == "unknown"


def test_cancellation_lets_a_started_tool_finish(call):
    async def run_scenario():
        async def execute_tool(args, decision):
            task.cancel()
            await asyncio.sleep(0.01)

        task = asyncio.create_task(AsyncWarden().run(**call, execute=execute_tool))
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.to_thread(wait_until, lambda: get_original_state(call) == "succeeded")

    asyncio.run(run_scenario())


def test_cancellation_during_the_decision_releases_the_key(call):
    async def run_scenario():
        task = asyncio.create_task(AsyncWarden().run(**call, execute=lambda *_: pytest.fail("The tool ran.")))
        await asyncio.sleep(0)
        task.cancel()
        while other_tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(other_tasks)
            await asyncio.sleep(0.01)

    asyncio.run(run_scenario())
    assert Warden().run(**call, execute=lambda *_: None).status == "succeeded"


def test_async_client_works_in_successive_event_loops(call):
    warden = AsyncWarden()
    statuses = [asyncio.run(warden.run(**call, execute=lambda *_: None)).status for _ in range(2)]
    assert statuses == ["succeeded", "duplicate"]


def test_credential_is_renewed_after_half_its_lifetime(orchestrator, monkeypatch):
    get_credential = orchestrator.create_credential_provider(**create_identity())
    first_credential, now = get_credential(), time.time()
    assert get_credential() == first_credential
    monkeypatch.setattr(time, "time", lambda: now + 451)
    assert get_credential() != first_credential


def test_active_span_is_the_default_traceparent():
    assert resolve_traceparent(None) is None
    with TracerProvider().get_tracer("test").start_as_current_span("call") as span:
        assert resolve_traceparent(None).split("-")[1] == f"{span.get_span_context().trace_id:032x}"
