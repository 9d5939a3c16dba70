import { toCanonicalJson, type Json } from "../../shared/json.ts";
import type { Call, Reason } from "../call.ts";
import { getBatchArguments } from "../payments/batch.ts";
import type { Policy } from "../policy.ts";
import { createReason } from "../reasons.ts";
import { mayBeSensitive, REDACTED_PREFIX, Redactor, type KeyedHash } from "../redaction/redactor.ts";
import { redactSecretArguments, redactValue } from "../redaction/secret-arguments.ts";
import type { Tool } from "../settings.ts";
import { resolveTool } from "../variants.ts";
import { parsePaths } from "./locations.ts";

export type { KeyedHash };

/** How many characters the hashes may add to a call's arguments and facts. */
const MAX_GROWTH = 128 * 1024;
/** Added to `MAX_GROWTH` for each item of a batch. */
const MAX_GROWTH_PER_ITEM = 512;
const GROWTH_LIMIT_REF = "redaction_limit";
/** A longer text is not an account. */
const MAX_ACCOUNT_LENGTH = 512;

/** The fields whose text a caller, an agent or a fact source chooses. */
const SCANNED_FIELDS = [
  ...["args", "facts", "idempotency_key", "attempt", "run"],
  ...["tool", "evidence", "figures", "problems"],
] as const satisfies string[] as (keyof Call)[];

/** Whether the call exceeded its growth limit, so that all its arguments were replaced with one hash. */
export function isGrowthLimitProblem({ code, ref }: Reason): boolean {
  return code === "invalid_args" && ref === GROWTH_LIMIT_REF;
}

export function containsRedactedValue(value: Json): boolean {
  return toCanonicalJson(value).includes(REDACTED_PREFIX);
}

/**
 * Replaces the secret arguments, card numbers and secret keys in `call` with keyed hashes. Returns `call` itself if it
 * has none. `tool` is undefined if the tool is unknown or the arguments do not match its schema.
 *
 * The rules get the redacted call, so that it replays. Where a hash could hide a value that they would deny, the result
 * has a problem that denies the call.
 */
export function redactCall(call: Call, tool: Tool | undefined, policy: Policy, hash: KeyedHash): Call {
  const { args, idempotency_key } = redactSecretArguments(call, tool, policy.settings, hash);
  let redacted =
    args === call.args && idempotency_key === call.idempotency_key ? call : { ...call, args, idempotency_key };
  let redactor: Redactor | undefined;
  for (const field of SCANNED_FIELDS) {
    const value = redacted[field] as Json | undefined;
    if (!mayBeSensitive(value)) continue;
    const redactedValue = (redactor ??= new Redactor(hash)).redactJson(value);
    if (redactedValue !== value) redacted = { ...redacted, [field]: redactedValue };
  }
  if (redacted === call) return call;

  const items = getBatchArguments(call.args, resolveTool(policy.settings, call.tool, call.args).tool?.payment);
  const maxGrowth = MAX_GROWTH + MAX_GROWTH_PER_ITEM * (items?.length ?? 0);
  if (measureLength(redacted) - measureLength(call) > maxGrowth) {
    const message = `The call has too many secret values: their hashes would add over ${Math.floor(maxGrowth / 1024)} KiB to its event.`;
    const problems = [createReason("invalid_args", message, GROWTH_LIMIT_REF)];
    return { ...redacted, args: redactValue(call.args, hash), facts: {}, problems };
  }
  if (!redactor) return redacted;
  const problems = [
    ...(tool ? checkPaths(tool, call.args, redacted.args, redactor) : []),
    // Observe mode can allow a payment whose arguments are invalid.
    ...(!tool || tool.payment ? checkListedCards(redactor.cardTexts, policy) : []),
  ];
  return problems.length > 0 ? { ...redacted, problems: [...(redacted.problems ?? []), ...problems] } : redacted;
}

function measureLength({ args, facts }: Call): number {
  return JSON.stringify([args, facts]).length;
}

/** A text that has the form of a key can contain "/../", which the tool would resolve and the rules would not see. */
function checkPaths(tool: Tool, plainArgs: Json, redactedArgs: Json, redactor: Redactor): Reason[] {
  const redactedPaths = parsePaths(tool, redactedArgs);
  const changed = parsePaths(tool, plainArgs).find(
    ({ path }, index) => redactor.redactText(path) !== redactedPaths[index]?.path,
  );
  if (!changed) return [];
  const message = `The argument ${tool.paths[changed.rule]?.arg} has a secret key or card number that changes the path. Remove it.`;
  return [createReason("invalid_args", message)];
}

function checkListedCards(cardTexts: Set<string>, policy: Policy): Reason[] {
  const isListed = (text: string): boolean =>
    text.length <= MAX_ACCOUNT_LENGTH && policy.findListedAccounts(text).length > 0;
  if (!cardTexts.values().some(isListed)) return [];
  return [{ code: "payee_blocked", message: "The call has a card number that is on a block list. Do not pay it." }];
}
