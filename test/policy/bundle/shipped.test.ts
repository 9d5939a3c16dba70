import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import * as bundles from "../../../src/policy/bundle/index.ts";
import { OPA_VERSION } from "../../../src/policy/compiler/opa.ts";
import { readPolicyDirectory } from "../../../src/policy/directory.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { SPAWN_OPTIONS } from "./support.ts";

const getFileHashes = ({ files }) =>
  Object.fromEntries(Object.entries(files).map(([path, { sha256 }]) => [path, sha256]));

test("bundles/ is what rego/ compiles to (if not, run `make bundle`)", async () => {
  expect(execFileSync("opa", ["version"], SPAWN_OPTIONS)).toContain(`Version: ${OPA_VERSION}\n`);
  const compiled = await bundles.compileBundle(await readPolicyDirectory("rego"));
  expect(getFileHashes(await bundles.loadShippedBundle())).toEqual(getFileHashes(compiled));
});

test("the Rego tests pass and cover every line", async () => {
  const report = await bundles.testRego(await readPolicyDirectory("rego"));
  expect(report.tests.length).toBeGreaterThan(50);
  expect(report.tests.filter(({ outcome }) => outcome !== "pass")).toEqual([]);
  expect(report.coverage.filter(({ missed }) => missed.length > 0)).toEqual([]);
});

test("Regal reports no violations", () => {
  const run = spawnSync("regal", ["lint", "--fail-level", "warning", "--format", "compact", "rego"], SPAWN_OPTIONS);
  expect(run).toMatchObject({ status: 0 });
});

test("a copy of rego/ is the same policy, and its controls cannot be edited", async () => {
  const dir = createScratchDirectory();
  cpSync("rego", dir, { recursive: true });
  const copy = await readPolicyDirectory(dir);
  expect(bundles.selectCustomRego(copy.rego)).toEqual({});
  expect((await bundles.buildBundle(copy)).version).toBe((await bundles.loadShippedBundle()).version);

  const control = join(dir, "warden/payments/threshold.rego");
  writeFileSync(control, readFileSync(control, "utf8").replace(">", "<"));
  await expect(bundles.buildBundle(await readPolicyDirectory(dir))).rejects.toThrow(
    /^warden\/payments\/threshold.rego: This differs from the shipped control/,
  );
});
