// MCP has no idempotency key, and a request's id changes on retry, so the key of a write is a hash of its content. The
// hash excludes the run, the credential and all in-memory state, because all three may change before a retry.
import { hash } from "node:crypto";
import { toCanonicalJson, computeShortDigest } from "../shared/json.ts";

export const REPEAT_ARG = "warden_repeat";

/** Warden logs a `secret:` key only as a keyed hash. Otherwise a weak secret among the arguments could be guessed. */
export function computeContentKey(principal: string, tool: string, args: object): string {
  return `secret:mcp-${hash("sha256", toCanonicalJson([principal, tool, args])).slice(0, 40)}`;
}

/**
 * Returns a ticket that permits one repeat of the call after `previousDecisionId`. The ticket is deterministic within
 * `run`, so a repeat whose response was lost is detected as a duplicate instead of being executed again.
 */
export function createRepeatTicket(key: string, run: string, previousDecisionId: string): string {
  const repeatId = computeShortDigest(`${run}\n${previousDecisionId}`).slice(0, 12);
  return repeatId + computeChecksum(key, repeatId);
}

/** Returns the repeat's idempotency key, or undefined if `ticket` is invalid or belongs to another call. */
export function deriveRepeatKey(key: string, ticket: unknown): string | undefined {
  if (typeof ticket !== "string") return undefined;
  const repeatId = ticket.slice(0, 12);
  return ticket === repeatId + computeChecksum(key, repeatId) ? `${key}-${repeatId}` : undefined;
}

// A checksum that rejects tickets guessed by a model. A signature would become invalid on key rotation and add no
// protection: an agent can get a new idempotency key by changing an argument, and the policy handles that case.
function computeChecksum(key: string, repeatId: string): string {
  return computeShortDigest(`${key}\n${repeatId}`).slice(0, 8);
}
