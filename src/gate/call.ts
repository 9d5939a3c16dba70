import type { Json, JsonObject } from "../shared/json.ts";
import type { LegacyMatch } from "./redaction/legacy.ts";
import type { NameMatch } from "./screening.ts";

export interface Reason {
  code: string;
  message: string;
  /** The subject, for a code that can have several. An approval waives a reason by `code` and `ref`. */
  ref?: string;
  /** The index of the batch item that the reason is about. Absent for a reason about the whole call. */
  item?: number;
}

/** The caller's identity, from a verified credential. */
export interface Identity {
  agent: string;
  agent_class: string;
  principal: string;
  run: string;
  surface: string;
}

export interface FactOrigin {
  /** "request", or the name of a configured source. */
  origin: string;
  /** When the source was read, in ISO 8601. */
  as_of?: string;
}

export interface RecomputedFigure {
  arg: string;
  source: string;
  /** `claimed` and `actual` are decimal strings. */
  claimed: string;
  actual: string;
  as_of: string;
}

/** The data collected from the request and from configured sources before the call enters the journal. */
export interface CollectedFacts {
  /**
   * The shipped controls read `account {currency, cleared, as_of?}`, `payee {exists, name, id?, identifiers?, details?,
   * changed_at?}` and `reference {payee, total, currency?, id?}`. Any of it may be missing or of the wrong type.
   */
  facts: JsonObject;
  /** By fact name. A fact with no entry came in the request. */
  fact_origins?: Record<string, FactOrigin>;
  /** The principal's scopes for this tool, from the authorization service. Absent if no service is configured. */
  entitlements?: string[];
  figures?: RecomputedFigure[];
  /** Denial reasons found before the gate runs, such as a source that did not respond. */
  problems?: Reason[];
}

export interface Screening {
  /** Identifier keys: the payee's account first, then the other identifiers in its facts. */
  identifiers: string[];
  matches: NameMatch[];
}

/** The fields of a call that do not depend on state. The decision event records all of them. */
export interface Call extends Identity, CollectedFacts {
  /** The tool server that requested the decision. */
  caller: string;
  tool: string;
  /** Secret arguments, card numbers and secret keys are keyed hashes here. */
  args: Json;
  idempotency_key?: string;
  attempt?: string;
  /** Ids of the run's evidence records that the call relies on. */
  evidence?: string[];
  trace_id?: string;
  legacy?: LegacyMatch;
  screening?: Screening;
  /** The payments of a batch, in order. A batch has no `screening` of its own. */
  items?: BatchItem[];
  /** Set if `args` and `facts` are empty because a stop or a call cap denies the call whatever they are. */
  omitted?: OmittedContent;
}

export interface OmittedContent {
  /** The fingerprint of the call with its redacted arguments. */
  fingerprint: string;
  /** The size of the request. */
  bytes: number;
  /** The variant that the arguments matched. */
  variant?: string;
}

export interface BatchItem {
  payment: Payment;
  screening: Screening;
}

/** A payment, read from the arguments and facts by the tool's mapping. */
export interface Payment {
  /** Signed minor units. 0 when `problem` is set. */
  minor: number;
  currency: string;
  /** "USD 420.00", or the amount as it was given when `problem` is set. */
  text: string;
  /** `account`, `payee` and `reference` are normalized, so they compare equal regardless of spacing and case. */
  account: string;
  payee: string;
  reference?: string;
  /** For an asset outside ISO 4217: the decimal places of `minor`. */
  exponent?: number;
  /** Set if the money comes in. */
  direction?: "in";
  /** For a tool with `convert`: the amount that leaves an account in another currency, estimated through `rates`. */
  funding?: { currency: string; minor: number };
  /** A complete sentence that names the argument and explains why the payment is invalid. */
  problem?: string;
}

export type Outcome = "allow" | "deny" | "review" | "duplicate";
