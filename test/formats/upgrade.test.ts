import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { openPool } from "../../src/db/database.ts";
import { createTransfer, getReasonCodes } from "../support/calls.ts";
import { runCli } from "../support/cli.ts";
import { readAllEvents } from "../support/events.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";
import { getSamplePath, loadSample } from "./support.ts";

async function runQuery(database: string, sql: string) {
  const pool = openPool(database, { max: 1 });
  return (await pool.query(sql).finally(() => pool.end())).rows;
}

/** Sends every recorded call again, and expects the outcome that the released version gave on the same data. */
async function expectReleasedOutcomes(warden: TestService, calls: Record<string, any>) {
  for (const [name, { request, identity, retry }] of Object.entries(calls)) {
    const decision = await warden.decide(request, identity);
    expect({ name, outcome: decision.outcome, codes: getReasonCodes(decision), original: decision.original }).toEqual({
      name,
      outcome: retry.outcome,
      codes: expect.arrayContaining(retry.codes),
      original: retry.original,
    });
  }
}

describe("a payables history of release 0.1.0", () => {
  let warden: TestService, recorded: any;
  beforeAll(async () => {
    const sample = await loadSample("payables");
    recorded = sample.recorded;
    warden = await startService(sample);
  });
  afterAll(() => warden.stop());

  test("the first start publishes the same settings and lists with the new controls", async () => {
    const { items } = await warden.callApi("admin", "GET", "/v1/policy/history");
    expect(items).toHaveLength(4);
    expect(items[0]).toMatchObject({ by: "warden", upgrade: true, state: "active", previous: items[1].version });
    const directory = join(createScratchDirectory(), "policy");
    cpSync(getSamplePath("payables/policy"), directory, { recursive: true });
    const { stdout } = await warden.runCli(["policy", "publish", directory, "--reason", "None", "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({ state: "unchanged" });
  });

  test("budget usage, approvals and stops are unchanged", async () => {
    const path = "/v1/budgets?agent=agent-1";
    expect(await warden.callApi("admin", "GET", path)).toMatchObject(recorded.budgets[path]);
    for (const { id, state } of Object.values<any>(recorded.approvals)) {
      expect(await warden.callApi("approver", "GET", `/v1/approvals/${id}`)).toMatchObject({ id, state });
    }
    const { tool, principal, agent } = recorded.stops;
    expect((await warden.callApi("admin", "GET", "/v1/stops")).items).toMatchObject([tool, principal, agent]);
  });

  test("every call gets the outcome that the released version gave to its retry", () =>
    expectReleasedOutcomes(warden, recorded.calls));

  test("a replica of the released version can no longer commit", async () => {
    await expect(runQuery(warden.database!, "INSERT INTO changes SELECT -1, ''")).rejects.toThrow(
      /warden_was_upgraded/,
    );
  });

  test("a pack with events of both releases verifies and replays, and an edited old verdict is reported", async () => {
    await warden.reportResult(recorded.calls.uncompacted_open.response.id, "failed");
    await warden.decide(createTransfer("12.00"));
    const pack = join(createScratchDirectory(), "pack");
    expect(await warden.runCli(["audit", "export", pack])).toMatchObject({ status: 0 });
    const verifyArgs = ["audit", "verify", pack, "--key", getSamplePath("payables/verifier.key")];
    expect(await runCli(verifyArgs)).toMatchObject({ status: 0 });
    const replayPack = async () => JSON.parse((await runCli(["audit", "replay", pack, "--json"])).stdout);
    const report = await replayPack();
    expect(report).toMatchObject({ differences: [], earlier_engine_events: recorded.log_size });
    expect(report.events).toBeGreaterThan(recorded.log_size + 20);

    const { seq } = recorded.calls.blocked.response;
    const lines = readFileSync(join(pack, "events.jsonl"), "utf8").split("\n");
    lines[seq] = JSON.stringify({ ...JSON.parse(lines[seq]), outcome: "allow", reasons: [] });
    writeFileSync(join(pack, "events.jsonl"), lines.join("\n"));
    expect((await replayPack()).differences[0]).toMatchObject({ seq, kind: "verdict" });
    expect(await runCli(verifyArgs)).toMatchObject({ status: 1 });
  });

  test("a rollback to a version of the released Warden keeps the new controls", async () => {
    const { items } = await warden.callApi("admin", "GET", "/v1/policy/history?changes=false");
    const rollback = await warden.callApi("admin", "POST", "/v1/policy/rollback", { version: items[2].version });
    expect(items.map(({ version }: any) => version)).not.toContain(rollback.version);
  });
});

test("the state is not rebuilt from an audit store that was edited", async () => {
  const { database, home } = await loadSample("payables");
  const edit = `convert_to(replace(convert_from(events, 'UTF8'), '"succeeded"', '"failed"   '), 'UTF8')`;
  await runQuery(database, `SET session_replication_role = replica; UPDATE audit_blocks SET events = ${edit}`);
  const { status, stderr } = await runCli(["migrate"], { env: { DATABASE_URL: database, WARDEN_HOME: home } });
  expect([status, stderr]).toEqual([1, expect.stringContaining("Merkle root")]);
  expect(await runQuery(database, "SELECT engine FROM head")).toEqual([{ engine: 1 }]);
});

test("custom rules are compiled with the new controls, and still apply", async () => {
  const sample = await loadSample("custom-rego");
  const warden = await startService(sample);
  try {
    expect((await warden.callApi("admin", "GET", "/v1/policy/history")).items[0]).toMatchObject({ upgrade: true });
    await expectReleasedOutcomes(warden, sample.recorded.calls);
  } finally {
    await warden.stop();
  }
});

test("for a signed bundle, migrate names the step before it changes anything, and that step works", async () => {
  const { database, home, recorded } = await loadSample("signed");
  const env = {
    DATABASE_URL: database,
    WARDEN_HOME: home,
    WARDEN_BUNDLE_KEY: getSamplePath("signed/bundle-public.pem"),
  };
  const migrationsBefore = await runQuery(database, "SELECT name FROM migrations");
  const { status, stderr } = await runCli(["migrate"], { env });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^Nothing was changed.*policy publish DIR --key/)]);
  expect(await runQuery(database, "SELECT name FROM migrations")).toEqual(migrationsBefore);
  expect(await runCli(["migrate", "--keep-controls"], { env })).toMatchObject({ status: 0 });

  const warden = await startService({ database, home, env });
  try {
    expect(await readAllEvents(warden)).toContainEqual(expect.objectContaining({ kind: "outdated_controls" }));
    await expectReleasedOutcomes(warden, recorded.calls);
    const directory = join(createScratchDirectory(), "policy");
    cpSync(getSamplePath("signed/policy"), directory, { recursive: true });
    const key = getSamplePath("signed/bundle-private.pem");
    const args = ["policy", "publish", directory, "--key", key, "--reason", "New controls"];
    expect(await warden.runCli(args)).toMatchObject({ status: 0 });
    expect(await runCli(["migrate"], { env })).toMatchObject({ status: 0 });
  } finally {
    await warden.stop();
  }
});
