import type { Hold } from "../state/entries.ts";
import { Overlay, type Context, type State } from "../state/state.ts";

/** Returns the id under which the payment state stores one item of a batch. */
export function buildItemId(decision: string, index: number): string {
  return `${decision}#${index}`;
}

/** Returns the decision of an item's id. An id with no decision, as within the batch being decided, is unchanged. */
export function removeItemIndex(id: string): string {
  return id.replace(/(?<=.)#\d+$/, "");
}

/** Returns one hold for each item of a batch, or else `hold` itself. `at` is the time of its budget entries. */
export function splitHold(hold: Hold): Hold[] {
  const { items, ...common } = hold;
  if (!items) return [hold.counted_at === undefined ? hold : { ...hold, at: hold.counted_at }];
  return items.map(({ payment, state, ledger_ref, counted_at }, index) => ({
    ...common,
    id: buildItemId(hold.id, index),
    at: counted_at ?? hold.at,
    payment,
    state,
    ledger_ref,
    counted_at,
  }));
}

/**
 * Runs `processItem` on each item in order. A store that must fetch an entry aborts the command and runs it again, which
 * would cost one query and one run for each item. So on a miss, the remaining items are run against a scratch state to
 * find every entry that they read. `processItem` must have no effects outside `context.state`.
 */
export function mapItemsWithPrefetch<Item, Result>(
  context: Context,
  items: readonly Item[],
  processItem: (item: Item, index: number, context: Context) => Result,
): Result[] {
  const base = context.state;
  const results: Result[] = [];
  const listMissingKeys = (): string[] => {
    const missingKeys = new Set<string>();
    const getOrRecordMiss: State["get"] = (key) => {
      try {
        return missingKeys.has(key) ? undefined : base.get(key);
      } catch {
        return void missingKeys.add(key);
      }
    };
    const scratch = { ...context, state: new Overlay({ get: getOrRecordMiss, listHolds: () => [] }) };
    for (const [offset, item] of items.slice(results.length).entries()) {
      try {
        processItem(item, results.length + offset, scratch);
      } catch {
        // The scratch state treats a missing entry as absent, which can be inconsistent. The real run reports errors.
      }
    }
    return [...missingKeys];
  };
  const state: State = {
    get: (key, listPrefetchKeys) => base.get(key, () => [...(listPrefetchKeys?.() ?? []), ...listMissingKeys()]),
    set: (key, entry) => base.set(key, entry),
    listHolds: (sinceMs) => base.listHolds(sinceMs),
  };
  const itemContext = { ...context, state };
  for (const [index, item] of items.entries()) results.push(processItem(item, index, itemContext));
  return results;
}
