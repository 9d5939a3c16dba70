import type { Payment, Reason } from "../call.ts";
import type { ApprovalState, Envelope, HoldState, PolicyBody, StopKind } from "../events.ts";
import type { Exposure } from "../input.ts";
import type { Json } from "../../shared/json.ts";
import type { ApproverRule } from "../settings.ts";
import type { Total } from "../payments/batch.ts";

// The types of the state entries. Their properties are a stored format: a change needs a migration.

/** A JSON value that is never changed in place. From `until` on it counts as absent, so a store may delete it. */
export interface StateEntry {
  until?: number;
}

/** A state key, typed with its entry. `entryType` exists only for the type checker. */
export type StateKey<T extends StateEntry> = string & { readonly entryType?: T };

export interface ActivePolicy extends StateEntry {
  version: string;
  /** Maps each budget counter's signature to the id in the keys of its windows. */
  meters: Record<string, string>;
  /** `seq` is that of the proposal's event. */
  proposal?: { version: string; by: string; seq: number };
}

/** One entry of the policy history. */
export interface PolicyHistoryEntry extends StateEntry, Envelope, PolicyBody {
  /** Set on a proposal that was withdrawn. */
  withdrawal?: { by: string; at: string; reason: string };
}

export interface HeldPayment {
  minor: number;
  currency: string;
  account: string;
  /** An identifier key. */
  payee: string;
  /** As the call spelled it. */
  reference?: string;
  /** `facts.reference.id`, normalized. */
  invoice_id?: string;
  /** `facts.reference.total` in minor units. */
  total?: number;
  /** The canonical payee name, if there is a reference. */
  name?: string;
  direction?: "in";
  exponent?: number;
  /** What leaves the account, if that is in another currency. */
  funding?: { currency: string; minor: number };
}

/** An allowed call, stored under its idempotency key. */
export interface Hold extends StateEntry {
  id: string;
  state: HoldState;
  fingerprint: string;
  attempt?: string;
  at: number;
  agent: string;
  principal: string;
  surface: string;
  tool: string;
  variant?: string;
  payment?: HeldPayment;
  /** For a batch, in place of `payment`. `state` is then their combined state. */
  items?: HeldItem[];
  /** When a correction added the call to the budget counters again. Until then they count it at `at`. */
  counted_at?: number;
  approved?: true;
  ledger_ref?: string;
  /** When the hold becomes unresolved. Absent once it is unresolved or settled. */
  due?: number;
}

export type HeldItem = Pick<Hold, "payment" | "state" | "ledger_ref" | "counted_at">;

/** An idempotency key whose call went to review. */
export interface ReviewBinding extends StateEntry {
  state: "review";
  fingerprint: string;
  approval: string;
}

export interface Approver {
  by: string;
  at: string;
  /** From the user's token. */
  groups: string[];
  comment?: string;
}

export interface Approval extends StateEntry {
  id: string;
  state: ApprovalState;
  decision: string;
  agent: string;
  agent_class: string;
  principal: string;
  run: string;
  tool: string;
  variant?: string;
  args: Json;
  payment?: Payment;
  /** For a batch, in place of `payment` and `payee`. */
  items?: { payment: Payment; payee: Json }[];
  totals?: Total[];
  /** The payee facts that the approver is shown. */
  payee?: Json;
  evidence?: string[];
  reasons: Reason[];
  needs: Pick<ApproverRule, "count" | "groups">[];
  approvers: Approver[];
  rejected_by?: string;
  /** The comment on the rejection. */
  comment?: string;
  /** The groups that it has been escalated to. */
  escalated_to: string[];
  escalates_at?: string;
  created_at: string;
  expires_at: string;
  /** The decision that redeemed it. */
  used_by?: string;
}

export interface Agent extends StateEntry {
  agent: string;
  pending: number;
  degraded?: { decision: string; at: string; reason: string };
}

export interface Stop extends StateEntry {
  id: string;
  kind: StopKind;
  target: string;
  by: string;
  reason: string;
  at: string;
}

/** All stops except those on runs. They share one entry because every call reads them. */
export interface Stops extends StateEntry {
  /** The ids of the active stops, by kind and target. */
  on: Record<string, string[]>;
}

export interface Run extends StateEntry {
  /** The time of the run's first call. */
  started?: number;
  calls: number;
  denials: number;
  /** Fingerprint prefixes of the last few distinct calls. `repeats` counts the consecutive calls that matched one. */
  recent: string[];
  repeats: number;
  exposure?: Exposure;
  stops?: string[];
  /** A call with no idempotency key has gone to review in this run. */
  reviewed?: true;
}

export interface StoredRecord extends StateEntry {
  run: string;
  /** Set for dated evidence. */
  evidence_at?: number;
  erased?: true;
}

export interface Account extends StateEntry {
  in_flight: number;
}

/** Recent payments that succeeded, oldest first, as time and amount. */
export interface SettledPayments extends StateEntry {
  payments: [number, number][];
}

export interface Payee extends StateEntry {
  details: string;
  /** For a payee with an id: the canonical accounts that were paid, oldest first. */
  accounts?: string[];
  /** For a payee with an id: the IBAN under which its current account was last paid. */
  iban?: string;
}

export interface PayeeName extends StateEntry {
  /** The first canonical account that was paid under this name. Its invoices are stored under the account only. */
  account: string;
  /** Another account was paid under this name. */
  shared?: true;
}

/** An earlier payment with the same amount and the same reference or payee. */
export interface DuplicateCandidate {
  id: string;
  at: number;
}

export interface DuplicateCandidates extends StateEntry {
  candidates: DuplicateCandidate[];
}

export interface InvoicePayment extends DuplicateCandidate {
  minor: number;
  approved?: true;
}

/** The payments that agree in reference, invoice id, currency and total. */
export interface Invoice extends Pick<HeldPayment, "reference" | "invoice_id" | "currency" | "total"> {
  paid: number;
  /** Most invoices are paid once, so the first payment is stored here and needs no `DuplicateCandidates` entry. */
  first?: InvoicePayment;
  /** The latest payments after the first. Present once there has been one. */
  later?: InvoicePayment[];
}

/** The invoices whose references share a signature. */
export interface Invoices extends StateEntry {
  invoices: Invoice[];
  /** Further invoices are stored under a key that has their whole reference. */
  full?: true;
  /** The latest references that have this signature as a stem. */
  extensions?: string[];
}
