import json
from dataclasses import dataclass
from typing import Literal

from ._wire import Decision, ItemResult

type Status = Literal["succeeded", "failed", "unknown", "denied", "pending", "duplicate"]


@dataclass(slots=True)
class Result[Value]:
    """The result of a guarded call. The tool ran only if `status` is `succeeded`, `failed` or `unknown`."""

    status: Status
    decision: Decision
    value: Value | None = None
    ledger_ref: str | None = None
    items: list[ItemResult] | None = None
    error: BaseException | None = None
    report_error: Exception | None = None
    """The error from reporting the result. The client retries in the background."""


def explain[Value](result: Result[Value]) -> str:
    """Describes `result` and the next step, for a model to read. The text never includes the tool's value or error."""
    decision = result.decision
    reason_list = "".join(f"\n- {reason.code}: {reason.message}" for reason in decision.reasons)
    if result.status == "succeeded":
        items = result.items or []
        if exceptions := [
            f"\n- item {index}: {item['status']}" for index, item in enumerate(items) if item["status"] != "succeeded"
        ]:
            return (
                f"The batch ran, but these items did not succeed (decision {decision.id}):{''.join(exceptions)}\n"
                "Only a failed item may be sent again, in a new call."
            )
        return f"Done (decision {decision.id})."
    if result.status == "failed":
        return f"The call failed and had no effect (decision {decision.id}). It is safe to try again."
    if result.status == "unknown":
        return (
            f"The call was sent, but whether it took effect is unknown (decision {decision.id}). Do not reword it or "
            "work around it. Sending exactly the same call again is safe, and tells you if it has since been confirmed."
        )
    if result.status == "pending" and (approval := decision.approval):
        return (
            f"Waiting for a person's approval, and nothing has been done yet (approval {approval.id}):{reason_list}\n"
            f"Tell the user. Once it is approved, send exactly the same call again, before {approval.expires_at}. "
            "Any change to it needs a new approval."
        )
    if result.status == "duplicate" and (original := decision.original):
        if original.state == "succeeded":
            reference = json.dumps(original.ledger_ref, ensure_ascii=False)
            suffix = "" if original.ledger_ref is None else f", reference {reference}"
            return (
                f"Already done: this call succeeded earlier (decision {original.id}{suffix}), so it was not run again."
            )
        if original.state == "returned":
            return (
                f"Not run again: this call was executed earlier (decision {original.id}), and the bank returned the "
                "money. Tell the user. Paying again needs a new call with a new idempotency key."
            )
        state = "its result has not come yet" if original.state == "in_flight" else "whether it took effect is unknown"
        return (
            f"Not run again: this call was already sent (decision {original.id}), and {state}. "
            "Do not reword it. Send exactly the same call later to check, or ask a person to resolve it."
        )
    advice = (
        "Correct the call if it was a mistake. Otherwise tell the user, and do not look for another way to do it."
        if decision.retry_after_s is None
        else f"The same call may pass in {decision.retry_after_s} seconds."
    )
    return f"Denied, and nothing was done (decision {decision.id}):{reason_list}\n{advice}"
