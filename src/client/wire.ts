// The HTTP API's types. The server's zod schemas are checked against them at compile time.

export interface Reason {
  code: string;
  message: string;
  /** What the reason is about, where one code can have several subjects: a list entry, a budget, a stop. */
  ref?: string;
  /** The index of the batch item that the reason is about. */
  item?: number;
}

export interface DecideRequest {
  credential: string;
  tool: string;
  args?: unknown;
  /** A key that begins with `secret:` is logged only as a keyed hash. */
  idempotency_key?: string;
  /** Random for each attempt to execute. */
  attempt?: string;
  facts?: Record<string, unknown>;
  /** Ids of the run's evidence records that the call relies on. */
  evidence?: string[];
}

interface Decided {
  id: string;
  seq: number;
  reasons: Reason[];
  policy_version: string;
}

export interface Allow extends Decided {
  outcome: "allow";
  args: Record<string, unknown>;
  /** In observe mode: the verdict that enforcement would have given. */
  observed?: { outcome: "deny" | "review"; reasons: Reason[] };
}

export interface Deny extends Decided {
  outcome: "deny";
  retry_after_s?: number;
}

export interface Review extends Decided {
  outcome: "review";
  approval: { id: string; expires_at: string };
}

export interface Duplicate extends Decided {
  outcome: "duplicate";
  original: { id: string; state: "in_flight" | "succeeded" | "unknown" | "returned"; ledger_ref: string | null };
}

export type Decision = Allow | Deny | Review | Duplicate;

export interface ItemResult {
  status: "succeeded" | "failed" | "unknown" | "returned";
  ledger_ref?: string;
}

/** A batch needs `status` or `items`. Any other call needs `status`. */
export interface ResultRequest extends Partial<ItemResult> {
  /** One entry for each item of a batch. Null leaves an item unchanged. */
  items?: (ItemResult | null)[];
}

export interface ItemState {
  state: ItemResult["status"] | "in_flight";
  ledger_ref?: string;
}

export interface ResultAnswer extends ItemState {
  id: string;
  items?: ItemState[];
}

export type ApprovalState = "pending" | "approved" | "rejected" | "expired" | "used" | "replaced";

export interface Payment {
  minor: number;
  currency: string;
  text: string;
  account: string;
  payee: string;
  reference?: string;
  /** For an asset outside ISO 4217: the decimal places of `minor`. */
  exponent?: number;
  direction?: "in";
  /** The estimated amount that leaves an account in another currency. */
  funding?: { currency: string; minor: number };
}

/** The sum of a batch's payments in one currency. */
export type Total = Pick<Payment, "minor" | "currency" | "text" | "exponent">;

export interface Approval {
  id: string;
  state: ApprovalState;
  /** The id of the decision that requested the approval. */
  decision: string;
  agent: string;
  agent_class: string;
  principal: string;
  run: string;
  tool: string;
  /** Written by the agent. */
  args: unknown;
  payment?: Payment;
  /** The payee facts. */
  payee?: unknown;
  variant?: string;
  /** For a batch, in place of `payment` and `payee`. */
  items?: { payment: Payment; payee: unknown }[];
  totals?: Total[];
  evidence?: string[];
  reasons: Reason[];
  /** Every entry must be met: `count` distinct approvers from `groups`, or from any group if `groups` is empty. */
  needs: { count: number; groups: string[] }[];
  approvers: { by: string; at: string; groups: string[]; comment?: string }[];
  rejected_by?: string;
  comment?: string;
  escalated_to: string[];
  escalates_at?: string;
  created_at: string;
  expires_at: string;
  used_by?: string;
  /** The part of `needs` that no valid vote meets yet. Empty unless the approval is pending or approved. */
  still_needed?: { count: number; groups: string[] }[];
  /** The error that the caller would get by approving now. Absent if the caller may approve. */
  cannot_approve?: { code: string; message: string };
  /** Likewise for rejecting. */
  cannot_reject?: { code: string; message: string };
}

export interface Stop {
  id: string;
  kind: "agent" | "agent_class" | "principal" | "run" | "tool" | "all_writes";
  target: string;
  by: string;
  reason: string;
  at: string;
}

export interface Hold {
  /** The decision's id. */
  id: string;
  state: "in_flight" | "unknown";
  /** True if the result is `unknown` or overdue. */
  unresolved: boolean;
  at: string;
  agent: string;
  principal: string;
  tool: string;
  payment?: Payment;
  /** For a batch: the sums of the items that have no definite result, and the state of each item. */
  totals?: Total[];
  /** `payment` is set on the items that have no definite result. */
  items?: (ItemState & { payment?: Payment })[];
  ledger_ref?: string;
}

export interface Agent {
  agent: string;
  /** The number of pending approvals. */
  pending: number;
  degraded?: { decision: string; at: string; reason: string };
}

export interface BudgetUse {
  /** null for a budget over all payment tools. */
  tool: string | null;
  /** The value of each dimension that the budget is partitioned by. */
  per: Record<string, string>;
  window: string;
  /** One entry for each limit that applies: the call count, each currency in use, and the converted total. */
  limits: { unit: string; used: number; limit: number; used_text: string; limit_text: string }[];
  /** The highest ratio of `used` to `limit` among `limits`. */
  share: number;
}

/** Newest first. Pass `next` as `before` for the following page. */
export interface Page<T> {
  items: T[];
  next: number | null;
}

export interface ToolListing {
  name: string;
  tier: "read" | "draft" | "write" | "high_impact";
  returns_outside_text: boolean;
  returns_private_data: boolean;
  needs_evidence: boolean;
  has_secrets: boolean;
  /** The hash that the tool's MCP definition must have. */
  pin?: string;
  /** The first variant whose `when` matches applies. A value of null matches an absent argument. */
  variants?: { when: Record<string, (string | null)[]>; tier: ToolListing["tier"] }[];
}

export interface ToolsAnswer {
  tools: ToolListing[];
  /** The names of all tools in the policy. Present only if `tools` includes `unlisted_tool`. */
  policy_tools?: string[];
  run: string;
  policy_version: string;
}

export interface CredentialRequest {
  agent: string;
  agent_class: string;
  principal: string;
  surface: string;
  run: string;
}

export interface CredentialAnswer {
  credential: string;
  expires_at: string;
}

/** RFC 9457. */
export interface Problem {
  title: string;
  status: number;
  code: string;
  detail: string;
}
