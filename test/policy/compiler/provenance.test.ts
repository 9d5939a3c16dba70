import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "@jest/globals";
import { checkUnverifiedRules } from "../../../src/app/policy/unverified-rules.ts";
import { buildBundle, unpackBundle } from "../../../src/policy/bundle/index.ts";
import { createBundleFile } from "../../../src/policy/bundle/version.ts";
import { verifyCompiledRules } from "../../../src/policy/compiler/provenance.ts";
import { createSourceStamp } from "../../../src/policy/compiler/source-stamp.ts";
import { getSamplePath } from "../../formats/support.ts";
import { createPolicySource } from "../bundle/support.ts";

const RULE = 'package custom.a\n\ndeny contains "No." if input.payment.minor > 5\n';
let plain, custom;
beforeAll(async () => {
  plain = await buildBundle(createPolicySource());
  custom = await buildBundle(createPolicySource({ rego: { "a.rego": RULE } }));
}, 60_000);

async function replaceFile(bundle, path: string, content: Buffer | string) {
  return { ...bundle, files: { ...bundle.files, [path]: await createBundleFile(content) } };
}

test("bundles that this release or release 0.1.0 built are accepted", async () => {
  const released = await unpackBundle(readFileSync(getSamplePath("custom-rego", "bundle.tar.gz")));
  for (const bundle of [plain, custom, released]) await expect(verifyCompiledRules(bundle)).resolves.toBe(true);
}, 120_000);

test("files from different builds are refused", async () => {
  for (const bundle of [
    await replaceFile(plain, "policy.wasm", custom.files["policy.wasm"].bytes),
    await replaceFile(custom, "policy.wasm", plain.files["policy.wasm"].bytes),
    await replaceFile(custom, "own/a.rego", RULE.replace("> 5", "> 1")),
    await replaceFile(plain, "outline.json", '{"reads":[],"codes":[]}'),
    await replaceFile(custom, "outline.json", '{"reads":[],"codes":[]}'),
  ])
    await expect(verifyCompiledRules(bundle)).rejects.toThrow("was not compiled from the Rego");
});

test("a WASM with the stamp of other Rego is refused by compiling that Rego", async () => {
  const stampLength = createSourceStamp({}, "").length;
  const [plainWasm, customWasm] = [plain, custom].map(({ files }) => files["policy.wasm"].bytes);
  const wasm = Buffer.concat([plainWasm.subarray(0, -stampLength), customWasm.subarray(-stampLength)]);
  await expect(verifyCompiledRules(await replaceFile(custom, "policy.wasm", wasm))).rejects.toThrow("policy.wasm");
}, 60_000);

test("with a second admin, rules that the service cannot compile must be signed or already active", async () => {
  const checkDraft = (active, second_admin: boolean, isSigned = false) =>
    checkUnverifiedRules(
      {
        journal: { readActivePolicy: async () => ({ version: "1", settings: { publishing: { second_admin } } }) },
        bundles: { fetch: async () => active },
        verifyBundleSignature: async () => isSigned,
      } as never,
      custom,
    );
  await expect(checkDraft(plain, true)).rejects.toThrow("Install opa");
  const otherWasm = await replaceFile(custom, "policy.wasm", plain.files["policy.wasm"].bytes);
  await expect(checkDraft(otherWasm, true)).rejects.toThrow("Install opa");
  for (const check of [checkDraft(plain, false), checkDraft(plain, true, true), checkDraft(custom, true)])
    await expect(check).resolves.toBeUndefined();
});
