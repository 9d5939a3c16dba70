import { toIdentifierKey } from "../gate/payments/account.ts";
import type { ListEntry } from "./list.ts";

/** Removals up to the larger of this fraction and this count need no confirmation, unless they exceed half the list. */
const MAX_UNCONFIRMED_FRACTION = 0.1;
const MAX_UNCONFIRMED_COUNT = 5;

export interface ListChanges {
  /** `added` and `removed` have one row for each name or account. */
  added: ListEntry[];
  removed: ListEntry[];
  /** Set when the new list is so much smaller that a failed download or export is likely. Gives the reason. */
  shrunken: string | undefined;
}

function selectColumn(entries: readonly ListEntry[], column: "name" | "account"): ListEntry[] {
  const otherColumn = column === "name" ? "account" : "name";
  return entries.filter((entry) => entry[column] !== "").map((entry) => ({ ...entry, [otherColumn]: "" }));
}

function getValueKey({ name, account }: ListEntry): string {
  return name === "" ? toIdentifierKey(account) : name;
}

function subtractEntries(entries: ListEntry[], others: ListEntry[], getKey: (entry: ListEntry) => string): ListEntry[] {
  const otherKeys = new Set(others.map(getKey));
  return entries.filter((entry) => !otherKeys.has(getKey(entry)));
}

export function compareLists(before: readonly ListEntry[], after: readonly ListEntry[]): ListChanges {
  const changes: ListChanges = { added: [], removed: [], shrunken: undefined };
  const getIdAndValueKey = (entry: ListEntry): string => `${entry.id}\n${getValueKey(entry)}`;
  // Count names and accounts separately, so that the loss of every account is detected among thousands of names.
  for (const column of ["name", "account"] as const) {
    const [oldEntries, newEntries] = [selectColumn(before, column), selectColumn(after, column)];
    changes.added = changes.added.concat(subtractEntries(newEntries, oldEntries, getIdAndValueKey));
    changes.removed = changes.removed.concat(subtractEntries(oldEntries, newEntries, getIdAndValueKey));
    // A row whose only change is its id still blocks the same payments.
    const removedCount = subtractEntries(oldEntries, newEntries, getValueKey).length;
    if (
      removedCount > oldEntries.length / 2 ||
      removedCount > Math.max(MAX_UNCONFIRMED_COUNT, MAX_UNCONFIRMED_FRACTION * oldEntries.length)
    ) {
      changes.shrunken ??= `it would remove ${removedCount} of the list's ${oldEntries.length} ${column}s`;
    }
  }
  if (after.length === 0) changes.shrunken ??= "it has no entries";
  return changes;
}
