import { execFileSync, spawnSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "@jest/globals";
import { packTar } from "modern-tar";
import { computeBundleVersion } from "../../../src/policy/bundle/version.ts";
import {
  buildBundle,
  loadPolicy,
  packBundle,
  createBundleFile,
  loadShippedBundle,
  signBundle,
  extractPolicySource,
  unpackBundle,
  verifyBundle,
} from "../../../src/policy/bundle/index.ts";
import {
  listRulingCodes,
  GRANTED,
  LISTS,
  createPaymentInput,
  loadTestPolicy,
  saveBundle,
  createPolicySource,
  SPAWN_OPTIONS,
  YAML,
} from "./support.ts";

const buildTestBundle = (changes = {}) => buildBundle(createPolicySource({ lists: LISTS, ...changes }));
const replaceFile = async (bundle, path, content) => ({
  ...bundle,
  files: { ...bundle.files, [path]: await createBundleFile(content) },
});
const createPaymentTo = (identifier) => ({
  ...createPaymentInput(),
  payment: { ...createPaymentInput().payment, identifiers: [identifier] },
});

describe("a bundle", () => {
  test("is reproducible, and its source can be extracted", async () => {
    const packed = await packBundle(await buildTestBundle());
    expect(packed.equals(await packBundle(await buildTestBundle()))).toBe(true);
    expect(extractPolicySource(await unpackBundle(packed))).toEqual(createPolicySource({ lists: LISTS }));
  });

  test("has a version that depends on settings and lists, but not comments", async () => {
    const { version } = await buildTestBundle();
    expect((await buildTestBundle({ yaml: `# A note\n${YAML}` })).version).toBe(version);
    expect((await buildTestBundle({ yaml: YAML.replace("count: 20", "count: 21") })).version).not.toBe(version);
    expect((await buildTestBundle({ lists: { internal: LISTS.internal.slice(0, -1) } })).version).not.toBe(version);
  });

  test("without custom Rego reuses the shipped WASM", async () => {
    expect((await buildTestBundle()).files["policy.wasm"]).toBe((await loadShippedBundle()).files["policy.wasm"]);
  });

  test("can be evaluated by opa without modification", async () => {
    const args = [
      "eval",
      "--bundle",
      await saveBundle(await buildTestBundle()),
      "-I",
      "--format",
      "raw",
      "data.warden.decision",
    ];
    const evaluateWithOpa = (input) =>
      JSON.parse(execFileSync("opa", args, { ...SPAWN_OPTIONS, input: JSON.stringify(input) }));
    expect(evaluateWithOpa(createPaymentInput())).toEqual(GRANTED);
    expect(listRulingCodes(evaluateWithOpa(createPaymentTo("GB33BUKB2020")))).toEqual(["deny payee_blocked"]);
  });
});

describe("unpacking rejects", () => {
  const createArchive = async (...headers) =>
    gzipSync(await packTar(headers.map((header) => ({ header: { size: 0, ...header } }))));

  test("data that is not a bundle", async () => {
    await expect(unpackBundle(Buffer.from("hello"))).rejects.toThrow("not a readable .tar.gz");
    await expect(unpackBundle((await packBundle(await buildTestBundle())).subarray(0, 9000))).rejects.toThrow(
      "not a readable",
    );
    await expect(unpackBundle(await createArchive({ name: "a" }))).rejects.toThrow("has no .manifest");
  });

  test("symbolic links, path traversal, duplicate paths and oversized archives", async () => {
    await expect(unpackBundle(await createArchive({ name: "../a" }))).rejects.toThrow("not a plain file");
    await expect(unpackBundle(await createArchive({ name: "a", type: "symlink", linkname: "b" }))).rejects.toThrow(
      "not a plain",
    );
    await expect(unpackBundle(await createArchive({ name: "a" }, { name: "/a" }))).rejects.toThrow("twice");
    await expect(unpackBundle(gzipSync(Buffer.alloc(2 ** 21)), 2 ** 20)).rejects.toThrow("more than 1 MiB");
    const headers = Array.from({ length: 10_001 }, (_, n) => ({ name: `f${n}` }));
    await expect(unpackBundle(await createArchive(...headers))).rejects.toThrow("more than 10000 files");
  });

  test("a modified file and a newer format version", async () => {
    const repackWithFile = async (path, text) =>
      unpackBundle(await packBundle(await replaceFile(await buildTestBundle(), path, text)));
    await expect(repackWithFile("lists/internal.jsonl", "")).rejects.toThrow("changed after it was built");
    await expect(repackWithFile(".manifest", '{"metadata":{"warden":{"format":2}}}')).rejects.toThrow("has format 2");
  });
});

describe("loading", () => {
  test("uses each bundle's own lists when bundles share the same WASM", async () => {
    const [before, after] = [await loadTestPolicy(), await loadTestPolicy({ lists: LISTS })];
    const call = createPaymentTo(after.toIdentifierKey("GB33-BUKB-2020"));
    expect(before.evaluate(call)).toEqual(GRANTED);
    expect(after.evaluate(call).deny).toMatchObject([{ code: "payee_blocked", ref: "internal:7" }]);
    expect(after.evaluate(createPaymentTo(""))).toEqual(GRANTED);
    expect(after.screen("BARANOV, Viktor")).toMatchObject([{ list: "internal", id: "7", exact: true }]);
  });

  test("keeps every account of a long list", async () => {
    const long = Array.from({ length: 30_000 }, (_, n) => ({ id: `${n}`, name: "", account: `AC${n}`, kind: "" }));
    const policy = await loadTestPolicy({ lists: { long } });
    const missed = long.filter(
      ({ id, account }) => policy.evaluate(createPaymentTo(account)).deny[0]?.ref !== `long:${id}`,
    );
    expect(missed).toEqual([]);
  });

  test.each([
    ["policy.wasm", "not wasm"],
    ["settings/data.json", "null"],
    ["settings/data.json", '{"tools":{"a":{"args":{"type":"thing"}}}}'],
    ["lists/internal.jsonl", "[1]\n"],
    ["outline.json", '{"reads":[]}'],
  ])("rejects a bundle whose %s is %s", async (path, text) => {
    const { files } = await replaceFile(await buildTestBundle(), path, text);
    await expect(loadPolicy({ version: computeBundleVersion(files), files })).rejects.toMatchObject({
      code: "invalid_bundle",
    });
  });
});

describe("a signature", () => {
  const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const ec = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const ed = generateKeyPairSync("ed25519");

  test.each([
    ["RS256", rsa],
    ["ES256", ec],
    ["EdDSA", ed],
  ])("with %s is accepted by Warden and opa", async (algorithm, { privateKey, publicKey }) => {
    const signed = await signBundle(await buildTestBundle(), privateKey);
    const unpacked = await unpackBundle(await packBundle(signed));
    expect(unpacked.version).toBe((await buildTestBundle()).version);
    await verifyBundle(unpacked, [rsa.publicKey, ec.publicKey, ed.publicKey]);

    const verifyWithOpa = async (bundle) => {
      const cwd = dirname(await saveBundle(bundle));
      writeFileSync(join(cwd, "key.pem"), publicKey.export({ type: "spki", format: "pem" }));
      const args = ["build", "-b", "bundle.tar.gz", "-o", "out.tar.gz", "--verification-key", "key.pem"];
      return spawnSync("opa", [...args, "--signing-alg", algorithm], { ...SPAWN_OPTIONS, cwd });
    };
    expect(await verifyWithOpa(signed)).toMatchObject({ status: 0 });
    expect((await verifyWithOpa(await replaceFile(signed, "policy.yaml", ""))).stdout).toContain("digest mismatch");
  });

  test("must be present, use a trusted key and cover exactly the bundle's files", async () => {
    const signed = await signBundle(await buildTestBundle(), ec.privateKey);
    const verifyWithEcKey = (bundle) => verifyBundle(bundle, [ec.publicKey]);
    await expect(verifyWithEcKey(await buildTestBundle())).rejects.toThrow("has no signature");
    await expect(verifyWithEcKey(await signBundle(await buildTestBundle(), ed.privateKey))).rejects.toThrow(
      "no trusted key",
    );
    await expect(verifyWithEcKey(await replaceFile(signed, "policy.yaml", ""))).rejects.toThrow(
      "not those that were signed",
    );
    await expect(verifyWithEcKey(await replaceFile(signed, "own/extra.rego", ""))).rejects.toThrow(
      "not those that were signed",
    );
    await expect(verifyWithEcKey(await replaceFile(signed, ".signatures.json", "{}"))).rejects.toThrow(
      "no trusted key",
    );
  });
});
