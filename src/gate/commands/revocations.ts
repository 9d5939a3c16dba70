import { WardenError } from "../../shared/errors.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Envelope, Event } from "../events.ts";
import { isSamePerson, listPersonNames } from "../people/person.ts";
import type { StateEntry } from "../state/entries.ts";
import { SINGLETON_KEYS } from "../state/keys.ts";
import { createEnvelope, readEntry, writeEntry, type Context } from "../state/state.ts";
import { removeProposal } from "./withdrawals.ts";

const MAX_REVOKED_NAMES = 50_000;
/** Longer than the maximum lifetime of a token, which is 366 days. */
const RETENTION_MS = 400 * 86_400_000;

/** Invalidates the caller tokens and console sessions of `subject` and of its aliases. */
export interface RevocationBody {
  type: "revocation";
  subject: string;
  /** Tokens issued at or before this time are refused. It is read from the clock that validates tokens, not the log's. */
  issued_until: string;
  by: string;
  reason: string;
}

interface Revocation {
  issued_until_ms: number;
  /** The time of the event. */
  at_ms: number;
}

/** All revocations share one entry, because every request reads them. */
export interface Revocations extends StateEntry {
  /** The latest revocation, by normalized name. */
  names: Record<string, Revocation>;
}

/** The fields of a caller token or console session that a revocation applies to. */
export interface CallerToken {
  subject: string;
  /** Rounded down if the token has only `iat`, so a token from the same second as a revocation is refused. */
  issuedAtMs: number;
}

function hasRevocation(context: Context, name: string, isMatch: (revocation: Revocation) => boolean): boolean {
  const names = readEntry(context, SINGLETON_KEYS.revocations)?.names;
  if (!names) return false;
  return listPersonNames(context.policy.settings, name).some((personName) => {
    const revocation = getOwnProperty(names, personName);
    return revocation !== undefined && isMatch(revocation);
  });
}

export function isTokenRevoked(context: Context, { subject, issuedAtMs }: CallerToken): boolean {
  return hasRevocation(context, subject, ({ issued_until_ms }) => issuedAtMs <= issued_until_ms);
}

/** Whether the tokens of `name` were revoked at or after the log time `at`. */
export function wasRevokedSince(context: Context, name: string, at: string): boolean {
  return hasRevocation(context, name, ({ at_ms }) => Date.parse(at) <= at_ms);
}

export function createTokenRevokedError({ subject }: CallerToken): WardenError {
  const message = `An admin has revoked the tokens and sessions of ${quoteValue(subject)}, including this one.`;
  return new WardenError("token_revoked", message, "unauthenticated");
}

export function revokeTokens(
  { subject, issued_until, by, reason }: RevocationBody,
  context: Context,
): { event: Event; result: Envelope & RevocationBody } {
  const { settings } = context.policy;
  const stored = Object.entries(readEntry(context, SINGLETON_KEYS.revocations)?.names ?? {});
  const names = new Map(stored.filter(([, { at_ms }]) => at_ms > context.now - RETENTION_MS));
  // Every alias is stored, so that removing one from the policy does not make its tokens valid again.
  for (const name of listPersonNames(settings, subject)) {
    const issued_until_ms = Math.max(Date.parse(issued_until), names.get(name)?.issued_until_ms ?? 0);
    names.set(name, { issued_until_ms, at_ms: context.now });
  }
  if (names.size > MAX_REVOKED_NAMES) {
    const message = `${MAX_REVOKED_NAMES} names have been revoked in the last 400 days, which is the limit. Retire the token key instead.`;
    throw new WardenError("too_many_revocations", message, "conflict");
  }
  writeEntry(context, SINGLETON_KEYS.revocations, { names: Object.fromEntries(names) });

  // The proposal may have been made with a stolen token.
  const proposal = readEntry(context, SINGLETON_KEYS.policy)?.proposal;
  if (proposal && isSamePerson(settings, proposal.by, subject)) removeProposal(context, { by, reason });

  const event = { ...createEnvelope(context, "revocation"), subject, issued_until, by, reason };
  return { event, result: event };
}
