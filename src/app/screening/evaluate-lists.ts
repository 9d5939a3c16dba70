import { screenPayee, type PayeeScreener } from "../../gate/decision/screen-payee.ts";
import { ATTRIBUTE_NAMES, hasClearance, type AttributeName, type NameMatch } from "../../gate/screening.ts";
import type { Settings } from "../../gate/settings.ts";
import type { JsonObject } from "../../shared/json.ts";

export type AttributeQuery = { [Name in AttributeName]?: string | undefined };

/** Either `name` or `account` may be empty. */
export interface PayeeQuery extends AttributeQuery {
  name: string;
  account: string;
}

export interface ListIndexes {
  screener: PayeeScreener;
  /** Has the identifier key of every listed account. */
  accounts: ReadonlyMap<string, unknown>;
  clearances: Settings["clearances"];
}

export interface ListEvaluation {
  outcome: "allow" | "deny" | "review";
  matches: (NameMatch & { cleared: boolean })[];
  /** The payee's identifier keys that are listed. */
  listedKeys: string[];
}

/** Returns the `payee` fact of a payment to the payee that `query` describes. */
export function toPayeeFact(query: PayeeQuery): JsonObject {
  const { name, account } = query;
  // Text that is given without an account may be either a name or an identifier, so it is screened as both.
  const payeeFact: JsonObject = account === "" ? { name, identifiers: [name] } : { name };
  for (const attribute of ATTRIBUTE_NAMES) if (query[attribute]) payeeFact[attribute] = query[attribute];
  return payeeFact;
}

/**
 * Computes the outcome that the lists alone give a payment to this payee. It screens with the gate's `screenPayee`, and
 * applies the rules of lists.rego to the result. test/app/consistency.test.ts checks that the two agree.
 */
export function evaluatePayee(
  payee: string,
  payeeFact: JsonObject,
  { screener, accounts, clearances }: ListIndexes,
): ListEvaluation {
  const screening = screenPayee(payee, payeeFact, screener);
  const [accountKey = ""] = screening.identifiers;
  const listedKeys = screening.identifiers.filter((key) => accounts.has(key));
  const matches = screening.matches.map((match) => ({
    ...match,
    cleared: hasClearance(clearances, { payee: accountKey, list: match.list, entry: match.id }),
  }));
  const unclearedMatches = matches.filter(({ cleared }) => !cleared);
  const isDenied = listedKeys.length > 0 || unclearedMatches.some(({ exact }) => exact);
  return { outcome: isDenied ? "deny" : unclearedMatches.length > 0 ? "review" : "allow", matches, listedKeys };
}
