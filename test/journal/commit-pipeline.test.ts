import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test } from "@jest/globals";
import { openPool } from "../../src/db/database.ts";
import { createTransfer } from "../support/calls.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { openJournals, submitCall } from "../support/journal.ts";
import { waitUntil } from "../support/wait.ts";

const POLICY = buildPaymentsYaml({ transfer: "budgets: [{ per: [agent], window: 1h, value: [USD 35.00] }]" });

let cleanUp: () => Promise<unknown>;
afterEach(() => cleanUp());

const createPayment = (invoice: number, to = "ACCT-1") => createTransfer("10", { to, invoice: `INV-${invoice}` });

/** Opens a journal whose replies from Postgres can be held back, and pays USD 10 so that its cache is warm. */
async function openProxiedJournal() {
  const fixture = await openJournals(POLICY);
  const proxy = await startFaultProxy(fixture.url);
  const pool = openPool(proxy.url, { pipeline: true });
  cleanUp = () =>
    fixture
      .close()
      .then(() => pool.end())
      .finally(proxy.close);
  const journal = await fixture.openJournal({ pool });
  await submitCall(journal, createPayment(0));

  /** Submits each call as a batch of its own, all of which are in flight when this resolves. */
  async function sendBatches(calls: object[]) {
    const heldReplies = proxy.holdCommitReplies();
    const state = { settledCount: 0 };
    const decisions = [];
    for (const call of calls) {
      decisions.push(submitCall(journal, call).finally(() => state.settledCount++));
      await waitUntil(() => heldReplies.countCommits() === decisions.length);
      // A small batch follows only one that has been in flight for some milliseconds.
      await sleep(20);
    }
    return { state, release: heldReplies.release, results: Promise.allSettled(decisions) };
  }
  return { fixture, proxy, journal, sendBatches };
}

const listOutcomes = (results: PromiseSettledResult<any>[]) =>
  results.map((result) => (result.status === "fulfilled" ? result.value.outcome : result.reason.code));

test("a batch sees the changes of the batches in flight, and no call is answered before its commit's reply", async () => {
  const { sendBatches } = await openProxiedJournal();
  const { state, release, results } = await sendBatches([1, 2, 3].map((invoice) => createPayment(invoice)));
  expect(state.settledCount).toBe(0);
  release();
  expect(listOutcomes(await results)).toEqual(["allow", "allow", "deny"]);
});

test("a key that a batch in flight has used is a duplicate in the next batch", async () => {
  const { sendBatches } = await openProxiedJournal();
  const payment = createPayment(1);
  const { release, results } = await sendBatches([payment, payment]);
  release();
  expect(listOutcomes(await results)).toEqual(["allow", "duplicate"]);
});

test("when another replica has committed, every batch in flight is evaluated again, in order", async () => {
  const { fixture, sendBatches } = await openProxiedJournal();
  await submitCall(fixture.journal, createPayment(9));
  const { release, results } = await sendBatches([createPayment(1), createPayment(2)]);
  release();
  expect(listOutcomes(await results)).toEqual(["allow", "deny"]);
  expect(fixture.events.map(({ seq }) => seq)).toEqual([0, 1, 2, 3, 4]);
});

test("a lost connection fails every batch in flight, and their payments still count", async () => {
  const { fixture, proxy, journal, sendBatches } = await openProxiedJournal();
  const { release, results } = await sendBatches([createPayment(1), createPayment(2)]);
  await waitUntil(async () => (await fixture.pool.query("SELECT size FROM head")).rows[0].size === 4);
  proxy.disconnect();
  release();
  proxy.reconnect();
  expect(listOutcomes(await results)).toEqual(["unavailable", "unavailable"]);
  expect((await submitCall(journal, createPayment(3))).outcome).toBe("deny");
});

test("a call that needs an uncached entry does not delay the calls that arrived with it", async () => {
  const { journal } = await openProxiedJournal();
  const calls = [createPayment(1, "ACCT-2"), createPayment(2)];
  const [uncached, cached] = await Promise.all(calls.map((call) => submitCall(journal, call)));
  expect([cached, uncached]).toMatchObject([
    { seq: 2, outcome: "allow" },
    { seq: 3, outcome: "allow" },
  ]);
});
