import { toIdentifierKey } from "../../gate/payments/account.ts";
import type { Bundle } from "../../policy/bundle/index.ts";
import { readBundleLists } from "../../policy/bundle/list-files.ts";
import type { ListEntry } from "../../screening/index.ts";
import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { TimeSlicer } from "../../shared/time-slicer.ts";
import type { Dependencies } from "../dependencies.ts";

/** A publisher's routine update removes less than this fraction of a list. There is no minimum count. */
const MAX_UNCONFIRMED_FRACTION = 0.1;

type ListValues = Record<"names" | "accounts", Set<string>>;

/** Ids are ignored, because a row whose only change is its id still blocks the same payments. */
async function collectValues(entries: Iterable<ListEntry>): Promise<ListValues> {
  const values: ListValues = { names: new Set(), accounts: new Set() };
  const timeSlicer = new TimeSlicer();
  for (const { name, account } of entries) {
    if (name !== "") values.names.add(name);
    if (account !== "") values.accounts.add(toIdentifierKey(account));
    if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
  }
  return values;
}

/** Names and accounts are counted separately, so that the loss of every account is detected among many names. */
function describeRemovals(before: ListValues, after: ListValues, maxFraction: number): string | undefined {
  for (const column of ["names", "accounts"] as const) {
    const removedCount = before[column].difference(after[column]).size;
    if (removedCount > maxFraction * before[column].size)
      return `it would remove ${removedCount} of the list's ${before[column].size} ${column}`;
  }
  return undefined;
}

/** Throws `list_shrunken` if `draft` lacks a list of `live`, or more than `maxFraction` of its names or accounts. */
export async function checkListRemovals(
  live: Bundle,
  draft: Bundle,
  confirmation: string,
  maxFraction: number = MAX_UNCONFIRMED_FRACTION,
): Promise<void> {
  const draftLists = new Map(readBundleLists(draft));
  for (const [name, entries] of readBundleLists(live)) {
    const path = `lists/${name}.jsonl`;
    if (live.files[path]?.sha256 === draft.files[path]?.sha256) continue;
    const removals = describeRemovals(
      await collectValues(entries),
      await collectValues(draftLists.get(name) ?? []),
      maxFraction,
    );
    if (removals === undefined) continue;
    const advice = `See the rows with "warden policy diff". If the removal is intended, add ${confirmation}.`;
    const message = `Nothing was published, because of the list ${escapeInvisible(name)}: ${removals}. ${advice}`;
    throw new WardenError("list_shrunken", message, "unprocessable");
  }
}

/** Checks an uploaded `draft` against the active version, which must be `expected`. */
export async function checkUploadedListRemovals(
  { journal, bundles }: Dependencies<"journal" | "bundles">,
  draft: Bundle,
  expected: string,
): Promise<void> {
  const { version } = await journal.readActivePolicy();
  if (version === expected) return checkListRemovals(await bundles.fetch(version), draft, '"confirm_removals": true');
  const message = `The active policy has changed to ${version}. Review the difference, then publish again.`;
  throw new WardenError("policy_changed", message, "conflict");
}
