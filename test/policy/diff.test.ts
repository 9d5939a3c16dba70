import { expect, test } from "@jest/globals";
import type { ListEntry } from "../../src/screening/index.ts";
import { computeValidationHash, diffBundles, diffSettings } from "../../src/policy/diff.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";
import {
  buildBundleFromYaml,
  editShippedYaml,
  FULL_YAML,
  SHIPPED_YAML,
  THRESHOLD,
  replaceThreshold,
} from "./support.ts";

const diffWithShipped = (yaml: string) => diffSettings(parseSettings(SHIPPED_YAML), parseSettings(yaml));
const createEntry = (name: string, account = ""): ListEntry => ({ id: name, name, account, kind: "" });

test("describes each changed setting", () => {
  expect(diffWithShipped(replaceThreshold("250 USD"))).toEqual([
    "transfers.create: approval above USD 1,000.00 → USD 250.00",
  ]);
  expect(
    diffWithShipped(editShippedYaml(["support: [invoices.read, ", "support: ["], ["count: 20", "count: 5"])),
  ).toEqual([
    "transfers.create: budget per agent over 1h is 20 calls → 5 calls",
    "agent class support: removed: has the scope invoices.read",
  ]);
});

test("describes the effect of removing every threshold", () => {
  expect(diffWithShipped(editShippedYaml([THRESHOLD, ""]))).toContainEqual(
    expect.stringContaining("→ no payment for its size"),
  );
});

test("equivalent notations of the same settings have the same version", async () => {
  const equivalentYaml = editShippedYaml(
    [THRESHOLD, "approval_above: [150,000 JPY, usd 1000]"],
    ["window: 1h", "window: 60 minutes"],
  );
  const diff = await diffBundles(await buildBundleFromYaml(SHIPPED_YAML), await buildBundleFromYaml(equivalentYaml));
  expect(diff).toEqual({ from: diff.to, to: diff.to, changes: [], lists: [] });
});

test("a change to any setting appears in the diff", () => {
  const settings = parseSettings(FULL_YAML);
  const undetectedPaths: string[] = [];
  const mutateSettings = (node: any, path: string) => {
    for (const [key, value] of Object.entries<any>(node)) {
      // Limits and durations are displayed by their `text` field, and scopes by their name.
      if (["minor", "ms", "currency", "all_tools"].includes(key) || /^\/(agents|principals)\/./.test(path)) continue;
      if (typeof value === "object") mutateSettings(value, `${path}/${key}`);
      else {
        const others = { tier: "draft", action: value === "deny" ? "off" : "deny", unknown_payee: "deny" };
        node[key] =
          others[key as "tier"] ??
          (typeof value === "boolean" ? !value : typeof value === "number" ? value - 1 : `${value}x`);
        if (node[key] !== value && diffSettings(parseSettings(FULL_YAML), settings).length === 0)
          undetectedPaths.push(`${path}/${key}`);
        node[key] = value;
      }
    }
  };
  mutateSettings(settings, "");
  // `require_reference` has no effect on a tool without a payment, and validation rejects it there.
  expect(undetectedPaths).toEqual(["/tools/files.send/require_reference", "/tools/invoices.read/require_reference"]);
});

test("returns the added and removed rows of each list", async () => {
  const before = await buildBundleFromYaml(SHIPPED_YAML, {
    a: [createEntry("Kept"), createEntry("Gone", "1")],
    old: [createEntry("X")],
  });
  const after = await buildBundleFromYaml(SHIPPED_YAML, {
    a: [createEntry("New"), createEntry("Newer"), createEntry("Kept")],
    b: [createEntry("Y")],
  });
  const diff = await diffBundles(before, after, 1);
  expect(diff.changes).toEqual([
    "list a: 2 rows added, 1 row removed",
    "list old: removed, with its 1 row",
    "list b: new, with 1 row",
  ]);
  expect(diff.lists[0]).toMatchObject({
    added: [createEntry("New")],
    added_count: 2,
    removed: [createEntry("Gone", "1")],
  });
});

test("the validation hash changes only with a list, a schema or a payment field", async () => {
  const others = [
    buildBundleFromYaml(replaceThreshold("USD 1")),
    buildBundleFromYaml(SHIPPED_YAML, { a: [createEntry("X")] }),
    buildBundleFromYaml(editShippedYaml(["memo: { type: string }", "memo: { maxLength: 5 }"])),
    buildBundleFromYaml(editShippedYaml(["payee: /to", "payee: /memo"])),
  ];
  const shipped = computeValidationHash(await buildBundleFromYaml(SHIPPED_YAML));
  expect((await Promise.all(others)).map((other) => computeValidationHash(other) === shipped)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});
