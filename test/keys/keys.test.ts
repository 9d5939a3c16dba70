import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { Authenticator, issueToken, openKeys } from "../../src/identity/index.ts";
import { getKeyFilePath, readKeyFile, retireKey, rotateKeys } from "../../src/keys/key-file.ts";
import { createScratchDirectory } from "../support/scratch.ts";

const admin = { subject: "root", roles: ["admin"] } as const;

test("keys are created once, with owner-only permissions", () => {
  const home = join(createScratchDirectory(), "home");
  const [first, second, other] = [openKeys(home), openKeys(home), openKeys(createScratchDirectory())];
  expect([second.origin, second.computeKeyedHash("x")]).toEqual([first.origin, first.computeKeyedHash("x")]);
  expect(other.computeKeyedHash("x")).not.toBe(first.computeKeyedHash("x"));
  expect(readdirSync(home)).toEqual(["keys.json"]);
  expect([statSync(home).mode & 0o777, statSync(getKeyFilePath(home)).mode & 0o777]).toEqual([0o700, 0o600]);
});

test("a running replica applies key rotation and retirement", async () => {
  const home = createScratchDirectory();
  const keys = openKeys(home);
  const auth = new Authenticator(keys);
  const [oldId, oldToken, hash] = [keys.signingKey.id, await issueToken(keys, admin), keys.computeKeyedHash("x")];

  rotateKeys(home, ["token"]);
  const newToken = await issueToken(openKeys(home), admin);
  expect(await auth.authenticateCaller(newToken)).toMatchObject(admin);
  expect(await auth.authenticateCaller(oldToken)).toMatchObject(admin);

  retireKey(home, oldId);
  let stopWatching = () => {};
  await new Promise<void>((resolve) => (stopWatching = keys.watch(resolve)));
  stopWatching();
  await expect(auth.authenticateCaller(oldToken)).rejects.toMatchObject({ code: "token_unknown_key" });
  expect(await auth.authenticateCaller(newToken)).toMatchObject(admin);
  expect(openKeys(home).computeKeyedHash("x")).toBe(hash);
  expect(statSync(getKeyFilePath(home)).mode & 0o777).toBe(0o600);
});

test("retiring a log key deletes its private key, and the last key cannot be retired", () => {
  const home = createScratchDirectory();
  openKeys(home);
  const { id, d } = readKeyFile(getKeyFilePath(home)).keys.find(({ use }) => use === "log")!;
  expect(() => retireKey(home, id)).toThrow("only log key");
  rotateKeys(home, ["log"]);
  expect(openKeys(home).logKeys).toHaveLength(2);
  retireKey(home, id);
  const keys = openKeys(home);
  expect(keys.logKeys).toHaveLength(1);
  expect(readFileSync(getKeyFilePath(home), "utf8")).not.toContain(d);
});

test("a corrupt key file is not overwritten or quoted in errors, and a running replica keeps its keys", () => {
  const home = createScratchDirectory();
  const keys = openKeys(home);
  const { id } = keys.signingKey;
  writeFileSync(getKeyFilePath(home), '{"hash_key": sesame');
  expect(() => openKeys(home)).toThrow(/it is not JSON\.$/);
  expect(() => keys.reload()).toThrow("Cannot read");
  const other = createScratchDirectory();
  openKeys(other);
  copyFileSync(getKeyFilePath(other), getKeyFilePath(home));
  expect(() => keys.reload()).toThrow("another log");
  expect(keys.signingKey.id).toBe(id);
});

test("rotation fails without changing the keys while the lock file exists", () => {
  const home = createScratchDirectory();
  openKeys(home);
  writeFileSync(`${getKeyFilePath(home)}.lock`, "");
  expect(() => rotateKeys(home, ["log"])).toThrow("Another command");
  expect(openKeys(home).logKeys).toHaveLength(1);
});
