import type { PayeeScreener } from "../../gate/decision/screen-payee.ts";
import { toIdentifierKey } from "../../gate/payments/account.ts";
import type { JsonObject } from "../../shared/json.ts";
import type { NameMatch } from "../../gate/screening.ts";
import type { Settings } from "../../gate/settings.ts";
import { buildAccountFinder } from "../../screening/account-index.ts";
import type { ListEntry } from "../../screening/list.ts";
import { buildScreener } from "../../screening/screener.ts";
import { evaluatePayee, toPayeeFact, type AttributeQuery, type ListEvaluation } from "./evaluate-lists.ts";

export interface ListMatch extends NameMatch {
  /** The listed identifier, if the match is by identifier rather than by name. */
  account?: string;
}

/** Returns one match for each list entry that would deny a payment to this payee or send it to review. */
export type ListCheck = (name: string, account?: string, attributes?: AttributeQuery) => ListMatch[];

/** Like `ListCheck`, for the payee argument and the `payee` fact of a payment. */
export type PayeeCheck = (payee: string, payeeFact: JsonObject) => ListMatch[];

/** Maps each identifier key to the entries that list it. A match carries its entry's first name. */
function indexAccounts(lists: Record<string, ListEntry[]>): Map<string, ListMatch[]> {
  const matchesByKey = new Map<string, ListMatch[]>();
  for (const [list, entries] of Object.entries(lists)) {
    const accountEntries = entries.filter(({ account }) => toIdentifierKey(account) !== "");
    const namesById = new Map(accountEntries.map(({ id }) => [id, ""]));
    for (const { id, name } of entries) if (namesById.get(id) === "") namesById.set(id, name);
    for (const { id, account } of accountEntries) {
      const match = { list, id, name: namesById.get(id)!, score: 1, exact: true, account };
      matchesByKey.getOrInsertComputed(toIdentifierKey(account), () => []).push(match);
    }
  }
  return matchesByKey;
}

/** Indexes `lists` for screening without a service or a compiled policy. */
export async function createPayeeCheck(
  lists: Record<string, ListEntry[]>,
  clearances: Settings["clearances"],
): Promise<PayeeCheck> {
  const nameScreener = await buildScreener(lists);
  const screener: PayeeScreener = {
    toIdentifierKey,
    findListedAccounts: await buildAccountFinder(lists),
    screen: (name, attributes) => nameScreener.screen(name, attributes),
  };
  const accounts = indexAccounts(lists);
  return (payee, payeeFact) => {
    const evaluation = evaluatePayee(payee, payeeFact, { screener, accounts, clearances });
    return selectStoppingMatches(evaluation, (key) => accounts.get(key) ?? []);
  };
}

/** Returns one match for each entry that is not cleared. An identifier takes precedence over a name. */
export function selectStoppingMatches(
  { matches, listedKeys }: ListEvaluation,
  getAccountMatches: (key: string) => ListMatch[],
): ListMatch[] {
  const nameMatches = matches.flatMap(({ cleared, ...match }) => (cleared ? [] : [match]));
  const matchesByEntry = new Map<string, ListMatch>();
  for (const match of [...listedKeys.flatMap(getAccountMatches), ...nameMatches])
    matchesByEntry.getOrInsert(`${match.list}\n${match.id}`, match);
  return [...matchesByEntry.values()];
}

/** Like `createPayeeCheck`, for a name and an account. */
export async function createListCheck(
  lists: Record<string, ListEntry[]>,
  clearances: Settings["clearances"],
): Promise<ListCheck> {
  const checkPayee = await createPayeeCheck(lists, clearances);
  return (name, account = "", attributes = {}) => checkPayee(account, toPayeeFact({ ...attributes, name, account }));
}
