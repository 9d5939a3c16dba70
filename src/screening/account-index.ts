import { LRUCache } from "lru-cache";
import { isSameAccount, listAccountForms, toIdentifierKey } from "../gate/payments/account.ts";
import { TimeSlicer } from "../shared/time-slicer.ts";
import type { ListEntry } from "./list.ts";
import { hashText, IntVector, StringVector, toBuckets } from "./packed.ts";

/** Returns the identifier keys of the listed accounts that are `account` in any notation, such as its IBAN. */
export type AccountFinder = (account: string) => readonly string[];

const NO_KEYS: readonly string[] = [];
const CACHED_ACCOUNTS = 20_000;
const MAX_CACHED_LENGTH = 512;
const HASH_SEED = 1;

/** Indexes the accounts of `lists` by each of their forms, yielding to the event loop every few milliseconds. */
export async function buildAccountFinder(lists: Record<string, ListEntry[]>): Promise<AccountFinder> {
  const slicer = new TimeSlicer();
  const accounts = new StringVector();
  const [keys, rows] = [new IntVector(), { hash: new IntVector(), account: new IntVector() }];
  let accountCount = 0;
  for (const name of Object.keys(lists).sort()) {
    for (const { account } of lists[name]!) {
      if (slicer.shouldYield()) await slicer.yieldToEventLoop();
      if (account === "") continue;
      for (const form of listAccountForms(account)) {
        const hash = hashText(form, HASH_SEED);
        keys.push(hash);
        rows.hash.push(hash);
        rows.account.push(accountCount);
      }
      accounts.push(account);
      accountCount++;
    }
  }
  if (accountCount === 0) return () => NO_KEYS;
  accounts.finish();
  const { starts, columns, mask } = await toBuckets(keys, rows, keys.length / 2, slicer);

  const findKeys = (account: string): readonly string[] => {
    const candidates = new Set<string>();
    for (const form of listAccountForms(account)) {
      const hash = hashText(form, HASH_SEED);
      for (let offset = starts[hash & mask]!; offset < starts[(hash & mask) + 1]!; offset++)
        if (columns.hash[offset] === hash) candidates.add(accounts.at(columns.account[offset]!));
    }
    const listedAccounts = [...candidates].filter((listed) => isSameAccount(account, listed));
    return listedAccounts.length === 0 ? NO_KEYS : listedAccounts.map(toIdentifierKey);
  };
  const cache = new LRUCache<string, readonly string[]>({ max: CACHED_ACCOUNTS, memoMethod: findKeys });
  return (account) =>
    account.length > MAX_CACHED_LENGTH ? findKeys(account) : (cache.get(account) ?? cache.memo(account));
}
