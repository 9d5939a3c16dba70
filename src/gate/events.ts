import type { Call, Outcome, Payment, Reason } from "./call.ts";
import type { PreviewBody } from "./commands/previews.ts";
import type { RevocationBody } from "./commands/revocations.ts";
import type { WithdrawalBody } from "./commands/withdrawals.ts";
import type { AcknowledgementBody } from "./commands/acknowledge.ts";
import type { Usage } from "./input.ts";
import type { Total } from "./payments/batch.ts";
import type { ClearanceBody } from "./screening.ts";

export const EVENT_VERSION = 1;

/**
 * The version of the code that derives a call's payment, screening and usage, and the keys of the state. Increase it
 * when a release changes any of them, and raise the minimum in the `changes` table with a migration. The state is then
 * rebuilt from the log, and replay takes the inputs of earlier events as recorded.
 */
export const ENGINE_VERSION = 2;

export interface Envelope {
  v: typeof EVENT_VERSION;
  /** The engine version that wrote the event. Absent for version 1. */
  engine?: number;
  seq: number;
  /** ISO 8601 in UTC, to the millisecond. It never decreases. */
  at: string;
  /** `kind_seq_suffix`, so an event can be found from its id without an index: see `parseSeqFromId`. */
  id: string;
}

export type HoldState = "in_flight" | "succeeded" | "unknown" | "failed" | "returned";
export type ResultStatus = Exclude<HoldState, "in_flight">;

export interface Original {
  id: string;
  state: Exclude<HoldState, "failed">;
  ledger_ref: string | null;
}

export interface Observed {
  outcome: "deny" | "review";
  reasons: Reason[];
}

export interface ApprovalRef {
  id: string;
  expires_at: string;
}

/** The effect of idempotency keys, stops and approvals on a call. Absent for most calls. */
export interface Preconditions {
  /** Stops, stop conditions, a key bound to another call, a rejection. */
  refusals?: Reason[];
  /** The key was already allowed. */
  original?: Original;
  /** It was allowed for the same `attempt`, and no result has been reported. */
  same_attempt?: true;
  /** The key's approval. A `void` one has expired, or no longer matches the payee or the policy. */
  approval?: ApprovalRef & { state: "pending" | "approved" | "void"; reasons: Reason[] };
  /** The agent may not have another pending approval. */
  inbox_full?: true;
}

/**
 * A `resend` repeats an `allow` whose response was lost. It creates no hold, and `original` names the first decision.
 */
export interface DecisionBody extends Call {
  type: "decision" | "resend";
  /** The tool's scope, or null for a tool that the policy lacks. */
  scope: string | null;
  /** The key of the matching variant in `Settings.tools`. */
  variant?: string;
  payment?: Payment;
  usage: Usage;
  standing?: Preconditions;
  outcome: Outcome;
  reasons: Reason[];
  /** In observe mode: the verdict that enforcement would have given to this allowed call. */
  observed?: Observed;
  policy_version: string;
  retry_after_s?: number;
  /** The approval that a `review` waits for, or that an `allow` redeemed. A new one has this event's seq in its id. */
  approval?: ApprovalRef;
  original?: Original;
  /** This call degraded its agent. */
  degraded_agent?: true;
  /** This call met a stop condition. The id of the stop that ended its run. */
  ended_run?: string;
}

/** A rejected request: malformed, unauthenticated, or against a rule such as self-approval. */
export interface RefusalBody {
  type: "refusal";
  code: string;
  message: string;
  /** The route or the command. */
  action: string;
  /** The caller, if its token was valid. */
  by?: string;
  /** The decision, approval or stop that the request named. */
  target?: string;
  /** A keyed hash, because a body that could not be parsed may contain secrets anywhere. */
  body_hash?: string;
  /** Set if this event aggregates several unauthenticated attempts. */
  count?: number;
}

export interface ItemResult {
  status: ResultStatus;
  ledger_ref?: string;
}

/** A tool server's report, or, with `reason`, a person's resolution of a hold. */
export interface ResultBody {
  type: "result";
  decision: string;
  /** For a batch: the combined status of the entries of `items`. */
  status: ResultStatus;
  ledger_ref?: string;
  /** For a batch: one entry for each item, which is null if the event does not change the item. */
  items?: (ItemResult | null)[];
  /** An admin replaces the earlier result. */
  correction?: true;
  /** The SHA-256 in hex of the bank statement that proves the result. */
  statement?: string;
  by: string;
  /** The tool server's surface. Absent for a person. */
  surface?: string;
  reason?: string;
  /** The same result had been reported before, so nothing changed. */
  repeat?: true;
}

export type ApprovalState = "pending" | "approved" | "rejected" | "expired" | "used" | "replaced";

export interface ApprovalBody {
  type: "approval";
  approval: string;
  /** The decision that requested the approval. */
  decision: string;
  act: "approve" | "reject" | "escalate" | "expire";
  by?: string;
  /** The groups in the user's token or, for `escalate`, the group that the approval is escalated to. */
  groups?: string[];
  comment?: string;
  /** The state after `act`. */
  state: ApprovalState;
}

export const STOP_KINDS = ["agent", "agent_class", "principal", "run", "tool", "all_writes"] as const;
export type StopKind = (typeof STOP_KINDS)[number];

/** The event's id is the stop's id. */
export interface StopBody {
  type: "stop";
  kind: StopKind;
  /** "" for `all_writes`. */
  target: string;
  by: string;
  reason: string;
}

export interface LiftBody {
  type: "lift";
  stop: string;
  by: string;
  reason?: string;
}

/** Ends an agent's degraded mode. */
export interface RestoreBody {
  type: "restore";
  agent: string;
  by: string;
  reason: string;
}

/** A hold has had no result for `holds.unresolved_after`, or its result is unknown. */
export interface UnresolvedBody {
  type: "unresolved";
  decision: string;
  agent: string;
  tool: string;
  payment?: Payment;
  /** For a batch: the sums of the items that have no definite result, by currency. */
  totals?: Total[];
}

/** The event's id is the record's id. The record's text is stored separately. */
export interface RecordBody {
  type: "record";
  run: string;
  kind: "prompt" | "evidence" | "artifact";
  /** SHA-256 of the text in UTF-8, in hex. */
  hash: string;
  bytes: number;
  source?: string;
  as_of?: string;
  by: string;
  /** For evidence: what it adds to the run's exposure, and the categories of content that cleaning removed. */
  classification?: { untrusted: boolean; private: boolean; instructions: boolean; findings: string[] };
}

export interface ErasureBody {
  type: "erasure";
  record: string;
  by: string;
  reason: string;
}

/** `proposed` waits for a second admin to publish the same version. */
export interface PolicyBody {
  type: "policy";
  state: "active" | "proposed";
  version: string;
  /** The version that was active, or null for the first. */
  previous: string | null;
  by: string;
  reason: string;
  /** The admin who proposed the version, if two admins were required. */
  proposed_by?: string;
  /** Warden republished `previous` with the controls of a new release. The settings and lists are the same. */
  upgrade?: true;
}

/** A condition that Warden detected, such as drift. Each `key` raises at most one alert. */
export interface AlertBody {
  type: "alert";
  kind: string;
  key: string;
  message: string;
}

/**
 * Written at startup and while the log is idle, so that truncation is detectable. `keys` are the log's verifier keys.
 */
export interface HeartbeatBody {
  type: "heartbeat";
  keys: string[];
}

export type EventBody =
  | DecisionBody
  | RefusalBody
  | ResultBody
  | ApprovalBody
  | StopBody
  | LiftBody
  | RestoreBody
  | RevocationBody
  | PreviewBody
  | UnresolvedBody
  | RecordBody
  | ErasureBody
  | PolicyBody
  | WithdrawalBody
  | ClearanceBody
  | AlertBody
  | AcknowledgementBody
  | HeartbeatBody;

export type Event = Envelope & EventBody;
export type DecisionEvent = Envelope & DecisionBody;

/**
 * Returns the seq of the event that created a decision, approval, stop or record id, or undefined for any other text.
 */
export function parseSeqFromId(id: string): number | undefined {
  const seq = /^[a-z]{3}_(\d{1,15})_[a-z0-9]{1,20}$/.exec(id)?.[1];
  return seq === undefined ? undefined : Number(seq);
}

export const TOPICS = [
  "approval.pending",
  "approval.escalated",
  "agent.degraded",
  "stop.created",
  "hold.unresolved",
  "alert.raised",
] as const;
export type Topic = (typeof TOPICS)[number];

/** Returns the webhook topics that `event` is published to. */
export function getEventTopics(event: Event): Topic[] {
  switch (event.type) {
    case "decision": {
      const topics: Topic[] = [];
      if (event.outcome === "review" && event.approval?.id !== event.standing?.approval?.id) {
        topics.push("approval.pending");
      }
      if (event.degraded_agent) topics.push("agent.degraded");
      if (event.ended_run) topics.push("stop.created");
      return topics;
    }
    case "approval":
      return event.act === "escalate" ? ["approval.escalated"] : [];
    case "stop":
      return ["stop.created"];
    case "unresolved":
      return ["hold.unresolved"];
    case "alert":
      return ["alert.raised"];
    default:
      return [];
  }
}

export function getEngineVersion({ engine }: Envelope): number {
  return engine ?? 1;
}
