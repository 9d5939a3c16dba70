import { execSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import { readAllEvents } from "../support/events.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { createDatabase, startPostgres } from "../support/postgres.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { waitUntil } from "../support/wait.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { createTransfer } from "../support/calls.ts";
import { runCli } from "../support/cli.ts";

test("a first start on the embedded database prints a call that gets a decision, and a restart keeps its keys", async () => {
  const first = await startService({ database: null });
  const curl = /^curl .*/m.exec(first.notes.join("\n"))![0];
  expect(JSON.parse(execSync(curl, { encoding: "utf8" })).outcome).toBe("allow");
  const call = createTransfer("10");
  await first.decide(call);
  expect(await first.stop()).toBe(0);
  for (const line of first.getLogs().trim().split("\n"))
    expect(JSON.parse(line)).toMatchObject({ level: "info", msg: expect.any(String) });

  const second = await startService({
    database: null,
    home: first.home,
    policy: createPolicyDirectory(buildPaymentsYaml()),
  });
  try {
    expect(second.notes).toEqual([expect.stringContaining("differs from the active one")]);
    expect((await second.decide(call)).outcome).toBe("duplicate");
  } finally {
    await second.stop();
  }
});

test("replicas that start together on an empty database publish one policy, and one with other keys is refused", async () => {
  const options = { database: await createDatabase(), home: createScratchDirectory() };
  const replicas = await Promise.all([1, 2, 3].map(() => startService(options)));
  try {
    expect((await readAllEvents(replicas[0]!)).filter(({ type }) => type === "policy")).toHaveLength(1);
    await expect(startService({ database: options.database })).rejects.toThrow(/must share one keys file/);
  } finally {
    await Promise.all(replicas.map((replica) => replica.stop()));
  }
});

test("a configuration error names the setting but omits its value", async () => {
  const { status, stderr } = await runCli(["serve"], {
    env: { WARDEN_PORT: "eighty", DATABASE_URL: "mysql://u:hunter2@db" },
  });
  expect(status).toBe(2);
  expect(stderr).toMatch(/WARDEN_PORT[^]*DATABASE_URL/);
  expect(stderr).not.toContain("hunter2");
});

test("a graceful shutdown completes accepted calls, ends long polls and exits with 0", async () => {
  const warden = await startService();
  const { approval } = await warden.decide(createTransfer("2000"));
  const longPoll = warden.callApi("tool-server", "GET", `/v1/approvals/${approval.id}?wait=60`);
  const decisions: any[] = [];
  const load = Array.from({ length: 8 }, async (_, n) => {
    for (let sent = 0; sent < 4000; sent++)
      decisions.push(await warden.decide({ tool: "invoices.read", args: { id: `${sent}` } }, { agent: `a${n}` }));
  }).map((loop) => loop.catch((error) => error.code));
  await waitUntil(() => decisions.length > 50);
  expect(await warden.stop()).toBe(0);
  expect((await longPoll).state).toBe("pending");
  for (const code of await Promise.all(load)) expect(code).toMatch(/^ECONN/);
  const replica = await warden.startReplica();
  const events = await readAllEvents(replica).finally(() => replica.stop());
  expect(events.filter(({ tool }) => tool === "invoices.read")).toHaveLength(decisions.length);
});

test("the service returns 503 while Postgres is down or suspended, and then allows the same key once", async () => {
  const postgres = await startPostgres();
  const warden = await startService({ database: postgres.url });
  try {
    for (const [injectFault, recoverDatabase] of [
      [postgres.kill, postgres.start],
      [postgres.freeze, postgres.resume],
    ]) {
      const call = createTransfer("10", {}, { attempt: "a" });
      await injectFault!();
      expect(await warden.sendCall(call)).toMatchObject({
        status: 503,
        headers: { "retry-after": "1" },
        body: { code: "unavailable" },
      });
      expect([
        (await warden.sendRequest("GET", "/readyz")).status,
        (await warden.sendRequest("GET", "/healthz")).status,
      ]).toEqual([503, 200]);
      await recoverDatabase!();
      expect((await waitUntil(() => warden.decide(call))).outcome).toBe("allow");
      expect((await warden.decide({ ...call, attempt: "b" })).outcome).toBe("duplicate");
    }
  } finally {
    await warden.stop();
    await postgres.stop();
  }
});

test("the service returns 503 when a commit reply is lost, and a retry of the same attempt is allowed", async () => {
  const link = await startFaultProxy(await createDatabase());
  const warden = await startService({ database: link.url });
  try {
    const call = createTransfer("10", { memo: "lose-the-reply" }, { attempt: "a" });
    link.dropCommitReply("lose-the-reply");
    expect((await warden.sendCall(call)).status).toBe(503);
    const { id } = await warden.decide(call);
    expect((await readAllEvents(warden)).filter(({ tool }) => tool)).toMatchObject([
      { type: "decision", id, outcome: "allow" },
      { type: "resend" },
    ]);
  } finally {
    await warden.stop();
    link.close();
  }
});
