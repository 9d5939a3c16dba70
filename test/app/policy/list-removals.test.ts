import { expect, test } from "@jest/globals";
import { checkListRemovals } from "../../../src/app/policy/list-removals.ts";
import { createBundleFile } from "../../../src/policy/bundle/index.ts";
import { serializeListFile } from "../../../src/policy/bundle/list-files.ts";
import type { ListEntry } from "../../../src/screening/index.ts";

const createEntries = (count: number, overrides: Partial<ListEntry> = {}) =>
  Array.from({ length: count }, (_, index) => ({
    ...{ id: `${index}`, name: `Firm ${index}`, account: `ACCT-${index}`, kind: "" },
    ...overrides,
  })) as ListEntry[];

async function createBundle(entries: ListEntry[] | undefined) {
  if (!entries) return { version: "", files: {} };
  const [path, text] = serializeListFile("internal", entries);
  return { version: "", files: { [path]: await createBundleFile(text) } };
}

const checkChange = async (before?: ListEntry[], after?: ListEntry[]) =>
  checkListRemovals(await createBundle(before), await createBundle(after), "--confirm-removals");

test.each([
  ["a dropped list of one row", createEntries(1), undefined, "1 of the list's 1 names"],
  ["an emptied list", createEntries(2), [], "2 of the list's 2 names"],
  ["one row of three", createEntries(3), createEntries(2), "1 of the list's 3 names"],
  ["a lost account column", createEntries(50), createEntries(50, { account: "" }), "50 of the list's 50 accounts"],
])("S3: %s needs confirmation", async (_, before, after, expectedMessage) => {
  await expect(checkChange(before, after)).rejects.toThrow(expectedMessage);
});

test.each([
  ["a new list", undefined, createEntries(3)],
  ["new ids", createEntries(3), createEntries(3, { id: "x" })],
  ["a routine update", createEntries(100), createEntries(95)],
])("%s needs no confirmation", async (_, before, after) => {
  await expect(checkChange(before, after)).resolves.toBeUndefined();
});
