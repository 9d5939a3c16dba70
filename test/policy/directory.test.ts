import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { readPolicyDirectory } from "../../src/policy/directory.ts";
import { writeStarter } from "../../src/policy/starter.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { createTestPolicyDirectory, SHIPPED_YAML, replaceThreshold, writeFiles } from "./support.ts";

const LIST = "id,name,account,kind\n1,Evil Corp,00123,organisation\n";

test("reads settings, lists and Rego, and skips hidden files and a README", async () => {
  const extras = { "README.md": "", ".git/config": "", "lists/.DS_Store": "", "policy.schema.json": "{}" };
  const dir = createTestPolicyDirectory({
    ...extras,
    "lists/Internal.CSV": LIST,
    "rules/a.rego": "package custom.a\r\n",
    "cases/a.yml": "",
  });
  expect(await readPolicyDirectory(dir)).toMatchObject({
    lists: { Internal: [{ id: "1", account: "00123" }] },
    rego: { "rules/a.rego": "package custom.a\n" },
  });
});

test("reports every unrecognized file together with the errors in other files", async () => {
  const unrecognizedPaths = ["blocked.csv", "extra.yaml", "lists/new.xlsx", "lists/old/a.csv", "notes.txt"];
  const dir = createTestPolicyDirectory({
    ...Object.fromEntries(unrecognizedPaths.map((path) => [path, LIST])),
    "policy.yaml": replaceThreshold("250"),
    "lists/bad.csv": "name,account\nA,1.23457E+17\n",
  });
  const { problems } = await readPolicyDirectory(dir).catch((error) => error);
  expect(problems.map(({ file }: { file: string }) => file)).toEqual(
    ["policy.yaml", "lists/bad.csv", ...unrecognizedPaths].map((path) => join(dir, path)),
  );
  expect(problems[1].message).toMatch(/2.*lost digits/);
});

test.each([
  ["a byte order mark and CRLF", Buffer.from(`\uFEFF${SHIPPED_YAML.replaceAll("\n", "\r\n")}`)],
  ["UTF-16", Buffer.from(`\uFEFF${SHIPPED_YAML}`, "utf16le")],
])("settings saved with %s are the same", async (_, bytes) => {
  expect(await readPolicyDirectory(createTestPolicyDirectory({ "policy.yaml": bytes }))).toEqual(
    await readPolicyDirectory(createTestPolicyDirectory()),
  );
});

test("settings in a legacy encoding are rejected by line", async () => {
  const dir = createTestPolicyDirectory({
    "policy.yaml": Buffer.from("agents:\nprincipals: { müller: [] }", "latin1"),
  });
  await expect(readPolicyDirectory(dir)).rejects.toThrow(/policy.yaml:2: .*UTF-8/);
});

test("a clearance must name a list that exists", async () => {
  const yaml = `${SHIPPED_YAML}clearances: { payee: A1, list: ofca, entry: 1, reason: Checked }`;
  const dir = createTestPolicyDirectory({ "policy.yaml": yaml, "lists/ofac.csv": LIST });
  await expect(readPolicyDirectory(dir)).rejects.toThrow('There is no lists/ofca.csv. Did you mean "ofac"?');
});

test("reports a missing directory, a misnamed settings file and a symbolic link cycle", async () => {
  await expect(readPolicyDirectory(join(createScratchDirectory(), "none"))).rejects.toThrow("warden init");
  await expect(readPolicyDirectory(writeFiles(createScratchDirectory(), { "policy.yml": "" }))).rejects.toThrow(
    "Rename policy.yml",
  );
  const dir = createTestPolicyDirectory();
  symlinkSync(dir, join(dir, "loop"));
  await expect(readPolicyDirectory(dir)).rejects.toThrow("more than 8 deep");
});

test("writeStarter does not overwrite existing files", async () => {
  const dir = createTestPolicyDirectory({ "policy.yaml": "mine" });
  await expect(writeStarter(dir)).rejects.toThrow("already contains policy.yaml");
  expect(readFileSync(join(dir, "policy.yaml"), "utf8")).toBe("mine");
});
