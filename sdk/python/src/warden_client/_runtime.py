"""The I/O primitives of the client.

All other logic is written once, as coroutines that await only a `Runtime`. `SyncRuntime` blocks instead of
suspending, so `run_blocking` can drive those coroutines without an event loop.
"""

import asyncio
import contextvars
import inspect
import os
import ssl
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, cast, override

import httpx

from ._errors import NotExecuted

type MaybeAwaitable[T] = T | Awaitable[T]
type Operation[T] = Coroutine[Any, Any, T]
type LateHandler[T] = Callable[[T], Operation[object]]


class OperationTimeout(Exception):
    """The `timeout` of `Runtime.run_shielded` elapsed."""


class AsyncCallbackError(NotExecuted, TypeError):
    """The synchronous client was given a coroutine function."""


def run_blocking[T](operation: Operation[T]) -> T:
    try:
        operation.send(None)
    except StopIteration as stop:
        return cast("T", stop.value)
    operation.close()
    raise RuntimeError("A coroutine of the synchronous client suspended.")


class Runtime(ABC):
    default_tool_timeout: float | None

    def __init__(self, ssl_context: ssl.SSLContext | bool) -> None:
        self._http_options: dict[str, Any] = {
            "verify": ssl_context,
            # HTTP_PROXY must not receive the caller token.
            "trust_env": False,
            # A connection limit would let long polls for approvals delay decisions.
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=32),
        }

    @abstractmethod
    async def send_request(self, request: httpx.Request) -> httpx.Response: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def resolve_value[T](self, value: MaybeAwaitable[T]) -> T:
        """Resolves the return value of a user's callback."""

    @abstractmethod
    def start_background(self, operation: Operation[object]) -> None:
        """Starts `operation`, which does not keep the process alive."""

    @abstractmethod
    async def run_shielded[T](
        self, operation: Operation[T], on_late: LateHandler[T] | None = None, timeout: float | None = None
    ) -> T:
        """Awaits `operation`. After a timeout or a cancellation it continues, and `on_late` receives its result."""

    @abstractmethod
    def create_lock(self) -> Callable[[], AbstractAsyncContextManager[object]]: ...

    @abstractmethod
    async def close(self) -> None: ...


class SyncRuntime(Runtime):
    # A timeout needs a second thread, which would break a tool that uses thread-local connections.
    default_tool_timeout = None

    def __init__(self, ssl_context: ssl.SSLContext | bool) -> None:
        super().__init__(ssl_context)
        # Keyed by process id: a forked child that shared a socket could read another process's verdict.
        self._clients: dict[int, httpx.Client] = {}

    @override
    async def send_request(self, request: httpx.Request) -> httpx.Response:
        pid = os.getpid()
        client = self._clients.get(pid) or self._clients.setdefault(pid, httpx.Client(**self._http_options))
        return client.send(request)

    @override
    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    @override
    async def resolve_value[T](self, value: MaybeAwaitable[T]) -> T:
        if inspect.iscoroutine(value):
            value.close()
            raise AsyncCallbackError("A callback returned a coroutine. Use AsyncWarden for async functions.")
        return cast("T", value)

    @override
    def start_background(self, operation: Operation[object]) -> None:
        threading.Thread(target=run_blocking, args=[operation], daemon=True, context=contextvars.copy_context()).start()

    @override
    async def run_shielded[T](
        self, operation: Operation[T], on_late: LateHandler[T] | None = None, timeout: float | None = None
    ) -> T:
        if timeout is None:
            return await operation
        future = Future[T]()

        async def complete_future() -> None:
            try:
                future.set_result(await operation)
            except BaseException as error:
                future.set_exception(error)

        self.start_background(complete_future())
        is_done = False
        try:
            is_done = bool(wait([future], min(timeout, threading.TIMEOUT_MAX)).done)
        finally:
            if on_late and not is_done:
                future.add_done_callback(lambda _: run_blocking(on_late(future.result())))
        if not is_done:
            raise OperationTimeout
        return future.result()

    @override
    def create_lock(self) -> Callable[[], AbstractAsyncContextManager[object]]:
        lock = threading.Lock()

        @asynccontextmanager
        async def hold_lock() -> AsyncIterator[None]:
            with lock:
                yield

        return hold_lock

    @override
    async def close(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            client.close()


class _LoopLocal[T]:
    """One value for each event loop, because connections and locks cannot be used from another loop."""

    def __init__(self, create_value: Callable[[], T]) -> None:
        self._create_value = create_value
        self.values: dict[asyncio.AbstractEventLoop, T] = {}

    def get_value(self) -> T:
        loop = asyncio.get_running_loop()
        if loop not in self.values:
            for other_loop in list(self.values):
                if other_loop.is_closed():
                    self.values.pop(other_loop, None)
            self.values[loop] = self._create_value()
        return self.values[loop]


class AsyncRuntime(Runtime):
    default_tool_timeout = 60.0

    def __init__(self, ssl_context: ssl.SSLContext | bool) -> None:
        super().__init__(ssl_context)
        self._clients = _LoopLocal(lambda: httpx.AsyncClient(**self._http_options))
        # The event loop keeps only weak references to tasks.
        self._tasks: set[asyncio.Task[Any]] = set()

    @override
    async def send_request(self, request: httpx.Request) -> httpx.Response:
        return await self._clients.get_value().send(request)

    @override
    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    @override
    async def resolve_value[T](self, value: MaybeAwaitable[T]) -> T:
        return cast("T", await value if inspect.isawaitable(value) else value)

    @override
    def start_background(self, operation: Operation[object]) -> None:
        self._retain_task(asyncio.create_task(operation))

    @override
    async def run_shielded[T](
        self, operation: Operation[T], on_late: LateHandler[T] | None = None, timeout: float | None = None
    ) -> T:
        task = asyncio.Task(operation, loop=asyncio.get_running_loop(), eager_start=True)

        def handle_late_result(_: object) -> None:
            if not task.cancelled() and task.exception() is None and on_late:
                self.start_background(on_late(task.result()))

        try:
            if not task.done() and not (await asyncio.wait([task], timeout=timeout))[0]:
                raise OperationTimeout
        except BaseException:
            self._retain_task(task)
            task.add_done_callback(handle_late_result)
            raise
        return task.result()

    @override
    def create_lock(self) -> Callable[[], AbstractAsyncContextManager[object]]:
        return _LoopLocal(asyncio.Lock).get_value

    @override
    async def close(self) -> None:
        if client := self._clients.values.pop(asyncio.get_running_loop(), None):
            await client.aclose()

    def _retain_task(self, task: asyncio.Task[Any]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
