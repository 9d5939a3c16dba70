"""The logic that all framework adapters share: tool names, idempotency keys, records and replies to the model."""

import hashlib
import json
import keyword
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict, cast

from ._client import AsyncWarden, Client, Warden
from ._credentials import decode_claims
from ._errors import NotExecuted, NoVerdict, logger
from ._guard import Call, ExecutionOptions
from ._recorder import Recorder
from ._reservations import Reservations
from ._result import Result, explain
from ._runtime import MaybeAwaitable
from ._transport import TokenSource
from ._wire import Args, Decision, ToolList, ToolListing, encode_body

EVIDENCE_ARG = "warden_evidence"

_current_decision = ContextVar[Decision]("warden_decision")


def get_current_decision() -> Decision:
    """Returns the allow of the tool that an adapter is executing. Pass its `id` to the provider as idempotency key."""
    decision = _current_decision.get(None)
    if decision is None:
        raise NotExecuted("get_current_decision() was called outside a tool that a Warden adapter guards.")
    return decision


class ToolOptions(ExecutionOptions, total=False):
    name: str
    """The tool's name in the policy. Default: the policy's tool with the same name, where `_` also matches `.`."""
    key: Callable[[Args], str]
    """Returns the idempotency key of a write. Default: a hash of the run, principal, tool and arguments."""


class GuardOptions(TypedDict, total=False):
    warden: Warden | AsyncWarden
    """A client with a tool-server token. Default: `Warden()`."""
    credential: TokenSource
    """The agent's credential, or a function that returns the current one."""
    credential_from_context: Callable[[Any], TokenSource]
    """Replaces `credential` for an agent that serves many runs. It receives the framework's run context."""
    tools: Mapping[str, ToolOptions]
    """Options by the tool's name in the framework. A tool without an entry is guarded too."""
    exclude: Collection[str]
    """Names of tools that run without a decision."""
    record: bool
    """Whether to record prompts and tool output for `warden audit why`. Default True. Evidence is always recorded."""
    on_review: Callable[[Decision], MaybeAwaitable[object]]
    """Called with each `review` decision."""


@dataclass(frozen=True)
class ToolRequest:
    name: str
    args: Args
    context: object


@dataclass(frozen=True)
class Reply:
    """What the adapter returns to the framework."""

    kind: Literal["value", "fenced", "error", "pending"]
    text: str = ""
    """For every kind but `value`: the only text that the model may read."""
    value: Any = None
    error: BaseException | None = None
    decision: Decision | None = None

    def get_pause_metadata(self) -> dict[str, Any]:
        return {"warden": dict(self.decision or {}), "message": self.text}


@dataclass(frozen=True)
class _PreparedCall:
    call: Call
    tool_list: ToolList
    listing: ToolListing | None
    fingerprint: str


class AgentGuard:
    def __init__(self, options: GuardOptions, *, is_blocking: bool = False) -> None:
        if unknown_names := options.keys() - GuardOptions.__optional_keys__:
            raise TypeError(f"Unknown adapter options: {', '.join(sorted(unknown_names))}.")
        if ("credential" in options) == ("credential_from_context" in options):
            raise TypeError("Pass exactly one of `credential` and `credential_from_context`.")
        if isinstance(options.get("exclude"), str):
            raise TypeError("`exclude` must be a collection of tool names, not a string.")
        for name, tool_options in options.get("tools", {}).items():
            if unknown_names := tool_options.keys() - ToolOptions.__optional_keys__:
                raise TypeError(f"Unknown options for the tool {name!r}: {', '.join(sorted(unknown_names))}.")
        warden = options.get("warden") or Warden()
        self._client: Client = warden._blocking_client if is_blocking else warden._async_client
        self._guard = self._client._guard
        self._runtime = self._client._runtime
        self._options = options
        self._reservations = Reservations(self._runtime)
        self._recorder = Recorder(self._client)

    def is_excluded(self, name: str) -> bool:
        return name in self._options.get("exclude", ())

    async def record_prompts(self, context: object, prompts: Iterable[tuple[str, str]]) -> None:
        """Records each `(role, text)` once for each run."""
        if not self._options.get("record", True):
            return
        try:
            run = decode_claims(await self._client._transport.resolve_token(self._get_credential(context)))["run"]
            await self._recorder.record_prompts(run, prompts)
        except Exception:
            logger.warning("A prompt could not be recorded.", exc_info=True)

    async def check_review(self, request: ToolRequest) -> bool:
        """For a framework that asks whether to pause before it executes. Returns True on `review`."""
        try:
            prepared = await self._prepare_call(request)
            if self._reservations.has_decision(prepared.fingerprint):
                return False
            decision = await self._take_decision(prepared)
        except Exception:
            # `call_tool` tries again, and describes the error to the model.
            return False
        self._reservations.reserve_decision(
            prepared.fingerprint, decision, lambda: self._guard.release_hold(prepared.call, decision)
        )
        return decision.outcome == "review"

    async def call_tool(
        self,
        request: ToolRequest,
        execute: Callable[[bool], Awaitable[Any]],
        format_output: Callable[[Any], str],
        parse_output: Callable[[Any], object] = lambda value: value,
    ) -> Reply:
        """Calls `execute(is_write)` on an allow. The error of a read or a draft is raised for the framework to handle.

        `format_output` converts the return value to text, and `parse_output` to the input of `ledger_ref` and `items`.
        """
        as_of = datetime.now(UTC)
        try:
            prepared = await self._prepare_call(request)
            decision = await self._take_decision(prepared)
        except Exception as error:
            logger.warning("The tool %r was not executed, because it got no verdict.", request.name, exc_info=True)
            return Reply("error", _explain_no_verdict(error))
        call, value = prepared.call, None

        async def execute_tool() -> object:
            nonlocal value
            with _current_decision.set(decision):
                value = await execute(call.key is not None)
            return parse_output(value)

        result: Result[Any] = await self._guard.complete_call(call, decision, execute_tool)
        if result.status == "pending":
            return Reply("pending", explain(result), decision=decision)
        if result.status == "succeeded":
            return await self._record_output(prepared, decision, value, format_output, as_of)
        if result.error is None:
            return Reply("error", explain(result))
        if call.key is None:
            raise result.error
        logger.warning("The tool %r has the result %s.", request.name, result.status, exc_info=result.error)
        # The message of any other error may contain secrets or untrusted text.
        is_message_safe = result.status == "failed" and not (prepared.listing and prepared.listing.returns_outside_text)
        cause = f"\nCause: {result.error}" if is_message_safe and str(result.error) else ""
        return Reply("error", explain(result) + cause, error=result.error)

    def _get_credential(self, context: object) -> TokenSource:
        get_credential = self._options.get("credential_from_context")
        return get_credential(context) if get_credential else self._options["credential"]

    async def _prepare_call(self, request: ToolRequest) -> _PreparedCall:
        options = cast("dict[str, Any]", dict(self._options.get("tools", {}).get(request.name, {})))
        policy_name, get_key = options.pop("name", None), options.pop("key", None)
        credential_source = self._get_credential(request.context)
        credential = await self._client._transport.resolve_token(credential_source)
        tool_list = await self._client.list_tools(credential)
        tool = policy_name or _match_tool_name(request.name, tool_list)
        listing = _find_listing(tool, tool_list)
        args = {_restore_keyword(name, request.args): value for name, value in request.args.items()}
        evidence = args.pop(EVIDENCE_ARG, None)
        # Warden has just verified these claims.
        claims = decode_claims(credential)
        content = [claims["act"]["sub"], tool_list.run, claims["sub"], tool, json.loads(encode_body({"args": args}))]
        fingerprint = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:40]
        key = None
        # An unlisted tool is treated as a write. It is still sent to Warden, so that the attempt is recorded.
        if listing is None or listing.tier not in {"read", "draft"}:
            # Warden logs a `secret:` key only as a keyed hash, so a secret argument cannot be guessed from it.
            key = get_key(args) if get_key else f"secret:agent-{fingerprint}"
        call = Call(tool, args, credential_source, key=key, evidence=evidence, **options)
        return _PreparedCall(call, tool_list, listing, fingerprint)

    async def _take_decision(self, prepared: _PreparedCall) -> Decision:
        reserved_decision = await self._reservations.take_decision(prepared.fingerprint)
        decision = reserved_decision or await self._guard.decide_call(prepared.call)
        if decision.outcome == "review" and (on_review := self._options.get("on_review")):
            try:
                await self._runtime.resolve_value(on_review(decision))
            except Exception:
                logger.warning("The `on_review` callback raised an error.", exc_info=True)
        return decision

    async def _record_output(
        self,
        prepared: _PreparedCall,
        decision: Decision,
        value: object,
        format_output: Callable[[Any], str],
        as_of: datetime,
    ) -> Reply:
        call, run, listing = prepared.call, prepared.tool_list.run, prepared.listing
        is_evidence = True
        try:
            if (
                listing
                and not listing.returns_outside_text
                and decision.policy_version != prepared.tool_list.policy_version
            ):
                listing = _find_listing(call.tool, await self._client.list_tools(call.credential))
            is_evidence = listing is None or listing.returns_outside_text
            if is_evidence:
                fenced = await self._recorder.record_evidence(run, call.tool, format_output(value), as_of)
                return Reply("fenced", fenced, value)
            # A tool with secret arguments may echo them.
            if listing and not listing.has_secrets and self._options.get("record", True):
                await self._recorder.record_artifact(run, call.tool, format_output(value))
        except Exception:
            logger.warning("The output of the tool %r could not be recorded.", call.tool, exc_info=True)
            if is_evidence:
                message = "The tool ran, but its result is withheld, because it could not be recorded as evidence."
                return Reply("error", message)
        return Reply("value", value=value)


def _restore_keyword(name: str, args: Args) -> str:
    """A Python parameter cannot be named `from`, so the parameter `from_` is the argument `from`."""
    base_name = name.removesuffix("_")
    return base_name if keyword.iskeyword(base_name) and base_name not in args else name


def _find_listing(tool: str, tool_list: ToolList) -> ToolListing | None:
    return next((listing for listing in tool_list.tools if listing.name == tool), None)


def _match_tool_name(name: str, tool_list: ToolList) -> str:
    """Model providers reject `.` in a tool name, so `transfers_create` matches the policy's `transfers.create`."""
    matches = [listing.name for listing in tool_list.tools if listing.name.replace(".", "_") == name]
    return matches[0] if len(matches) == 1 else name


def _explain_no_verdict(error: Exception) -> str:
    status = error.status if isinstance(error, NoVerdict) else 503
    cause = str(error).removesuffix(".") if status < 500 else "Warden returned no verdict"
    # A model that is told to resend a malformed call will loop.
    advice = (
        "Correct the call before sending it again."
        if status in {400, 413}
        else "Sending exactly the same call again is safe."
    )
    return f"{cause}. This request did nothing. {advice}"
