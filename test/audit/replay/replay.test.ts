import { beforeAll, expect, test } from "@jest/globals";
import { replayEvents } from "../../../src/audit/replay/replay.ts";
import { executeCommand } from "../../../src/gate/commands/execute.ts";
import { MemoryState } from "../../../src/gate/state/memory-state.ts";
import { generateHistory } from "../../support/history.ts";

let history, lines;

beforeAll(async () => {
  history = await generateHistory({ events: 2500, seed: 4, days: 2, agents: 8 });
  lines = [...history.generateLines()];
});

/** Replays from `first`, with the first event after 1,500 that matches `isTarget` changed by `editEvent`. */
async function replayTampered(isTarget, editEvent, first = 0) {
  const events = lines.map((line) => JSON.parse(line));
  const event = events.slice(1500).find(isTarget);
  editEvent(event, events);
  const report = await replayEvents(events.slice(first), history);
  return {
    ...report,
    seq: event.seq,
    summaries: report.differences.map(({ seq, kind, fields }) => [seq, kind, ...fields.map(({ field }) => field)]),
  };
}

const isAllowedPayment = (event) =>
  event.type === "decision" && event.outcome === "allow" && event.payment && !event.approval;

test("a mixed history of 15,000 events over four policy versions replays with no difference", async () => {
  const longHistory = await generateHistory({ events: 15_000, versions: 4, days: 10 });
  const types = new Set();
  function* listEvents() {
    for (const event of longHistory.generateEvents()) {
      types.add(event.type);
      yield event;
    }
  }
  const report = await replayEvents(listEvents(), longHistory);
  expect(report).toMatchObject({
    ok: true,
    events: 15_000,
    differences: [],
    usage_recomputed: true,
    not_recomputed: [],
  });
  expect(report.policy_versions).toEqual(longHistory.bundles.map(({ version }) => version));
  expect(types.size).toBe(13);
});

test("a false verdict is reported", async () => {
  const { ok, seq, summaries } = await replayTampered(
    (event) => event.reasons?.length === 1 && event.reasons[0].code === "unknown_payee",
    (event) => Object.assign(event, { outcome: "allow", reasons: [] }),
  );
  expect(ok).toBe(false);
  expect(summaries[0]).toEqual([seq, "verdict", "outcome", "reasons"]);
});

test("a wrongful allow is reported once, and not in all the usage after it", async () => {
  const { seq, summaries } = await replayTampered(isAllowedPayment, (event) => (event.facts.payee.exists = false));
  expect(summaries).toEqual([[seq, "verdict", "outcome", "reasons"]]);
});

test("false usage is reported, though the verdict is consistent with it", async () => {
  const isTarget = (event) => isAllowedPayment(event) && event.usage.budgets[0].minor > 0;
  const editEvent = (event) => (event.usage.budgets[0].minor = 0);
  const { seq, summaries } = await replayTampered(isTarget, editEvent);
  expect(summaries).toEqual([[seq, "input", "usage.budgets.0.minor"]]);

  const period = await replayTampered(isTarget, editEvent, 1000);
  expect(period).toMatchObject({ ok: true, usage_recomputed: false, first_seq: 1000 });
  expect(period.not_recomputed).toEqual([expect.stringMatching(/start at 1000.*budget usage/)]);
});

test.each([0, 1000])("a screening that was left out is reported, from event %d", async (first) => {
  const { seq, summaries } = await replayTampered(
    isAllowedPayment,
    (event) => (event.facts.payee.name = "Vostok Shadow Trading"),
    first,
  );
  expect(summaries[0].slice(0, 3)).toEqual([seq, "verdict", "outcome"]);
});

test.each([0, 500])(
  "a decision under a policy that was not the active one is reported, from event %d",
  async (first) => {
    const { seq, summaries } = await replayTampered(
      isAllowedPayment,
      (event) => (event.policy_version = history.bundles[0].version),
      first,
    );
    expect(summaries).toEqual([[seq, "input", "policy_version"]]);
  },
);

test("an approval by the person whom the agent acted for is reported", async () => {
  const { seq, differences } = await replayTampered(
    (event) => event.act === "approve",
    (event, events) => (event.by = events.find(({ id }) => id === event.decision).principal),
  );
  expect(differences[0]).toMatchObject({
    seq,
    fields: [{ replayed: expect.stringMatching(/^refused: User .* is this call's agent/) }],
  });
});

test("a missing event, time that goes back and an event of no known shape are reported", async () => {
  const dropped = await replayTampered(isAllowedPayment, (event, events) => events.splice(event.seq, 1));
  expect(dropped.summaries[0]).toEqual([dropped.seq + 1, "order", "seq"]);
  const early = await replayTampered(
    (event) => event.type === "result",
    (event) => (event.at = "2020-01-01T00:00:00.000Z"),
  );
  expect(early.summaries[0]).toEqual([early.seq, "order", "at"]);
  const broken = await replayTampered(isAllowedPayment, (event) => delete event.tool);
  expect(broken.summaries[0]).toEqual([broken.seq, "event", "type"]);
});

test("a denial for a timeout is counted apart", async () => {
  const { ok, not_recomputed } = await replayTampered(
    (event) => event.reasons?.length === 1 && event.reasons[0].code === "unknown_payee",
    (event) => (event.reasons = [{ code: "policy_error", message: "It ran too long." }]),
  );
  expect(ok).toBe(true);
  expect(not_recomputed).toEqual([expect.stringMatching(/policy error/)]);
});

test("a bundle stored under another's version is refused", async () => {
  const loadPolicy = () => history.loadPolicy(history.bundles[0].version);
  await expect(replayEvents(history.generateEvents(), { loadPolicy })).rejects.toThrow(/has been changed/);
});

test("a version that was only proposed needs no bundle, and one admin's activation of it is reported", async () => {
  const addSecondAdmin = (_, text) => `${text}\npublishing: { second_admin: true }`;
  const { bundles, loadPolicy } = await generateHistory({ events: 0, versions: 2, editYaml: addSecondAdmin });
  const policies = await Promise.all(bundles.map(({ version }) => loadPolicy(version)));
  const state = new MemoryState();
  const events = policies.map(
    (policy, seq) =>
      executeCommand(
        { type: "activate", policy, by: "root", reason: "Why" },
        { state, policy: policies[0], seq, now: 1 },
      ).event,
  );
  expect(await replayEvents(events, { loadPolicy: async () => policies[0] })).toMatchObject({ ok: true, events: 2 });
  const { differences } = await replayEvents([events[0], { ...events[1], state: "active" }], { loadPolicy });
  expect(differences).toMatchObject([{ seq: 1, fields: [{ field: "state", replayed: "proposed" }] }]);
});

test("a reworded reason is no difference", async () => {
  const { ok } = await replayTampered(
    (event) => event.reasons?.length > 0,
    (event) => (event.reasons = event.reasons.toReversed().map((reason) => ({ ...reason, message: "Other words." }))),
  );
  expect(ok).toBe(true);
});

test("an event that claims an earlier engine version than its predecessor is reported", async () => {
  const { seq, summaries } = await replayTampered(isAllowedPayment, (event) => delete event.engine);
  expect(summaries).toEqual([[seq, "order", "engine"]]);
});

test("an event of a later engine version stops the replay with an error", async () => {
  await expect(replayTampered(isAllowedPayment, (event) => event.engine++)).rejects.toMatchObject({
    code: "log_newer",
  });
});

test("following a history from an earlier engine version gives the state that later events were decided on", async () => {
  const events = lines.map((line, seq) => ({ ...JSON.parse(line), ...(seq < 1800 && { engine: undefined }) }));
  expect(await replayEvents(events, history)).toMatchObject({ differences: [], earlier_engine_events: 1800 });
});
