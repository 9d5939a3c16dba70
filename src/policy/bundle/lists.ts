import { LRUCache } from "lru-cache";
import {
  buildAccountFinder,
  buildScreener,
  toIdentifierKey,
  type AccountFinder,
  type ListEntry,
  type Screener,
} from "../../screening/index.ts";
import { warmUpScreener } from "../../screening/warm-up.ts";
import { TimeSlicer } from "../../shared/time-slicer.ts";
import { computeFingerprint } from "./version.ts";
import { isListPath, readBundleLists } from "./list-files.ts";
import type { Bundle } from "./format.ts";

/** Rego's `data.blocked`. Maps an identifier key to the first list entry with that key, formatted as "list:id". */
export type BlockedIndex = Map<string, string>;

export async function buildBlockedIndex(lists: Record<string, ListEntry[]>): Promise<BlockedIndex> {
  const blocked: BlockedIndex = new Map();
  const timeSlicer = new TimeSlicer();
  for (const name of Object.keys(lists).sort()) {
    for (const { id, account } of lists[name] ?? []) {
      const key = toIdentifierKey(account);
      if (key !== "" && !blocked.has(key)) blocked.set(key, `${name}:${id}`);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
  }
  return blocked;
}

export interface LoadedLists {
  blocked: BlockedIndex;
  findListedAccounts: AccountFinder;
  screener: Screener;
}

async function readLists(bundle: Bundle): Promise<LoadedLists> {
  const lists: Record<string, ListEntry[]> = {};
  const timeSlicer = new TimeSlicer();
  for (const [name, entries] of readBundleLists(bundle)) {
    const list: ListEntry[] = (lists[name] = []);
    for (const entry of entries) {
      list.push(entry);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
  }
  const loaded = {
    blocked: await buildBlockedIndex(lists),
    findListedAccounts: await buildAccountFinder(lists),
    screener: await buildScreener(lists),
  };
  for (const entries of Object.values(lists)) await warmUpScreener(loaded.screener, entries);
  return loaded;
}

/** Has room for the lists of the active policy and of one draft. */
const listCache = new LRUCache<string, Promise<LoadedLists>>({ max: 2 });

export function loadLists(bundle: Bundle): Promise<LoadedLists> {
  const key = computeFingerprint(bundle.files, isListPath);
  const lists = listCache.get(key) ?? readLists(bundle);
  listCache.set(key, lists);
  return lists;
}
