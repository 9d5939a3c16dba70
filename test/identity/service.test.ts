import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "@jest/globals";
import { retireKey, rotateKeys } from "../../src/keys/key-file.ts";
import { waitForAssertions } from "../support/wait.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { runCli } from "../support/cli.ts";
import { startService } from "../support/service.ts";
import { createTransfer } from "../support/calls.ts";

const warden = await startService();
afterAll(() => warden.stop());

const identity = { agent: "a1", agent_class: "payables", principal: "alice", surface: "payments", run: "r1" };
const runJsonCommand = async (...args: string[]) => JSON.parse((await warden.runCli([...args, "--json"])).stdout);

test("tokens from the CLI authorize a decision, and an agent credential is rejected as a caller token", async () => {
  const { stdout } = await warden.runCli([
    "token",
    "--role",
    "orchestrator",
    "--subject",
    "o",
    "--surface",
    "payments",
  ]);
  const { token } = await runJsonCommand("token", "--role", "tool-server", "--subject", "pay", "--surface", "payments");
  const { credential } = (await warden.sendRequest("POST", "/v1/credentials", stdout.trim(), identity)).body;
  const call = { credential, ...createTransfer("1.00") };
  expect((await warden.sendRequest("POST", "/v1/decide", token, call)).body.outcome).toBe("allow");

  const refusals = await Promise.all([
    warden.sendRequest("POST", "/v1/credentials", stdout.trim(), { ...identity, surface: "files" }),
    warden.sendRequest("POST", "/v1/credentials", stdout.trim(), { ...identity, agent: "a\n" }),
    warden.sendRequest("POST", "/v1/credentials", token, identity),
    warden.sendRequest("POST", "/v1/credentials", credential, identity),
    warden.sendRequest("POST", "/v1/decide", credential, call),
    warden.sendRequest("POST", "/v1/decide", token, { ...call, credential: token }),
  ]);
  expect(refusals.map(({ status }) => status)).toEqual([403, 400, 403, 401, 401, 401]);
});

test("rotating and retiring both keys requires no restart, and the log remains verifiable", async () => {
  const oldToken = await warden.getToken("auditor");
  const initialKeys = await runJsonCommand("keys", "list");
  await runJsonCommand("keys", "rotate");
  const { token } = await runJsonCommand("token", "--role", "auditor", "--subject", "ada");
  expect((await warden.sendRequest("GET", "/v1/me", token)).body).toEqual({
    subject: "ada",
    roles: ["auditor"],
    groups: [],
  });
  expect((await warden.sendRequest("GET", "/v1/me", oldToken)).status).toBe(200);

  for (const { id } of initialKeys) await runJsonCommand("keys", "retire", id);
  await waitForAssertions(async () =>
    expect((await warden.sendRequest("GET", "/v1/me", oldToken)).body.code).toBe("token_unknown_key"),
  );
  const { verifier_key } = (await runJsonCommand("keys", "list")).at(-1);
  await waitForAssertions(async () =>
    expect((await warden.sendRequest("GET", "/v1/audit/key", token)).body.trim()).toBe(verifier_key),
  );

  const pack = join(createScratchDirectory(), "pack");
  expect(await warden.runCli(["audit", "export", pack])).toMatchObject({ status: 0 });
  for (const key of [initialKeys.at(-1).verifier_key, verifier_key]) {
    expect(await runCli(["audit", "verify", pack, "--key", key])).toMatchObject({ status: 0 });
  }
});

test("the log verifies with a key that was retired immediately after rotation", async () => {
  const oldKey = (await runJsonCommand("keys", "list")).findLast(({ use }) => use === "log");
  rotateKeys(warden.home, ["log"]);
  retireKey(warden.home, oldKey.id);
  const { verifier_key } = (await runJsonCommand("keys", "list")).at(-1);
  const { token } = await runJsonCommand("token", "--role", "auditor", "--subject", "ada");
  await waitForAssertions(async () =>
    expect((await warden.sendRequest("GET", "/v1/audit/key", token)).body.trim()).toBe(verifier_key),
  );

  const pack = join(createScratchDirectory(), "pack");
  expect(await warden.runCli(["audit", "export", pack])).toMatchObject({ status: 0, stderr: "" });
  expect(await runCli(["audit", "verify", pack, "--key", oldKey.verifier_key])).toMatchObject({ status: 0 });
});

test.each([
  [["token", "--role", "tool-server", "--subject", "x"], "--surface"],
  [["token", "--role", "root", "--subject", "x"], "The roles are"],
  [["token", "--role", "admin", "--subject", "x", "--ttl", "2y"], "--ttl"],
  [["keys", "rotate"], "no keys"],
])("warden %j exits with a usage error and creates no keys", async (args, expectedText) => {
  const home = join(createScratchDirectory(), "home");
  expect(await runCli(args, { env: { WARDEN_HOME: home } })).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining(expectedText),
  });
  expect(existsSync(home)).toBe(false);
});
