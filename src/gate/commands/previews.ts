import type { Outcome } from "../call.ts";
import type { Event } from "../events.ts";
import { createEnvelope, type Context } from "../state/state.ts";

/**
 * A preview of a call that has secret values. Its outcome can reveal whether a guessed secret equals one in the log, so
 * it is recorded. It changes no state.
 */
export interface PreviewBody {
  type: "preview";
  by: string;
  agent: string;
  tool: string;
  idempotency_key?: string;
  outcome: Outcome;
}

export function recordPreview({ by, agent, tool, idempotency_key, outcome }: PreviewBody, context: Context): Event {
  return { ...createEnvelope(context, "preview"), by, agent, tool, idempotency_key, outcome };
}
