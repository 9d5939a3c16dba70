import type { Json, JsonObject } from "../../shared/json.ts";
import type { Call } from "../call.ts";
import { getDecisionHoldKey } from "../commands/holds.ts";
import { inspectArguments, isArgumentProblem } from "../decision/inspect.ts";
import { prepareCall, type PreparedCall } from "../decision/prepare.ts";
import { readUsage } from "../decision/read-state.ts";
import { readRun } from "../decision/runs.ts";
import { readEntry, type Context } from "../state/state.ts";
import type { KeyedHash } from "./redactor.ts";
import { mapChildren, redactSecretArguments, redactValue } from "./secret-arguments.ts";
import { JWT } from "./secret-keys.ts";

// Engine version 1 logged card numbers and secret keys in plain text, and derived its state from them. A rebuild has no
// hash key, so that state is still keyed by the plain text. A call that has such a value is therefore looked up in both
// forms. Only what the lookup finds is recorded, so the log gains no unkeyed digest of a value that it does not have.

const JWT_PATTERN = new RegExp(JWT, "g");

/** What the state of engine version 1 has for a call, under the plain text of its redacted values. */
export interface LegacyMatch {
  /** Replaces the digest of the idempotency key. */
  key_digest?: string;
  /** Replaces the fingerprint. Set if the key is bound to this same call. */
  fingerprint?: string;
  /** The usage of a payment whose payee or reference is redacted. */
  duplicate_of?: string;
  reference_paid?: number;
}

function redactJwts(value: Json, hash: KeyedHash): Json {
  if (typeof value !== "string") return mapChildren(value, (child) => redactJwts(child, hash));
  return value.length > 20 ? value.replace(JWT_PATTERN, (token) => redactValue(token, hash)) : value;
}

/** Prepares the call as engine version 1 recorded it. Returns undefined if it has the same state keys as `prepared`. */
export function prepareLegacyCall(
  prepared: PreparedCall,
  plain: Pick<Call, "args" | "facts" | "idempotency_key" | "run">,
  hash: KeyedHash,
): PreparedCall | undefined {
  const { call, policy } = prepared;
  const tool = prepared.isValid ? prepared.tool : undefined;
  const { args, idempotency_key } = redactSecretArguments({ ...call, ...plain }, tool, policy.settings, hash);
  const fields = { args: redactJwts(args, hash), facts: redactJwts(plain.facts, hash) as JsonObject, idempotency_key };
  const violations = call.problems?.filter(isArgumentProblem) ?? [];
  const legacy = prepareCall(inspectArguments({ ...call, ...plain, ...fields }, policy, undefined, violations), policy);
  const isSameCall = legacy.fingerprint === prepared.fingerprint && legacy.keyDigest === prepared.keyDigest;
  return isSameCall && !hasOtherPayment(prepared, legacy) ? undefined : legacy;
}

function hasOtherPayment({ held }: PreparedCall, legacy: PreparedCall): boolean {
  return held !== undefined && JSON.stringify(held) !== JSON.stringify(legacy.held);
}

/** To the plain form, a payment to the same card's hash looks like a payment to another account of the same name. */
function wasPaidToHash(context: Context, decision: string): boolean {
  const key = getDecisionHoldKey(decision);
  const hold = key === undefined ? undefined : readEntry(context, key);
  return hold !== undefined && hold.state !== "review" && /^redacted/i.test(hold.payment?.payee ?? "");
}

export function findLegacyMatch(
  context: Context,
  prepared: PreparedCall,
  legacy: PreparedCall,
): LegacyMatch | undefined {
  const binding = readEntry(context, legacy.holdKey);
  const isComparable = hasOtherPayment(prepared, legacy) && context.policy.version === legacy.policy.version;
  const usage = isComparable ? readUsage(legacy, readRun(context, prepared.runKey), context, true).payment : undefined;
  const match: LegacyMatch = {
    key_digest: binding && legacy.keyDigest !== prepared.keyDigest ? legacy.keyDigest : undefined,
    fingerprint: binding?.fingerprint === legacy.fingerprint ? legacy.fingerprint : undefined,
    duplicate_of: usage?.duplicate_of && !wasPaidToHash(context, usage.duplicate_of) ? usage.duplicate_of : undefined,
    reference_paid: usage?.reference_paid || undefined,
  };
  return Object.values(match).some((value) => value !== undefined) ? match : undefined;
}
