"""The HTTP API's JSON: the encoder for requests, and typed views of responses."""

import json
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NotRequired, TypedDict
from uuid import UUID

from ._errors import NoVerdict

# Limits the length of a Decimal in positional notation.
MAX_DECIMAL_EXPONENT = 100

type Args = dict[str, Any]
type ResultStatus = Literal["succeeded", "failed", "unknown", "returned"]


def to_json_value(value: object) -> object:
    """Converts a value that `json` cannot encode. A Decimal becomes a string, so that no digit is lost."""
    match value:
        case Decimal():
            if not value.is_finite() or abs(value.adjusted()) > MAX_DECIMAL_EXPONENT:
                raise ValueError(f"the Decimal {value} is not finite, or its exponent exceeds {MAX_DECIMAL_EXPONENT}")
            return format(value, "f")
        case date():
            return value.isoformat()
        case UUID():
            return str(value)
        case Enum():
            return value.value
        case Mapping():
            return dict(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON representation")


_ENCODER = json.JSONEncoder(default=to_json_value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def encode_body(body: Mapping[str, object]) -> bytes:
    """Encodes a request body, and omits its top-level fields that are None."""
    try:
        return _ENCODER.encode({name: value for name, value in body.items() if value is not None}).encode()
    except UnicodeEncodeError as error:
        raise NoVerdict("invalid_text", "The request contains an unpaired surrogate.", 400) from error
    except (ValueError, TypeError, RecursionError) as error:
        code = "invalid_number" if isinstance(error, ValueError) else "invalid_request"
        # The encoder's notes give the path to the value, innermost first.
        detail = " ".join([str(error), *getattr(error, "__notes__", [])[:3]])
        raise NoVerdict(code, f"The request cannot be encoded as JSON: {detail}.", 400) from error


class WireObject(dict[str, Any]):
    """A JSON object from Warden. Each field is readable as a key and as an attribute."""

    _optional_fields: ClassVar[frozenset[str]] = frozenset()

    # Hidden from type checkers, so that they accept only the declared attributes.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name in self:
                return self[name] if name == "args" else _wrap_value(self[name])
            if name in self._optional_fields:
                return None
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")


class _NestedObject(WireObject):
    _optional_fields = frozenset({"ref", "item", "ledger_ref"})


def _wrap_value(value: object) -> object:
    if isinstance(value, list):
        return [_wrap_value(item) for item in value]
    return _NestedObject(value) if isinstance(value, dict) else value


class Reason(WireObject):
    code: str
    message: str
    ref: str | None
    item: int | None
    """The index of the batch item that the reason is about."""


class ApprovalReference(WireObject):
    id: str
    expires_at: str


class OriginalCall(WireObject):
    id: str
    state: str
    ledger_ref: str | None


class ObservedVerdict(WireObject):
    outcome: Literal["deny", "review"]
    reasons: list[Reason]


class Decision(WireObject):
    _optional_fields = frozenset({"args", "observed", "retry_after_s", "approval", "original"})

    id: str
    """Pass this to the provider as its idempotency key."""
    seq: int
    outcome: Literal["allow", "deny", "review", "duplicate"]
    reasons: list[Reason]
    policy_version: str
    args: Args | None
    observed: ObservedVerdict | None
    """For an allow in observe mode: the verdict that enforcement would have given."""
    retry_after_s: int | None
    approval: ApprovalReference | None
    original: OriginalCall | None


class Approval(WireObject):
    _optional_fields = frozenset({"rejected_by", "comment"})

    id: str
    state: Literal["pending", "approved", "rejected", "expired", "used", "replaced"]
    tool: str
    args: Args
    reasons: list[Reason]
    expires_at: str
    rejected_by: str | None
    comment: str | None


class ToolListing(WireObject):
    name: str
    tier: Literal["read", "draft", "write", "high_impact"]
    returns_outside_text: bool
    returns_private_data: bool
    needs_evidence: bool
    has_secrets: bool


class ToolList(WireObject):
    tools: list[ToolListing]
    run: str
    policy_version: str


class Record(WireObject):
    _optional_fields = frozenset({"fenced", "classification"})

    id: str
    hash: str
    fenced: str | None
    """For evidence: the sanitized text inside delimiter tags. Pass this to the model, never the original."""
    classification: dict[str, Any] | None


class IssuedCredential(WireObject):
    credential: str
    expires_at: str


class ItemResult(TypedDict):
    """The result of one item of a batch."""

    status: ResultStatus
    ledger_ref: NotRequired[str]
