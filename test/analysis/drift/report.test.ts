import { expect, test } from "@jest/globals";
import { computeDriftReport } from "../../../src/analysis/drift/report.ts";
import { AuditView } from "../../../src/audit/query/view.ts";
import { AuditStore } from "../../../src/audit-store/store/store.ts";
import { openPool } from "../../../src/db/database.ts";
import { generateHistory } from "../../support/history.ts";
import { createDatabase } from "../../support/postgres.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { seedDatabase } from "../../support/seed.ts";

/** The history covers three full weeks. The last starts on Monday 23 March. */
const END_MS = Date.UTC(2026, 2, 30);
const LAST_WEEK_MS = Date.UTC(2026, 2, 23);

async function computeReport(options, query = {}) {
  const history = await generateHistory({ events: 4000, days: 21, endMs: END_MS, agents: 10, versions: 1, ...options });
  const url = await createDatabase();
  await seedDatabase(url, createScratchDirectory(), history);
  const pool = openPool(url);
  const report = await computeDriftReport(await AuditView.create(new AuditStore(pool)), {
    weeks: 3,
    to: "2026-03-29",
    tz: "UTC",
    ...query,
  });
  await pool.end();
  return { ...report, history };
}

const markPayeeUnknown = (call) => ({
  ...call,
  facts: { ...call.facts, payee: { ...call.facts.payee, exists: false } },
});
const createDenialInjector = (shouldDeny) => (call, nowMs, random) =>
  call.tool === "transfers.create" && shouldDeny(call, nowMs, random) ? markPayeeUnknown(call) : call;

test("a steady history has no rise, and the reported counts match its events", async () => {
  const { rises, weeks, tools, history } = await computeReport({}, { tool: "transfers.create" });
  expect(rises).toEqual([]);
  expect(weeks).toEqual(["2026-03-09", "2026-03-16", "2026-03-23"]);
  const calls = [...history.generateEvents()].filter(
    (event) => event.type === "decision" && event.tool === "transfers.create" && event.at >= "2026-03-23",
  );
  const denied = calls.filter((event) => event.outcome === "deny");
  const [{ weeks: weeklyCounts, breakdown }] = tools;
  expect(weeklyCounts[2]).toMatchObject({
    calls: calls.length,
    deny: denied.length,
    deny_rate: denied.length / calls.length,
  });
  for (const { name, after } of breakdown.deny.agents) {
    const isAgentEvent = (event) => event.agent === name;
    expect(after).toEqual({ count: denied.filter(isAgentEvent).length, calls: calls.filter(isAgentEvent).length });
  }
  for (const { name, after } of breakdown.deny.reasons) {
    expect(after.count).toBe(denied.filter((event) => event.reasons.some(({ code }) => code === name)).length);
  }
  expect([breakdown.deny.agents.length, breakdown.deny.reasons.length > 2]).toEqual([5, true]);
});

test("a rise across all agents is attributed to a shared cause", async () => {
  const { rises } = await computeReport({
    transformCall: createDenialInjector((_, nowMs, random) => nowMs >= LAST_WEEK_MS && random() < 0.2),
  });
  expect(rises).toMatchObject([
    { tool: "transfers.create", outcome: "deny", week: "2026-03-23", suspects: ["spread"] },
  ]);
  expect(rises[0].message).toContain("unknown_payee");
});

test("a rise caused by one agent is attributed to that agent", async () => {
  const transformCall = (call, nowMs, random) =>
    nowMs >= LAST_WEEK_MS && call.tool === "transfers.create" && random() < 0.2
      ? { ...markPayeeUnknown(call), agent: "prober" }
      : call;
  const { rises } = await computeReport({ transformCall });
  expect(rises).toMatchObject([{ suspects: ["agents"], message: expect.stringContaining("comes from prober, which") }]);
});

test("a rise caused by a policy change is attributed to the new version", async () => {
  // The third version is active in the last week, and lowers the approval threshold.
  const editYaml = (version, text) =>
    version === 2 ? text.replace(/approval_above: .*/, "approval_above: [USD 100.00]") : text;
  const { rises, history } = await computeReport({ versions: 3, editYaml });
  expect(rises).toMatchObject([{ outcome: "review", suspects: ["policy"] }]);
  expect(rises[0].message).toContain(history.bundles[2].version);
});

test("calls to tools that do not exist are measured against all calls", async () => {
  const transformCall = (call, nowMs, random) =>
    nowMs >= LAST_WEEK_MS && random() < 0.1 ? { ...call, tool: `guess.${random()}` } : call;
  const { rises, tools } = await computeReport({ transformCall });
  expect(tools.map(({ tool }) => tool)).toEqual(["(unknown tool)", "invoices.read", "transfers.create"]);
  expect(rises).toMatchObject([{ tool: "(unknown tool)", outcome: "deny" }]);
});
