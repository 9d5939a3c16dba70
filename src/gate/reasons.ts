import type { Reason } from "./call.ts";

/** The reasons that the gate itself produces. No policy can disable them. */
export const GATE_REASONS = {
  invalid_args: "The arguments do not match the tool's schema.",
  unknown_variant: "The tool has `variants`, and the arguments match none of them.",
  payee_name_too_long: "The payee's name is over 1,000 characters, the limit for screening.",
  invalid_fact: "A fact has a misspelt name or the wrong type, so a control would skip it.",
  total_too_large: "The payment would take a total above 2^53 minor units, the most that Warden can count.",
  wrong_surface: "The tool is on another surface than the credential.",
  idempotency_key_required: "A write or high-impact call came with no idempotency key.",
  idempotency_key_reused: "The key is bound to another tool, person or arguments.",
  already_allowed: "With `duplicate`: the key was allowed before.",
  stopped: "A stop is in force on the agent, its class, the person, the run, the tool or all writes.",
  run_too_many_calls: "The run has made `runs.max_calls` calls, and is ended.",
  run_too_many_denials: "The run has had `runs.max_denials` denials, and is ended.",
  run_too_long: "The run has lasted `runs.max_duration`, and is ended.",
  run_looping: "The run has repeated itself `runs.max_repeats` times in a row, and is ended.",
  approval_rejected: "A person rejected the call under this key. The message carries the comment.",
  too_many_pending_approvals: "The agent has `approvals.max_pending_per_agent` calls waiting already.",
  not_granted: "No rule grants the call.",
} as const;

export function createReason(code: keyof typeof GATE_REASONS, message: string, ref?: string): Reason {
  return ref === undefined ? { code, message } : { code, message, ref };
}

export function sortReasons(reasons: Reason[]): Reason[] {
  const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
  return reasons.sort(
    (a, b) => compareText(a.code, b.code) || (a.item ?? -1) - (b.item ?? -1) || compareText(a.message, b.message),
  );
}
