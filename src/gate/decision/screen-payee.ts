import type { Json, JsonObject } from "../../shared/json.ts";
import type { Screening } from "../call.ts";
import { isScreenable } from "../payments/read-payment.ts";
import type { Policy } from "../policy.ts";
import { selectBestMatches, type PayeeAttributes } from "../screening.ts";

export type PayeeScreener = Pick<Policy, "toIdentifierKey" | "findListedAccounts" | "screen">;

/** Matches the identifier keys that cannot be a name: a number, or one with the length and digits of an IBAN. */
const ACCOUNT_KEY = /^(?:\d*$|[A-Z]{2}\d\d[A-Z]{0,5}\d{6}[A-Z\d]{0,24}$)/;
const MAX_ATTRIBUTE_VALUES = 20;
const MAX_ATTRIBUTE_LENGTH = 100;

/**
 * Screens a payee against the policy's lists. `payee` is the payment's payee argument, and `payeeFact` is
 * `facts.payee`. Returns the identifier keys to look up in the block lists, and the listed names that match.
 */
export function screenPayee(payee: Json | undefined, payeeFact: JsonObject, policy: PayeeScreener): Screening {
  const [factName, payeeArgument] = [toText(payeeFact.name), toText(payee)];
  const identifiers = collectIdentifiers(payeeArgument, payeeFact, policy);
  const attributes = readAttributes(payeeFact);
  if (!isScreenable(factName)) return { identifiers, matches: policy.screen(payeeArgument, attributes) };
  const matches = policy.screen(factName, attributes);
  if (payeeArgument === factName || ACCOUNT_KEY.test(identifiers[0]!)) return { identifiers, matches };
  // A tool that pays by name may pay the name in its argument. The attributes describe the party in the fact, which may
  // be another one, so they do not apply.
  const argumentMatches = policy.screen(payeeArgument);
  if (argumentMatches.length === 0) return { identifiers, matches };
  const isSameName = identifiers[0] === policy.toIdentifierKey(factName);
  const addedMatches = isSameName ? argumentMatches.filter(({ exact }) => exact) : argumentMatches;
  return { identifiers, matches: selectBestMatches([...matches, ...addedMatches]) };
}

/** Returns the key of `account`, the keys of the other identifiers, and those of their listed spellings. */
function collectIdentifiers(account: string, { identifiers, bic }: JsonObject, policy: PayeeScreener): string[] {
  const accountKey = policy.toIdentifierKey(account);
  const listedKeys = policy.findListedAccounts(account);
  if (identifiers == null && bic == null && listedKeys.length === 0) return [accountKey];
  // The first eight characters of a BIC identify the bank. The rest identify only a branch.
  const values = [...collectLeafValues(identifiers), toText(bic), toText(bic).trim().slice(0, 8)];
  const otherKeys = values.flatMap((value) => [policy.toIdentifierKey(value), ...policy.findListedAccounts(value)]);
  return [...new Set([accountKey, ...listedKeys, ...otherKeys.filter(Boolean)])];
}

function readAttributes({ kind, birth_date, country }: JsonObject): PayeeAttributes | undefined {
  if (kind == null && birth_date == null && country == null) return undefined;
  const readValues = (fact: Json | undefined): string[] => {
    const values = collectLeafValues(fact);
    const isTooLarge =
      values.length > MAX_ATTRIBUTE_VALUES || values.some(({ length }) => length > MAX_ATTRIBUTE_LENGTH);
    return isTooLarge ? [] : values;
  };
  return { kind: readValues(kind), birth_date: readValues(birth_date), country: readValues(country) };
}

function toText(value: Json | undefined): string {
  return typeof value === "string" ? value : typeof value === "number" ? String(value) : "";
}

export function collectLeafValues(value: Json | undefined): string[] {
  if (typeof value !== "object" || value === null) return [toText(value)];
  return Object.values(value).flatMap(collectLeafValues);
}
