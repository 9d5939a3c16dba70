import type { Guarded } from "./guard.ts";

/** Describes `result` and the next step, for a model to read. The text never includes the tool's value or error. */
export function explain(result: Guarded<unknown>): string {
  const { id, reasons } = result.decision;
  const reasonList = reasons.map(({ code, message }) => `\n- ${code}: ${message}`).join("");
  switch (result.status) {
    case "succeeded": {
      const itemList = result.items
        ?.map(({ status }, index) => (status === "succeeded" ? "" : `\n- item ${index}: ${status}`))
        .join("");
      if (!itemList) return `Done (decision ${id}).`;
      return (
        `The batch ran, but these items did not succeed (decision ${id}):${itemList}\n` +
        "Only a failed item may be sent again, in a new call."
      );
    }
    case "failed":
      return `The call failed and had no effect (decision ${id}). It is safe to try again.`;
    case "unknown":
      return (
        `The call was sent, but whether it took effect is unknown (decision ${id}). Do not reword it or work around ` +
        "it. Sending exactly the same call again is safe, and tells you if it has since been confirmed."
      );
    case "denied":
      return (
        `Denied, and nothing was done (decision ${id}):${reasonList}\n` +
        (result.decision.retry_after_s === undefined
          ? "Correct the call if it was a mistake. Otherwise tell the user, and do not look for another way to do it."
          : `The same call may pass in ${result.decision.retry_after_s} seconds.`)
      );
    case "pending":
      return (
        `Waiting for a person's approval, and nothing has been done yet (approval ${result.decision.approval.id}):${reasonList}\n` +
        `Tell the user. Once it is approved, send exactly the same call again, before ${result.decision.approval.expires_at}. ` +
        "Any change to it needs a new approval."
      );
    case "duplicate": {
      const { original } = result.decision;
      if (original.state === "succeeded") {
        const ref = original.ledger_ref === null ? "" : `, reference ${JSON.stringify(original.ledger_ref)}`;
        return `Already done: this call succeeded earlier (decision ${original.id}${ref}), so it was not run again.`;
      }
      if (original.state === "returned") {
        return (
          `Not run again: this call was executed earlier (decision ${original.id}), and the bank returned the money. ` +
          "Tell the user. Paying again needs a new call with a new idempotency key."
        );
      }
      return (
        `Not run again: this call was already sent (decision ${original.id}), and ` +
        (original.state === "in_flight" ? "its result has not come yet" : "whether it took effect is unknown") +
        ". Do not reword it. Send exactly the same call later to check, or ask a person to resolve it."
      );
    }
  }
}
