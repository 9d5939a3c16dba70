import { expect, test } from "@jest/globals";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { listPresetNames, readPreset } from "../../../src/policy/presets/index.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { writeStarter } from "../../../src/policy/starter.ts";
import { listLookupTools, parseConfig } from "../../../src/proxy/config.ts";
import { runCli } from "../../support/cli.ts";
import { ROOT } from "../../support/root.ts";
import { createScratchDirectory } from "../../support/scratch.ts";

const NAMES = await listPresetNames();

test.each(NAMES)("the %s preset passes policy test", async (name) => {
  const directory = createScratchDirectory();
  await writeStarter(directory, await readPreset(name));
  expect(await runCli(["policy", "test", directory])).toMatchObject({ status: 0 });
});

test.each(NAMES)("the %s preset configures each payment tool, and looks up facts only with reads", async (name) => {
  const files = await readPreset(name);
  const { tools } = parseSettings(files["policy.yaml"]);
  const config = parseConfig(files["proxy.yaml"], "proxy.yaml");
  // The key of a variant is the tool's name, a space and its condition.
  const listToolNames = (predicate) =>
    Object.entries(tools).flatMap(([key, tool]) => (predicate(tool) ? [key.split(" ")[0]] : []));
  const lookupTools = Object.values(config.tools).flatMap((tool) =>
    [tool, ...(tool.variants ?? [])].flatMap(listLookupTools),
  );
  expect(Object.keys(config.tools)).toEqual(expect.arrayContaining(listToolNames(({ payment }) => payment)));
  expect(Object.keys(tools)).toEqual(expect.arrayContaining(Object.keys(config.tools)));
  expect(listToolNames(({ tier }) => tier === "read")).toEqual(expect.arrayContaining(lookupTools));
});

test("the help and the manual name every preset", () => {
  for (const path of ["src/cli/commands/init.ts", "docs/presets.md"]) {
    const text = readFileSync(join(ROOT, path), "utf8");
    expect(NAMES.filter((name) => !text.includes(name))).toEqual([]);
  }
});

test("an unknown preset is refused with a suggestion", async () => {
  await expect(readPreset("strip")).rejects.toThrow(/no preset "strip".*stripe.*The presets are: adyen, /);
  await expect(readPreset("../rego")).rejects.toThrow("no preset");
});
