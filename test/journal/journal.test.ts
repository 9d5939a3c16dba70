import { afterEach, expect, test } from "@jest/globals";
import { STALE_POLICY } from "../../src/journal/batch.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { submitCall, openJournals } from "../support/journal.ts";
import { createTransfer } from "../support/calls.ts";

let fixture: Awaited<ReturnType<typeof openJournals>>;
afterEach(() => fixture.close());

const buildBudgetPolicy = (window: string) =>
  buildPaymentsYaml({ transfer: `budgets: [{ per: [agent], window: ${window}, value: [USD 5000.00] }]` });
const runConcurrently = <T>(count: number, run: (n: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, n) => run(n)));
const createReadCall = (n: number, agent = "agent-1") => ({ args: { id: `${n}` }, agent });

test("calls that arrive together commit together, and one that throws is refused alone", async () => {
  fixture = await openJournals(buildPaymentsYaml());
  const throwingCall: any = {
    policy: fixture.journal.policy,
    call: { agent: "x", caller: "tools" },
    runKey: "r",
    agentKey: "a",
  };
  Object.defineProperty(throwingCall.call, "run", {
    get: () => {
      throw new Error("Broken");
    },
  });
  const results = await Promise.allSettled([
    submitCall(fixture.journal, createReadCall(1)),
    fixture.journal.submit({ type: "decide", prepared: throwingCall }),
    submitCall(fixture.journal, createReadCall(2)),
  ]);
  expect(results).toMatchObject([
    { value: { outcome: "allow" } },
    { reason: { code: "internal_error" } },
    { value: { outcome: "allow" } },
  ]);
  expect((await fixture.pool.query("SELECT first_seq, end_seq FROM outbox WHERE first_seq > 0")).rows).toEqual([
    { first_seq: 1, end_seq: 4 },
  ]);
});

test.each([
  ["key", {}, "duplicate"],
  ["reference", { idempotency_key: "another" }, "review"],
])("a %s that was evicted from the cache is not treated as new", async (_, change, outcome) => {
  fixture = await openJournals(buildPaymentsYaml());
  const createPayment = (invoice: string) => createTransfer("10", { to: "ACCT-1", invoice });
  const first = createPayment("INV-1");
  await submitCall(fixture.journal, first);
  await fixture.journal.compact();
  // This reloads the payee's state entries, so that only those of the first payment are missing from the cache.
  await submitCall(fixture.journal, createPayment("INV-2"));
  const results = await Promise.all(
    [{ ...first, ...change }, createPayment("INV-3")].map((call) => submitCall(fixture.journal, call)),
  );
  expect(results.map((result) => result.outcome)).toEqual([outcome, "allow"]);
});

test("a replica with an empty cache expires a long window from its stored pages", async () => {
  fixture = await openJournals(buildBudgetPolicy("1h"));
  await runConcurrently(2000, () => submitCall(fixture.journal, createTransfer("1")));
  await fixture.advanceClock(30 * 60_000);
  await submitCall(fixture.journal, createTransfer("7"));
  await fixture.journal.compact();
  await fixture.advanceClock(61 * 60_000);
  const newReplica = await fixture.openJournal();
  const decisions = await runConcurrently(3, () => submitCall(newReplica, createTransfer("1")));
  // A call that needs an unfetched entry commits after the calls that were submitted with it.
  expect(decisions.toSorted((a, b) => a.seq - b.seq).map(({ usage }) => usage.budgets)).toEqual([
    [{ count: 1, minor: 700 }],
    [{ count: 2, minor: 800 }],
    [{ count: 3, minor: 900 }],
  ]);
});

test("a new budget counts compacted and uncompacted holds, and applies on the other replica immediately", async () => {
  fixture = await openJournals(buildBudgetPolicy("1m"));
  const other = await fixture.openJournal();
  const [failed] = await runConcurrently(40, () => submitCall(fixture.journal, createTransfer("100")));
  await fixture.journal.compact();
  await runConcurrently(5, () => submitCall(other, createTransfer("100")));
  await other.submit({ type: "result", decision: failed!.id, status: "failed", by: "tools", surface: "payments" });
  await fixture.advanceClock(10 * 60_000);
  await fixture.publishYaml(fixture.journal, buildBudgetPolicy("1h"));
  await expect(submitCall(other, createTransfer("1"))).rejects.toBe(STALE_POLICY);
  expect((await submitCall(other, createTransfer("600.01"))).usage.budgets).toEqual([{ count: 44, minor: 440_000 }]);
});

test("compaction deletes expired entries and compacted changes, and keeps open holds", async () => {
  fixture = await openJournals(buildBudgetPolicy("1h"));
  const [settled, open] = await runConcurrently(2, () => submitCall(fixture.journal, createTransfer("1")));
  await fixture.journal.submit({
    type: "result",
    decision: settled!.id,
    status: "succeeded",
    by: "tools",
    surface: "payments",
  });
  await fixture.journal.compact();
  await fixture.advanceClock(401 * 86_400_000);
  await fixture.journal.compact(true);
  const { rows } = await fixture.pool.query("SELECT value FROM cells WHERE key ~ '^[kwr]'");
  expect(rows.map(({ value }) => JSON.parse(value).id)).toEqual([open!.id]);
  expect((await fixture.pool.query("SELECT FROM changes")).rowCount).toBe(1);
});

test("one agent can fill only its queue quota, and a stop is accepted when the queue is full", async () => {
  fixture = await openJournals(buildPaymentsYaml(), { maxQueue: 40 });
  const singleAgentResults = Promise.allSettled(
    Array.from({ length: 100 }, (_, n) => submitCall(fixture.journal, createReadCall(n))),
  );
  const otherAgentResults = Promise.allSettled(
    Array.from({ length: 100 }, (_, n) => submitCall(fixture.journal, createReadCall(n, `agent-${n + 2}`))),
  );
  await fixture.journal.submit({ type: "stop", kind: "all_writes", target: "", by: "admin", reason: "Flood" });
  const countAccepted = (results: PromiseSettledResult<unknown>[]) =>
    results.filter(({ status }) => status === "fulfilled").length;
  expect([countAccepted(await singleAgentResults), countAccepted(await otherAgentResults)]).toEqual([10, 30]);
  expect((await singleAgentResults).at(-1)).toMatchObject({ reason: { code: "overloaded", kind: "unavailable" } });
});

test("past the backlog limit writes are refused, then reads, until the archiver catches up", async () => {
  fixture = await openJournals(buildPaymentsYaml(), { maxBacklog: 10 });
  await runConcurrently(10, (n) => submitCall(fixture.journal, createReadCall(n)));
  await expect(submitCall(fixture.journal, createTransfer("1"))).rejects.toMatchObject({ code: "audit_backlog" });
  await runConcurrently(10, (n) => submitCall(fixture.journal, createReadCall(n)));
  await expect(submitCall(fixture.journal, createReadCall(0))).rejects.toMatchObject({ code: "audit_backlog" });
  await fixture.pool.query("UPDATE cursors SET seq = 21 WHERE name = 'archived'");
  await fixture.journal.readActivePolicy();
  expect((await submitCall(fixture.journal, createTransfer("1"))).outcome).toBe("allow");
});
