import type { Duration } from "../shared/duration.ts";
import type { JsonObject } from "../shared/json.ts";
import type { Condition } from "../shared/condition.ts";
import type { PaymentMapping } from "./payments/expression.ts";
import type { Assets } from "./payments/money.ts";
import type { Delegation } from "./people/delegation.ts";

// policy.yaml once checked and compiled: defaults filled in, money in minor units, time in milliseconds.
// It is plain JSON, stored in the bundle, and Rego reads it as `data.settings`.

export type Tier = "read" | "draft" | "write" | "high_impact";

export interface Limit {
  minor: number;
  /** For display: "USD 1,000.00". */
  text: string;
}

/** By currency. */
export type Limits = Record<string, Limit>;

export type Dimension = "agent" | "principal" | "payee" | "account" | "direction";

export interface Budget {
  /** Sorted. Empty for one budget that everyone shares. */
  per: Dimension[];
  window: Duration;
  /** From the top-level `budgets`: it counts the calls of every payment tool together. */
  all_tools: boolean;
  /** For a budget of a tool with variants: the tool's name. It counts the calls of all its variants together. */
  tool?: string;
  count?: number;
  /** A currency that is not listed has no budget, and is refused. */
  value?: Limits;
  /** One limit over all currencies, converted by `Settings.rates`. */
  total?: Limit & { currency: string };
}

/** Who must approve. Of the rules that apply to a call, all must be met. */
export interface ApproverRule {
  /** Absent: every call. A currency that is not listed counts as above. */
  above?: Limits;
  /** How many different people. */
  count: number;
  /** Each of them must be in one of these. Empty: anyone with the approver role. */
  groups: string[];
}

/** An argument that the agent computed, and that a fact source recomputes. */
export interface Figure {
  arg: string;
  source: string;
  /** Decimal strings. A claimed value passes if it is within either tolerance. */
  tolerance: { absolute: string; percent: string };
}

export interface Tool {
  /** Overrides `Settings.observe_until`. */
  observe_until?: string;
  surface: string;
  tier: Tier;
  scope: string;
  /** The hash of the tool's MCP definition. The proxy withholds a tool whose definition differs. */
  pin?: string;
  calls_per_minute?: number;
  args: JsonObject;
  /** Pointers to arguments that are logged only as keyed hashes. */
  secret: string[];
  payment?: PaymentMapping;
  unknown_payee: "deny" | "review";
  require_reference: boolean;
  approval_above?: Limits;
  approvers: ApproverRule[];
  /** The tool's own, then the top-level ones if it makes payments. */
  budgets: Budget[];
  figures: Figure[];
  /** `arg` points to a string or an array of strings. A call must have it, unless `optional` is true. */
  paths: { arg: string; roots: string[]; optional?: boolean }[];
  /** "example.com" is that host alone; "*.example.com" is the hosts below it. */
  urls: { arg: string; domains: string[]; schemes: string[]; optional?: boolean }[];
  /** The tool's response contains untrusted text. */
  returns_outside_text: boolean;
  returns_private_data: boolean;
  /** The tool can send data to external parties. */
  sends_out: boolean;
  /** The call must cite evidence from its run, none of it older than this. */
  evidence_max_age?: Duration;
  /** The keys of the tool's variants in `Settings.tools`, in the order in which they are tried. */
  variants?: string[];
  /** Set on a variant. */
  when?: Condition;
}

export type Action = "deny" | "review" | "off";

export interface Settings {
  /** The day, as YYYY-MM-DD in `calendar.time_zone`, on which observe mode ends and enforcement starts. */
  observe_until?: string;
  /** Agent class to scopes, as sets. */
  agents: Record<string, Record<string, true>>;
  principals: Record<string, Record<string, true>>;
  /** The other names of each person. */
  aliases?: Record<string, string[]>;
  bounded_scopes: Record<string, { grants: string; below: Limits }>;
  tools: Record<string, Tool>;
  /** Each currency's value in one common unit, as a decimal. */
  rates: Record<string, string>;
  /** The assets outside ISO 4217, by code. */
  currencies?: Assets;
  /** Payments that are not duplicates once `every` has passed since the last one. `payee` is as written. */
  recurring?: (Limit & { payee: string; currency: string; every: Duration })[];
  controls: {
    /** The same payee, amount and reference under a new key. Defaults: review, 90d with a reference, 24h without. */
    duplicate: { action: Action; window: Duration; window_without_reference: Duration };
    /** The threshold applies to the unapproved total to one payee. Defaults: review, 24h. */
    split: { action: Action; window: Duration };
    /** Default: review. */
    payee_changed: { action: Action };
    /** Default: deny. */
    cleared_funds: { action: Action };
    /** A write in a run where instructions to the model were found. Default: review. */
    instructions: { action: Action };
    /** Sending out after a run has read both private data and untrusted text. Default: review. */
    exfiltration: { action: Action };
  };
  /** A payee that compliance has cleared against one list entry. `payee` is an identifier key. */
  clearances: { payee: string; list: string; entry: string; reason: string }[];
  /** Defaults: UTC, 09:00 to 17:00, Monday (1) to Friday (5). `from` and `to` are minutes after midnight. */
  calendar: { time_zone: string; business_hours: { from: number; to: number; days: number[] }; holidays: string[] };
  approvals: {
    /** Default 24h. */
    expire_after: Duration;
    /** Default 100. */
    max_pending_per_agent: number;
    /** Members by group, in addition to the groups in a user's token. */
    groups: Record<string, string[]>;
    /** After each such interval (default 1h), the next group in `escalate_to` is notified and may approve too. */
    escalate_after: Duration;
    escalate_to: string[];
    delegations?: Delegation[];
  };
  /** The limits that end a run. Defaults: 5,000 calls, 100 denials, 24h, 50 repeats. */
  runs: { max_calls: number; max_denials: number; max_duration: Duration; max_repeats: number };
  /** Default 15m: a hold with no result by then is unresolved. */
  holds: { unresolved_after: Duration };
  /** How long a settled idempotency key is retained. Default 400d, and never less than the longest window. */
  retention: { keys: Duration };
  publishing: { second_admin: boolean };
}

export function isWrite(tool: Tool): boolean {
  return tool.tier === "write" || tool.tier === "high_impact";
}
