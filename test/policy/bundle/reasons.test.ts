import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { toSourceErrorReason } from "../../../src/integrations/facts/lookups.ts";

import { GATE_REASONS } from "../../../src/gate/reasons.ts";
import { POLICY_ERROR } from "../../../src/policy/runtime/evaluator.ts";
import { listRuleCodes, loadShippedBundle } from "../../../src/policy/bundle/index.ts";

test("docs/reasons.md has a row for every reason code, and no others", async () => {
  const rows = [...readFileSync("docs/reasons.md", "utf8").matchAll(/^\| `(\w+)` /gm)].map(([, code]) => code);
  const codes = new Set([
    ...Object.keys(GATE_REASONS),
    ...String(toSourceErrorReason).match(/(?<=")[a-z]+(?:_[a-z]+)+(?=")/g),
    ...listRuleCodes(await loadShippedBundle()).map(({ code }) => code),
    POLICY_ERROR,
  ]);
  expect(rows.sort()).toEqual([...codes].sort());
});
