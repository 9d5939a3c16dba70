import type { Payment, Reason, RecomputedFigure, Screening } from "./call.ts";
import type { Json, JsonObject } from "../shared/json.ts";
import type { Total } from "./payments/batch.ts";

/** The totals of a budget's window before this call. */
export interface BudgetUsage {
  count: number;
  /** In the call's currency. 0 for a tool that makes no payment. */
  minor: number;
  /** For a budget with a `total`: all currencies and this call too, converted. Absent when a rate is missing. */
  total_with_call?: number;
}

/** Totals of earlier payments that relate to this one. Amounts are minor units of its currency. */
export interface PaymentUsage {
  /** Allowed from the account and not yet reflected in its cleared funds. */
  in_flight: number;
  /** Held or paid against the reference. */
  reference_paid: number;
  /** Allowed to the payee, by any agent and with no approval, within the split window. */
  unapproved: number;
  /** The decision that allowed the same payment under another key, or "". */
  duplicate_of: string;
  /** The payee's details differ from those at the last allowed payment, or have changed since. */
  payee_changed: boolean;
  /** For a verified invoice: the part of `unapproved` that was paid against it. */
  reference_unapproved?: number;
  /** A decision whose payment exhausts the reference's total if it paid the same invoice, which is uncertain. */
  reference_conflict?: string;
  /** `facts.reference.payee` is another spelling of the account that is paid. */
  reference_payee_matches?: true;
}

/** The categories of content that a run has read. */
export interface Exposure {
  untrusted: boolean;
  private: boolean;
  instructions: boolean;
}

/** The values that the gate reads from the state for a call. The event records them, and replay recomputes them. */
export interface Usage {
  /** Attempts by this agent at this tool in the last minute, before this one. 0 when the tool has no cap. */
  calls: number;
  degraded: boolean;
  /** Absent until one of its flags is true. */
  exposure?: Exposure;
  /** In the order of the tool's budgets. Absent when it has none, or the payment has a problem. */
  budgets?: BudgetUsage[];
  /** Absent unless the call is a payment with no problem. */
  payment?: PaymentUsage;
  /** The payment would take a stored total above 2^53 minor units. */
  overflow?: true;
  /** For a batch, in place of `budgets` and `payment`. The usage of each item includes the items before it. */
  items?: ItemUsage[];
  /** When the call cites evidence: how many ids are not dated evidence of this run, and the oldest one's age. */
  evidence?: { invalid: number; oldest_ms: number };
}

export type ItemUsage = Pick<Usage, "budgets" | "payment" | "overflow">;

/** The rules evaluate a batch once for each item, with that item's `payment`, `facts` and `usage`. */
export interface BatchInput {
  index: number;
  count: number;
  /** The item's element of the array in the arguments. */
  item: Json;
  /** The whole batch in the item's currency. Absent if the item's payment is invalid. */
  total?: Total;
}

/** In the policy's time zone. */
export interface Calendar {
  date: string;
  hour: number;
  minute: number;
  /** Monday is 1. */
  weekday: number;
  business_hours: boolean;
  month_end: boolean;
  quarter_end: boolean;
}

/** A path or URL argument after parsing. `rule` is its index in the tool's `paths` or `urls`. */
export interface ParsedPath {
  rule: number;
  /** Absolute, with no dot segments. "" when `problem` is set. */
  path: string;
  problem?: string;
}

export interface ParsedUrl {
  rule: number;
  scheme: string;
  /** Lower case ASCII. "" when `problem` is set. */
  host: string;
  problem?: string;
}

/** The payment with its facts in comparable form. A fact that is missing or unreadable is absent. */
export interface PaymentInput extends Payment, Screening {
  /** `facts.account.cleared` in minor units of the payment's currency. */
  cleared?: number;
  /** `facts.reference.total` likewise. */
  reference_total?: number;
  /** `facts.reference.payee`, normalized. */
  reference_payee?: string;
}

/** Rego's `input`. */
export interface RuleInput {
  agent: string;
  agent_class: string;
  principal: string;
  run: string;
  /** A character outside printable ASCII is escaped as its code point. */
  tool: string;
  /** The key of the matching variant in `data.settings.tools`. */
  variant?: string;
  args: Json;
  facts: JsonObject;
  entitlements?: string[];
  payment?: PaymentInput;
  batch?: BatchInput;
  /** The pointers of the tool's declared figures that are present in the arguments. */
  claimed?: string[];
  figures?: RecomputedFigure[];
  paths?: ParsedPath[];
  urls?: ParsedUrl[];
  usage: Omit<Usage, "items">;
  /** The call is redeeming a granted approval. */
  approved: boolean;
  calendar: Calendar;
}

/**
 * The result of the rules. The gate allows only a grant with no reasons. It acts on two codes: `budget_exceeded`, whose
 * `ref` is the budget's index, degrades the agent. That code and `call_cap_exceeded` also set `retry_after_s`.
 */
export interface RuleResult {
  grant: boolean;
  deny: Reason[];
  review: Reason[];
}
