import base64
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any, NotRequired, TypedDict

from ._errors import NoVerdict
from ._runtime import Runtime
from ._wire import IssuedCredential


class CredentialRequest(TypedDict):
    agent: str
    agent_class: str
    principal: str
    surface: str
    run: str
    ttl_s: NotRequired[int]


def decode_claims(credential: str) -> dict[str, Any]:
    """Returns the claims of a credential without verifying them, or an empty dict if it is malformed."""
    try:
        return dict(json.loads(base64.urlsafe_b64decode(credential.split(".")[1] + "==")))
    except ValueError, LookupError, TypeError:
        return {}


class CredentialCache:
    """Caches a credential, and renews it on the first use after half of its lifetime."""

    def __init__(self, issue_credential: Callable[[], Awaitable[IssuedCredential]], runtime: Runtime) -> None:
        self._issue_credential = issue_credential
        self._hold_lock = runtime.create_lock()
        self._credential = ""
        self._renew_at = 0.0
        self._expires_at = 0.0

    async def get_credential(self) -> str:
        async with self._hold_lock():
            # The monotonic clock stops while the host is suspended.
            requested_at = time.time()
            if requested_at < self._renew_at:
                return self._credential
            try:
                self._credential = (await self._issue_credential()).credential
            except NoVerdict as error:
                if error.code == "unavailable" and time.time() < self._expires_at:
                    return self._credential
                raise
            claims = decode_claims(self._credential)
            # A duration does not depend on the server's clock. The server rounds `iat` down by up to 1 second.
            lifetime = claims["exp"] - claims["iat"] - 1
            self._renew_at = requested_at + lifetime / 2
            self._expires_at = requested_at + lifetime
            return self._credential
