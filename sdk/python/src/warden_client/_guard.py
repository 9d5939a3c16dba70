import math
import os
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict
from urllib.parse import quote

from ._credentials import decode_claims
from ._errors import NotExecuted, NoVerdict
from ._outbox import Outbox, ResultBody
from ._result import Result, Status
from ._runtime import MaybeAwaitable, OperationTimeout
from ._tracing import resolve_traceparent
from ._transport import TokenSource, Transport
from ._wire import Approval, Args, Decision, ItemResult

LONG_POLL_S = 25
MAX_UNCONFIRMED_ATTEMPTS = 10_000
_STATUS_BY_OUTCOME: dict[str, Status] = {"review": "pending", "duplicate": "duplicate"}

type Facts = Mapping[str, Any] | Callable[[Args], MaybeAwaitable[Mapping[str, Any] | None]]
type Execute[Value] = Callable[[Args, Decision], MaybeAwaitable[Value]]


class ExecutionOptions(TypedDict, total=False):
    facts: Facts | None
    """The facts, or a function that is called before each decision, so that an approved call has current facts."""
    ledger_ref: Callable[[Any], object] | None
    """Extracts the ledger reference from the tool's return value."""
    items: Callable[[Any], Iterable[ItemResult]] | None
    """For a batch: extracts the result of each item, in order, from the tool's return value."""
    wait: float
    """How many seconds to wait for an approval. Default 0: return `pending` immediately."""
    timeout: float | None
    """After this many seconds the result is `unknown`, until the tool finishes."""


class CallOptions(ExecutionOptions, total=False):
    key: str | None
    """The idempotency key, such as `pay-INV-7`. It must be the same on every retry, and is required for a write."""
    evidence: Sequence[str] | None
    """Ids of the run's evidence records that the call relies on."""
    traceparent: str | None
    """A W3C trace context header. Default: that of the active OpenTelemetry span."""


@dataclass(slots=True)
class Call:
    tool: str
    args: Mapping[str, Any]
    credential: TokenSource
    timeout: float | None = None
    facts: Facts | None = None
    ledger_ref: Callable[[Any], object] | None = None
    items: Callable[[Any], Iterable[ItemResult]] | None = None
    wait: float = 0
    key: str | None = None
    evidence: Sequence[str] | None = None
    traceparent: str | None = None


class Guard:
    """Decides, executes at most once, and reports."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._runtime = transport.runtime
        self._outbox = Outbox(transport)
        # Attempt ids of requests that got no verdict. Warden may have allowed one whose response was lost. Only the
        # same attempt id gets that allow again; any other would see the key as in flight indefinitely.
        self._unconfirmed_attempts: dict[tuple[int, str, str], str] = {}
        self._attempts_lock = threading.Lock()

    async def decide_call(self, call: Call) -> Decision:
        """Pass an allow to `complete_call` or `release_hold`."""
        self._outbox.resume_delivery()
        deadline = time.monotonic() + call.wait
        decision = await self._request_decision(call)
        awaited_approval_id = None
        while decision.outcome == "review" and decision["approval"]["id"] != awaited_approval_id:
            awaited_approval_id = decision["approval"]["id"]
            if await self._wait_for_approval(awaited_approval_id, deadline):
                decision = await self._request_decision(call)
        return decision

    async def complete_call[Value](
        self, call: Call, decision: Decision, execute: Callable[[], Awaitable[Value]]
    ) -> Result[Value]:
        if decision.outcome != "allow":
            return Result(_STATUS_BY_OUTCOME.get(decision.outcome, "denied"), decision)
        execution = self._capture_result(call, decision, execute)

        async def report_late_result(late_result: Result[Value]) -> None:
            await self._report_result(call, late_result)

        try:
            if call.key is None and call.timeout is None:
                # There is no hold, so a cancellation may interrupt the tool.
                result = await execution
            else:
                result = await self._runtime.run_shielded(execution, report_late_result, call.timeout)
        except OperationTimeout:
            result = Result("unknown", decision, error=TimeoutError(f"The tool did not finish in {call.timeout} s."))
        result.report_error = await self._report_result(call, result)
        if result.error is not None and not isinstance(result.error, Exception):
            raise result.error
        return result

    async def release_hold(self, call: Call, decision: Decision) -> None:
        """Reports that an allowed call will not be executed."""
        if decision.outcome == "allow":
            await self._report_result(call, Result("failed", decision))

    async def fetch_approval(self, approval_id: str, wait: int) -> Approval:
        path = f"/v1/approvals/{quote(approval_id, safe='')}?wait={wait}"
        return Approval(await self._transport.send(path, long_poll=wait))

    async def _request_decision(self, call: Call) -> Decision:
        credential = await self._transport.resolve_token(call.credential)
        if not credential:
            raise NoVerdict("no_credential", "The call needs the agent's credential.", 401)
        facts = await self._runtime.resolve_value(call.facts(dict(call.args))) if callable(call.facts) else call.facts
        body = {
            "credential": credential,
            "tool": call.tool,
            "args": call.args,
            "evidence": call.evidence,
            "facts": facts,
        }
        traceparent = resolve_traceparent(call.traceparent)
        if call.key is None:
            return Decision(await self._transport.send("/v1/decide", body, traceparent=traceparent))
        # Interrupting the request could leave a hold with no result.
        return await self._runtime.run_shielded(
            self._send_attempt(body, credential, call.key, traceparent), lambda late: self.release_hold(call, late)
        )

    async def _send_attempt(self, body: dict[str, Any], credential: str, key: str, traceparent: str | None) -> Decision:
        attempts = self._unconfirmed_attempts
        # Remove the attempt id while it is in use, because two calls that shared it would both be allowed.
        with self._attempts_lock:
            previous_attempt = attempts.pop(_get_attempt_scope(credential, key), None) if attempts else None
        attempt = previous_attempt or str(uuid.uuid4())
        try:
            body |= {"idempotency_key": key, "attempt": attempt}
            return Decision(await self._transport.send("/v1/decide", body, traceparent=traceparent))
        except BaseException:
            with self._attempts_lock:
                if len(attempts) >= MAX_UNCONFIRMED_ATTEMPTS:
                    del attempts[next(iter(attempts))]
                attempts[_get_attempt_scope(credential, key)] = attempt
            raise

    async def _wait_for_approval(self, approval_id: str, deadline: float) -> bool:
        while (remaining := deadline - time.monotonic()) > 0:
            if (await self.fetch_approval(approval_id, math.ceil(min(remaining, LONG_POLL_S)))).state != "pending":
                return True
        return False

    async def _capture_result[Value](
        self, call: Call, decision: Decision, execute: Callable[[], Awaitable[Value]]
    ) -> Result[Value]:
        try:
            value = await execute()
        except BaseException as error:
            return Result("failed" if isinstance(error, NotExecuted) else "unknown", decision, error=error)
        try:
            ledger_ref = _format_ledger_ref(call.ledger_ref(value)) if call.ledger_ref else None
            items = [_normalize_item(item) for item in call.items(value)] if call.items else None
        except Exception as error:
            # `value` does not have the shape of a successful result.
            return Result("unknown", decision, error=error)
        return Result("succeeded", decision, value, ledger_ref, items)

    async def _report_result[Value](self, call: Call, result: Result[Value]) -> Exception | None:
        # Only a call with an idempotency key has a hold to report on.
        if call.key is None:
            return None
        body: ResultBody = {"status": result.status} if result.items is None else {"items": result.items}
        if result.ledger_ref:
            body["ledger_ref"] = result.ledger_ref
        return await self._runtime.run_shielded(self._outbox.deliver_result(result.decision.id, body))


def _get_attempt_scope(credential: str, key: str) -> tuple[int, str, str]:
    """Each agent has its own keys. The process id keeps forked processes from sharing an attempt id."""
    return os.getpid(), str(decode_claims(credential).get("act")), key


def _format_ledger_ref(ledger_ref: object) -> str | None:
    return None if ledger_ref is None else str(ledger_ref) or None


def _normalize_item(item: ItemResult) -> ItemResult:
    normalized_item: ItemResult = {"status": item["status"]}
    if ledger_ref := _format_ledger_ref(item.get("ledger_ref")):
        normalized_item["ledger_ref"] = ledger_ref
    return normalized_item
