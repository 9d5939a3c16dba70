import { PassThrough, Duplex } from "node:stream";
import { afterEach, expect, test } from "@jest/globals";
import { STALE_POLICY, wasRecorded } from "../../../src/journal/batch.ts";
import { createTransfer } from "../../support/calls.ts";
import { buildPaymentsYaml } from "../../support/gate.ts";
import { openJournals, submitCall } from "../../support/journal.ts";
import { waitUntil } from "../../support/wait.ts";

let cleanUp: () => Promise<unknown>;
afterEach(() => cleanUp());

/** Connects a follower to a leader in this process. Pausing `toLeader` or `toFollower` delays that direction. */
async function connectReplicas() {
  const fixture = await openJournals(buildPaymentsYaml());
  const [ownEvents, savedSizes]: [any[], number[]] = [[], []];
  const follower = await fixture.openJournal({
    onCommit: (events: unknown[]) => ownEvents.push(...events),
    witness: {
      save: ({ size }: any) => savedSizes.push(size),
      async compare() {
        const { size } = (await fixture.pool.query("SELECT size FROM head")).rows[0];
        const loss = size < Math.max(...savedSizes) ? { message: "Truncated.", checkpoint: "" } : undefined;
        return { loss, acknowledgedMs: 0, latestAtMs: 0 };
      },
    },
  });
  const [toLeader, toFollower] = [new PassThrough(), new PassThrough()];
  const connection = follower.followLeader(Duplex.from({ readable: toFollower, writable: toLeader }));
  const leaderEnd = fixture.journal.serveFollower(Duplex.from({ readable: toLeader, writable: toFollower }));
  cleanUp = () => connection.drain().then(fixture.close);
  return { fixture, follower, ownEvents, savedSizes, toLeader, toFollower, leaderEnd };
}

test("the leader commits a follower's calls and results, and the follower saves their checkpoints", async () => {
  const { fixture, follower, ownEvents, savedSizes } = await connectReplicas();
  const call = createTransfer("10", { memo: "Line\u2028and\nparagraph \u{1F4B6}" });
  const decision = await submitCall(follower, call);
  expect(decision).toEqual(fixture.events.at(-1));
  expect(savedSizes.at(-1)).toBe(decision.seq + 1);
  const report = { type: "result", decision: decision.id, status: "succeeded", by: "t", surface: "payments" } as const;
  expect(await follower.submit(report)).toEqual({ id: decision.id, state: "succeeded" });
  expect((await submitCall(fixture.journal, call)).original).toMatchObject({ id: decision.id, state: "succeeded" });
  expect(ownEvents).toEqual([]);
});

test("a refusal keeps its code, and is recorded once", async () => {
  const { fixture, follower } = await connectReplicas();
  const report = { type: "result", decision: "dec_9_x", status: "failed", by: "t", surface: "payments" } as const;
  const error = await follower.submit(report).catch((thrown) => thrown);
  expect([error.code, error.kind, wasRecorded(error)]).toEqual(["decision_not_found", "not_found", true]);
  expect(fixture.events.filter(({ type }) => type === "refusal")).toHaveLength(1);
});

test("a stop commits on the follower, and applies to the next forwarded call", async () => {
  const { follower, ownEvents } = await connectReplicas();
  await submitCall(follower, createTransfer("1"));
  await follower.submit({ type: "stop", kind: "all_writes", target: "", by: "admin", reason: "Incident" });
  expect((await submitCall(follower, createTransfer("1"))).reasons).toMatchObject([{ code: "stopped" }]);
  expect(ownEvents.map(({ type }) => type)).toEqual(["stop"]);
});

test("a call is decided under the active policy, whichever replica has yet to load it", async () => {
  const { fixture, follower } = await connectReplicas();
  const buildPolicy = (count: number) =>
    buildPaymentsYaml({ transfer: `budgets: [{ per: [agent], window: 1h, count: ${count} }]` });
  await fixture.publishYaml(fixture.journal, buildPolicy(5));
  await expect(submitCall(follower, createTransfer("1"))).rejects.toBe(STALE_POLICY);
  expect((await submitCall(follower, createTransfer("1"))).policy_version).toBe(fixture.journal.policy.version);
  await fixture.publishYaml(follower, buildPolicy(1));
  expect((await submitCall(follower, createTransfer("1"))).reasons).toMatchObject([{ code: "budget_exceeded" }]);
});

test("a leader that stops first answers what was forwarded", async () => {
  const { follower, ownEvents, leaderEnd } = await connectReplicas();
  const forwarded = submitCall(follower, createTransfer("1"));
  await leaderEnd.drain();
  const decisions = [await forwarded, await submitCall(follower, createTransfer("1"))];
  expect(decisions.map(({ outcome }) => outcome)).toEqual(["allow", "allow"]);
  expect(ownEvents).toEqual([decisions[1]]);
});

test("a call whose reply is lost fails, and resending it returns its allow", async () => {
  const { fixture, follower, toFollower } = await connectReplicas();
  const call = createTransfer("1", {}, { attempt: "first" });
  toFollower.cork();
  const lostCall = submitCall(follower, call);
  const event = await waitUntil(() => fixture.events.find(({ type }) => type === "decision"));
  toFollower.destroy();
  await expect(lostCall).rejects.toMatchObject({ code: "unavailable" });
  expect(await submitCall(follower, call)).toMatchObject({ outcome: "allow", original: { id: event.id } });
});

test("while the leader is silent, the follower commits new calls itself, and the forwarded one times out", async () => {
  const { follower, toLeader } = await connectReplicas();
  toLeader.cork();
  const forwarded = submitCall(follower, createTransfer("1")).catch((error) => error.message);
  await waitUntil(() => !follower.isFollower);
  expect((await submitCall(follower, createTransfer("1"))).outcome).toBe("allow");
  expect(await forwarded).toMatch(/Do not execute.*did not reply in 4000 ms/);
});

test("the leader declines a call that reaches it after its deadline", async () => {
  const { fixture, follower, ownEvents } = await connectReplicas();
  // The follower has not read the new log time, so its deadline is two minutes in the past.
  await fixture.advanceClock(120_000);
  const forwarded = submitCall(follower, createTransfer("1"));
  expect(ownEvents).toEqual([await forwarded]);
});

test("a follower detects the loss of a commit that only the leader's reply has shown it", async () => {
  const { fixture, follower, leaderEnd } = await connectReplicas();
  await fixture.pool.query("CREATE TABLE backup AS SELECT * FROM head");
  const call = createTransfer("1");
  await submitCall(follower, call);
  await leaderEnd.drain();
  await fixture.pool.query(
    "DELETE FROM head; INSERT INTO head SELECT * FROM backup; DELETE FROM outbox WHERE first_seq > 0; DELETE FROM changes WHERE first_seq > 0",
  );
  await expect(submitCall(follower, call)).rejects.toMatchObject({ code: "commits_lost" });
});
