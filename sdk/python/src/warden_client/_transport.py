import json
import os
import random
import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

import httpx

from ._errors import NoVerdict
from ._runtime import MaybeAwaitable, Runtime
from ._wire import encode_body

type TokenSource = str | Callable[[], MaybeAwaitable[str]]

INITIAL_BACKOFF_S = 0.05
MAX_BACKOFF_S = 2.0
_BEARER_TOKEN = re.compile(r"[!-~]+")


class ConnectionOptions(TypedDict, total=False):
    request_timeout: float
    """The timeout in seconds for each phase of one HTTP request. Default 5."""
    retry_for: float
    """How many seconds to keep retrying while Warden is unreachable or overloaded. Default 10."""
    outbox_directory: str | os.PathLike[str] | None
    """Where undelivered results are saved. Default: WARDEN_OUTBOX, or warden/outbox in the user's state directory."""
    ssl_context: ssl.SSLContext | None
    """Default: the system's certificate authorities."""


@dataclass(frozen=True)
class Connection:
    url: str
    token: TokenSource = field(repr=False)
    request_timeout: float = 5.0
    retry_for: float = 10.0
    outbox_directory: str | os.PathLike[str] | None = None
    ssl_context: ssl.SSLContext | None = None

    def create_ssl_context(self) -> ssl.SSLContext:
        if self.ssl_context:
            return self.ssl_context
        # Loading the certificate authorities takes tens of milliseconds, and an http URL does not use them.
        return ssl.create_default_context() if self.url.startswith("https") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def resolve_connection(url: str | None, token: TokenSource | None, options: ConnectionOptions) -> Connection:
    url = url or os.environ.get("WARDEN_URL") or "http://127.0.0.1:8710"
    try:
        is_valid = url.startswith(("http://", "https://")) and bool(httpx.URL(url).host)
    except httpx.InvalidURL:
        is_valid = False
    if not is_valid:
        raise ValueError(f"Warden's URL is not http(s): {url}")
    token = os.environ.get("WARDEN_TOKEN") if token is None else token
    if not token:
        raise ValueError("Warden needs a caller token: pass `token`, or set WARDEN_TOKEN.")
    return Connection(url.removesuffix("/"), token, **options)


def generate_backoff_delays() -> Iterator[float]:
    backoff = INITIAL_BACKOFF_S
    while True:
        yield backoff * (0.5 + random.random())
        backoff = min(backoff * 2, MAX_BACKOFF_S)


class Transport:
    """Sends JSON to Warden, and retries with an identical body until it gets a response or `retry_for` elapses."""

    def __init__(self, connection: Connection, runtime: Runtime) -> None:
        self.connection = connection
        self.runtime = runtime

    async def resolve_token(self, source: TokenSource) -> str:
        return await self.runtime.resolve_value(source()) if callable(source) else source

    async def send(
        self,
        path: str,
        body: Mapping[str, object] | None = None,
        *,
        long_poll: float = 0,
        retry_for: float | None = None,
        traceparent: str | None = None,
    ) -> dict[str, Any]:
        """Sends a POST request, or a GET request if `body` is None."""
        method, content = ("GET", None) if body is None else ("POST", encode_body(body))
        deadline = time.monotonic() + (self.connection.retry_for if retry_for is None else retry_for)
        extensions = {"timeout": httpx.Timeout(self.connection.request_timeout + long_poll).as_dict()}
        headers = {"content-type": "application/json", "user-agent": "warden-client-python"}
        if traceparent:
            headers["traceparent"] = traceparent
        delays = generate_backoff_delays()
        while True:
            token = (await self.resolve_token(self.connection.token)).strip()
            # httpx would quote an invalid header value in its error message.
            if not _BEARER_TOKEN.fullmatch(token):
                raise NoVerdict("invalid_token", "The caller token is empty or is not printable ASCII.", 401)
            headers["authorization"] = f"Bearer {token}"
            request = httpx.Request(
                method, self.connection.url + path, headers=headers, content=content, extensions=extensions
            )
            retry_after = 0
            try:
                response = await self.runtime.send_request(request)
            except (httpx.RequestError, OSError) as error:
                cause = str(error) or type(error).__name__
            else:
                status, document = response.status_code, _parse_json_object(response.content)
                if status < 300 and document:
                    return document
                cause = document.get("detail") or f"the response has status {status} and is not Warden's JSON"
                if status < 500 and status != 429:
                    raise NoVerdict(document.get("code", "bad_answer"), f"Warden refused the request: {cause}", status)
                if (header := response.headers.get("retry-after", "")).isdecimal():
                    retry_after = int(header)
            delay = max(next(delays), retry_after)
            if time.monotonic() + delay > deadline:
                raise NoVerdict("unavailable", f"Warden is unavailable: {cause}", 503)
            await self.runtime.sleep(delay)


def _parse_json_object(content: bytes) -> dict[str, Any]:
    try:
        value = json.loads(content)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
