import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import pg from "pg";
import { BundleArchive } from "../../../src/journal/bundles.ts";
import { buildBundle, isSigned, signBundle, extractPolicySource } from "../../../src/policy/bundle/index.ts";
import { createDatabase } from "../../support/postgres.ts";
import { createPolicySource, YAML } from "./support.ts";

let pool;
beforeAll(async () => {
  pool = new pg.Pool({ connectionString: await createDatabase() });
  await pool.query(readFileSync("migrations/0002_bundles.sql", "utf8"));
});
afterAll(() => pool.end());

const largeList = Array.from({ length: 40_000 }, (_, n) => ({
  id: `${n}`,
  name: `Name ${n} `.repeat(5),
  account: "",
  kind: "",
}));
const buildWithCount = (count, lists = {}) =>
  buildBundle(createPolicySource({ yaml: YAML.replace("count: 20", `count: ${count}`), lists }));
const getStoredBytes = async () =>
  Number((await pool.query("SELECT sum(length(bytes)) FROM bundle_parts")).rows[0].sum);

test("replicas can store one bundle concurrently, and a settings change reuses the unchanged files", async () => {
  const lists = { long: largeList, empty: [] };
  const [first, second] = [await buildWithCount(1, lists), await buildWithCount(2, lists)];
  await Promise.all([1, 2, 3].map(() => new BundleArchive(pool).store(first)));
  const before = await getStoredBytes();
  await new BundleArchive(pool).store(second);
  expect((await getStoredBytes()) - before).toBeLessThan(10_000);

  const archive = new BundleArchive(pool);
  expect(extractPolicySource(await archive.fetch(first.version)).yaml).toContain("count: 1,");
  expect(extractPolicySource(await archive.fetch(second.version)).lists).toEqual(lists);
});

test("storing a signed bundle adds its signature, and storing it unsigned does not remove it", async () => {
  const [archive, bundle] = [new BundleArchive(pool), await buildWithCount(3)];
  await archive.store(bundle);
  await archive.store(await signBundle(bundle, generateKeyPairSync("ed25519").privateKey));
  await archive.store(bundle);
  expect(isSigned(await archive.fetch(bundle.version))).toBe(true);
});

test("an unknown or altered version is rejected, and nothing can be deleted", async () => {
  const [archive, strict, lax] = [new BundleArchive(pool), await buildWithCount(4), await buildWithCount(5)];
  await expect(archive.fetch(strict.version)).rejects.toMatchObject({ code: "unknown_policy", kind: "not_found" });
  await expect(archive.fetch("\0")).rejects.toMatchObject({ code: "unknown_policy" });
  await Promise.all([archive.store(strict), archive.store(lax)]);
  const swap = "UPDATE bundles SET files = (SELECT files FROM bundles WHERE version = $2) WHERE version = $1";
  await pool.query(swap, [strict.version, lax.version]);
  await expect(archive.fetch(strict.version)).rejects.toMatchObject({ code: "archive_damaged" });
  await expect(pool.query("DELETE FROM bundles")).rejects.toThrow("kept for good");
  await expect(pool.query("TRUNCATE bundle_parts")).rejects.toThrow("kept for good");
});
