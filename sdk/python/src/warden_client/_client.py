import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import date
from typing import Any, Concatenate, Literal, Protocol, Self, Unpack, cast
from urllib.parse import quote

from ._credentials import CredentialCache, CredentialRequest
from ._guard import Call, CallOptions, Execute, ExecutionOptions, Guard
from ._outbox import format_result_path
from ._result import Result
from ._runtime import AsyncRuntime, Operation, Runtime, SyncRuntime, run_blocking
from ._tracing import resolve_traceparent
from ._transport import Connection, ConnectionOptions, TokenSource, Transport, resolve_connection
from ._wire import Approval, Args, Decision, IssuedCredential, ItemResult, Record, ResultStatus, ToolList, WireObject


class GuardedTool[Output](Protocol):
    def __call__(
        self, args: Mapping[str, Any], *, credential: TokenSource, **options: Unpack[CallOptions]
    ) -> Output: ...


class AsyncToolDecorator(Protocol):
    def __call__[Value](
        self, execute: Callable[[Args, Decision], Awaitable[Value]], /
    ) -> GuardedTool[Operation[Result[Value]]]: ...


class ToolDecorator(Protocol):
    def __call__[Value](self, execute: Callable[[Args, Decision], Value], /) -> GuardedTool[Result[Value]]: ...


class Client:
    """Warden's routes and the guard, on either runtime. Each request is retried until `NoVerdict` is raised."""

    def __init__(self, connection: Connection, runtime_class: type[Runtime]) -> None:
        self._runtime = runtime_class(connection.create_ssl_context())
        self._transport = Transport(connection, self._runtime)
        self._guard = Guard(self._transport)

    async def run[Value](
        self,
        *,
        tool: str,
        args: Mapping[str, Any],
        credential: TokenSource,
        execute: Execute[Value],
        **options: Unpack[CallOptions],
    ) -> Result[Value]:
        """Calls `execute(args, decision)` at most once, and only on an allow.

        If this method raises an `Exception`, `execute` did not run.
        """
        options.setdefault("timeout", self._runtime.default_tool_timeout)
        call = Call(tool, args, credential, **options)
        decision = await self._guard.decide_call(call)
        return await self._guard.complete_call(
            call, decision, lambda: self._runtime.resolve_value(execute(decision["args"], decision))
        )

    async def decide(self, /, *, traceparent: str | None = None, **request: object) -> Decision:
        """Sends `request` to `POST /v1/decide`. After an allow, the caller must execute and report."""
        return Decision(await self._transport.send("/v1/decide", request, traceparent=resolve_traceparent(traceparent)))

    async def report(
        self,
        decision_id: str,
        status: ResultStatus | None = None,
        *,
        ledger_ref: str | None = None,
        items: Sequence[ItemResult] | None = None,
    ) -> WireObject:
        """Reports the result of an allowed call, or of each item of a batch."""
        body = {"status": status, "ledger_ref": ledger_ref, "items": items}
        return WireObject(await self._transport.send(format_result_path(decision_id), body))

    async def get_approval(self, approval_id: str, wait: int = 0) -> Approval:
        """Returns as soon as the approval is no longer pending, or after `wait` seconds."""
        return await self._guard.fetch_approval(approval_id, wait)

    async def list_tools(self, credential: TokenSource) -> ToolList:
        """Lists the tools that the agent and principal in `credential` may use."""
        body = {"credential": await self._transport.resolve_token(credential)}
        return ToolList(await self._transport.send("/v1/tools", body))

    async def record(
        self,
        run: str,
        *,
        kind: Literal["prompt", "evidence", "artifact"],
        text: str,
        source: str | None = None,
        as_of: str | date | None = None,
        trusted: bool | None = None,
        private: bool | None = None,
    ) -> Record:
        """Records a text of `run`. For evidence, give the model the `fenced` text of the response."""
        body = {"kind": kind, "text": text, "source": source, "as_of": as_of, "trusted": trusted, "private": private}
        return Record(await self._transport.send(f"/v1/runs/{quote(run, safe='')}/records", body))

    async def issue_credential(self, **request: Unpack[CredentialRequest]) -> IssuedCredential:
        """Needs the orchestrator role."""
        return IssuedCredential(await self._transport.send("/v1/credentials", request))

    def create_credential_provider(self, **request: Unpack[CredentialRequest]) -> Callable[[], Operation[str]]:
        """Returns a function that returns a valid credential, and renews it as needed. Needs the orchestrator role."""
        return CredentialCache(lambda: self.issue_credential(**request), self._runtime).get_credential


class AsyncWarden(Client):
    """The asyncio client. `url` defaults to WARDEN_URL or http://127.0.0.1:8710, and `token` to WARDEN_TOKEN."""

    def __init__(
        self, url: str | None = None, token: TokenSource | None = None, **options: Unpack[ConnectionOptions]
    ) -> None:
        super().__init__(resolve_connection(url, token, options), AsyncRuntime)

    def guard(self, tool: str, **tool_options: Unpack[ExecutionOptions]) -> AsyncToolDecorator:
        """Decorates `execute(args, decision)`, so that every call of it goes through `run`."""

        def decorate_tool(execute: Any) -> Any:
            async def call_tool(args: Mapping[str, Any], **options: Any) -> Result[Any]:
                return await self.run(tool=tool, args=args, execute=execute, **{**tool_options, **options})

            return _copy_metadata(execute, call_tool)

        return cast("AsyncToolDecorator", decorate_tool)

    async def aclose(self) -> None:
        await self._runtime.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @functools.cached_property
    def _blocking_client(self) -> Client:
        return Client(self._transport.connection, SyncRuntime)

    @property
    def _async_client(self) -> Client:
        return self


def _make_blocking[**Params, Output](
    method: Callable[Concatenate[Client, Params], Operation[Output]],
) -> Callable[Concatenate[Warden, Params], Output]:
    @functools.wraps(method)
    def call_method(self: Warden, /, *args: Params.args, **kwargs: Params.kwargs) -> Output:
        return run_blocking(method(self._blocking_client, *args, **kwargs))

    return call_method


class Warden:
    """The synchronous, thread-safe client. It has the same parameters and methods as `AsyncWarden`."""

    def __init__(
        self, url: str | None = None, token: TokenSource | None = None, **options: Unpack[ConnectionOptions]
    ) -> None:
        self._blocking_client = Client(resolve_connection(url, token, options), SyncRuntime)

    run = _make_blocking(Client.run)
    decide = _make_blocking(Client.decide)
    report = _make_blocking(Client.report)
    get_approval = _make_blocking(Client.get_approval)
    list_tools = _make_blocking(Client.list_tools)
    record = _make_blocking(Client.record)
    issue_credential = _make_blocking(Client.issue_credential)

    def create_credential_provider(self, **request: Unpack[CredentialRequest]) -> Callable[[], str]:
        """Returns a function that returns a valid credential, and renews it as needed. Needs the orchestrator role."""
        get_credential = self._blocking_client.create_credential_provider(**request)
        return lambda: run_blocking(get_credential())

    def guard(self, tool: str, **tool_options: Unpack[ExecutionOptions]) -> ToolDecorator:
        """Decorates `execute(args, decision)`, so that every call of it goes through `run`."""

        def decorate_tool(execute: Any) -> Any:
            def call_tool(args: Mapping[str, Any], **options: Any) -> Result[Any]:
                return self.run(tool=tool, args=args, execute=execute, **{**tool_options, **options})

            return _copy_metadata(execute, call_tool)

        return cast("ToolDecorator", decorate_tool)

    def close(self) -> None:
        run_blocking(self._blocking_client._runtime.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @functools.cached_property
    def _async_client(self) -> Client:
        return Client(self._blocking_client._transport.connection, AsyncRuntime)


def _copy_metadata[Wrapper](execute: object, wrapper: Wrapper) -> Wrapper:
    """Unlike `functools.wraps`, sets no `__wrapped__`, because the signatures differ."""
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        if hasattr(execute, name):
            setattr(wrapper, name, getattr(execute, name))
    return wrapper
