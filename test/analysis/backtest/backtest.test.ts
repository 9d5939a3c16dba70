import { describe, expect, test } from "@jest/globals";
import { parse } from "csv-parse/sync";
import { runBacktest, Backtest, type BacktestOptions } from "../../../src/analysis/backtest/backtest.ts";
import { CSV_HEADER, formatDifferencesCsv, formatBacktestReport } from "../../../src/analysis/backtest/format.ts";
import { reportSchema } from "../../../src/analysis/backtest/report.ts";
import type { Call } from "../../../src/gate/call.ts";
import type { DecisionEvent, Event } from "../../../src/gate/events.ts";
import { executeCommand, type Command } from "../../../src/gate/commands/execute.ts";
import { inspectCall } from "../../../src/gate/decision/inspect.ts";
import { MemoryState } from "../../../src/gate/state/memory-state.ts";
import { prepareCall } from "../../../src/gate/decision/prepare.ts";
import type { Policy } from "../../../src/gate/policy.ts";
import { extractPolicySource } from "../../../src/policy/bundle/index.ts";
import {
  editShippedYaml,
  loadPolicyFromYaml,
  SHIPPED_YAML,
  THRESHOLD,
  replaceThreshold,
} from "../../policy/support.ts";
import { generateHistory, type History } from "../../support/history.ts";

const HOUR_MS = 3_600_000;

function backtestHistory(history: History, draft: Policy, options: Partial<BacktestOptions> = {}) {
  const loadSettings = async (version: string) => (await history.loadPolicy(version)).settings;
  return runBacktest(history.generateEvents(), { draft, loadSettings, ...options });
}

describe("an unchanged policy yields no differences", () => {
  test.each([1, 2])("over a seeded history, from any start position (seed %i)", async (seed) => {
    const history = await generateHistory({ events: 4000, seed, versions: 1, agents: 3, days: 2 });
    const { yaml, lists } = extractPolicySource(history.bundles[0]!);
    // Another version with the same effect, so that every call is validated and screened again.
    const equivalentPolicy = await loadPolicyFromYaml(yaml.replace("principals:", "principals:\n  nobody: []"), lists);
    for (const draft of [await history.loadPolicy(history.bundles[0]!.version), equivalentPolicy]) {
      for (const fromSeq of [0, 1234 * seed]) {
        const report = await backtestHistory(history, draft, { fromSeq });
        expect(report).toMatchObject({ differences: [], approvals: { added: 0 }, degraded_agents: [] });
        expect(report.approvals.before).toBeGreaterThan(20);
      }
    }
  });

  test("when `live` excludes the calls that earlier versions decided differently", async () => {
    const history = await generateHistory({ events: 4000, versions: 3, agents: 3, days: 2 });
    const live = await history.loadPolicy(history.bundles[2]!.version);
    const { difference_count } = await backtestHistory(history, live);
    expect(difference_count).toBeGreaterThan(0);
    expect(await backtestHistory(history, live, { live })).toMatchObject({
      difference_count: 0,
      already_live: difference_count,
    });
    const fromSeq = [...history.generateEvents()].findLast(({ type }) => type === "policy")!.seq;
    expect((await backtestHistory(history, live, { fromSeq })).differences).toEqual([]);
  });
});

/** Returns helpers that record a short history by running commands through the real gate. */
async function createRecorder(yaml = SHIPPED_YAML) {
  const policy = await loadPolicyFromYaml(yaml);
  const [events, state] = [[] as Event[], new MemoryState()];
  let now = Date.UTC(2026, 2, 2, 9);
  const submitCommand = (command: Command) => {
    const { event } = executeCommand(command, { state, policy, seq: events.length, now: (now += 3000) });
    events.push(JSON.parse(JSON.stringify(event)));
    return event as DecisionEvent;
  };
  submitCommand({ type: "activate", policy, by: "root", reason: "First" });
  const submitPayment = (
    key: string,
    amount: string,
    { currency = "USD", name = "Acme Supplies Ltd", ...call }: any = {},
  ) => {
    const identity = {
      agent: "bot",
      agent_class: "payables",
      principal: "alice",
      run: "r",
      surface: "payments",
      caller: "t",
    };
    const args = { from: "ops", to: `TO-${key}`, amount, currency, invoice: key };
    const facts = { account: { currency, cleared: "9000000" }, payee: { exists: true, name } };
    const fullCall: Call = { ...identity, tool: "transfers.create", args, facts, idempotency_key: key, ...call };
    return submitCommand({ type: "decide", prepared: prepareCall(inspectCall(fullCall, policy), policy) });
  };
  return {
    events,
    submitPayment,
    advanceClock: (ms: number) => (now += ms),
    submitVote: (type: "approve" | "reject", { approval }: DecisionEvent) =>
      submitCommand({ type, approval: approval!.id, by: "bob", groups: [] }),
    reportResult: ({ id }: DecisionEvent, status: "succeeded" | "failed") =>
      submitCommand({ type: "result", decision: id, status, by: "t" }),
    async backtestDraft(draft: string, options: Partial<BacktestOptions> = {}, lists = {}) {
      const loadSettings = async () => policy.settings;
      const report = await runBacktest(events, {
        draft: await loadPolicyFromYaml(draft, lists),
        loadSettings,
        ...options,
      });
      return {
        ...reportSchema.parse(report),
        outcomeChanges: report.differences.map((row) => `${row.payee} ${row.recorded}>${row.draft}`),
      };
    },
  };
}

describe("a draft", () => {
  test("with a lower threshold reports totals per currency, payees and the added approvals", async () => {
    const history = await createRecorder();
    history.submitPayment("a", "200");
    history.submitPayment("b", "420.10");
    history.submitPayment("b", "420.10");
    history.submitPayment("c", "90000", { currency: "JPY" });
    history.advanceClock(48 * HOUR_MS);
    history.submitPayment("d", "300", { run: "r2" });
    const report = await history.backtestDraft(editShippedYaml([THRESHOLD, "approval_above: [USD 250, JPY 1000]"]));
    expect(report.outcomeChanges).toEqual(["TO-B allow>review", "TO-C allow>review", "TO-D allow>review"]);
    expect(report.newly_reviewed).toMatchObject({
      totals: [{ text: "JPY 90,000" }, { text: "USD 720.10" }],
      payees: [{ payee: "TO-B", name: "Acme Supplies Ltd", calls: 1 }, {}, {}],
      reasons: [{ code: "approval_required", calls: 3 }],
    });
    expect(report.approvals).toEqual({
      before: 0,
      draft: 3,
      added: 3,
      added_per_day: 1.5,
      busiest_day: { date: "2026-03-02", approvals: 2 },
    });
    expect(formatBacktestReport(report)).toContain("Newly sent to review: 3 calls, JPY 90,000, USD 720.10");
    expect(report.assumptions).toContainEqual(expect.stringMatching(/granted at once.*: 3 approvals/));
  });

  test("with a higher threshold counts a repeated payment once, and reports a recorded rejection", async () => {
    const history = await createRecorder();
    const pendingReview = history.submitPayment("a", "2000");
    history.submitPayment("a", "2000");
    history.submitVote("approve", pendingReview);
    history.reportResult(history.submitPayment("a", "2000"), "succeeded");
    history.submitPayment("a", "2000");
    history.submitVote("reject", history.submitPayment("b", "1500"));
    history.submitPayment("b", "1500");
    const report = await history.backtestDraft(replaceThreshold("USD 3000"));
    expect(report.outcomeChanges).toEqual(["TO-A review>allow", "TO-B review>allow"]);
    expect(report.approvals.added).toBe(-2);
    expect(report.assumptions).toContainEqual(expect.stringContaining("A person rejected 1 call"));
  });

  test("with a smaller budget degrades the agent, and recorded failures still free their holds", async () => {
    const history = await createRecorder();
    history.reportResult(history.submitPayment("a", "900"), "failed");
    history.submitPayment("b", "900");
    history.submitPayment("c", "900");
    history.submitPayment("c", "900");
    history.submitPayment("d", "50");
    const report = await history.backtestDraft(editShippedYaml(["USD 5000.00", "USD 1000"]));
    expect(report.outcomeChanges).toEqual(["TO-C allow>deny", "TO-D allow>review"]);
    expect(report.degraded_agents).toEqual([{ agent: "bot", at: report.differences[0]!.at }]);
  });

  test("counts a reviewed payment against the budget only if its approval is assumed to be granted", async () => {
    const history = await createRecorder();
    history.submitPayment("a", "900");
    history.submitPayment("b", "200");
    const draft = replaceThreshold("USD 250").replace("USD 5000.00", "USD 1000");
    expect((await history.backtestDraft(draft)).outcomeChanges).toEqual(["TO-A allow>review", "TO-B allow>deny"]);
    expect((await history.backtestDraft(draft, { assume: "rejected" })).outcomeChanges).toEqual(["TO-A allow>review"]);
  });

  test("does not count an assumed approval against the rate limit", async () => {
    const yaml = editShippedYaml(["calls_per_minute: 30", "calls_per_minute: 3"]);
    const history = await createRecorder(yaml);
    for (const key of "abc") history.submitPayment(key, "300");
    expect((await history.backtestDraft(yaml.replace(THRESHOLD, "approval_above: USD 1"))).newly_denied.calls).toBe(0);
  });

  test("counts the usage from before the period, even in a budget that it adds", async () => {
    const history = await createRecorder();
    for (const key of "abc") history.submitPayment(key, "900");
    const fromMs = history.advanceClock(2 * HOUR_MS);
    history.submitPayment("d", "100");
    history.submitPayment("e", "500");
    const toMs = history.advanceClock(HOUR_MS);
    history.submitPayment("f", "500");
    const draft = editShippedYaml(["window: 1h, count: 20, value: [USD 5000.00", "window: 1d, value: [USD 3000"]);
    expect(await history.backtestDraft(draft, { fromMs, toMs })).toMatchObject({
      decisions: 2,
      outcomeChanges: ["TO-E allow>deny"],
    });
  });

  test("with a new list screens the recorded names and accounts again", async () => {
    const history = await createRecorder();
    history.submitPayment("a", "10");
    history.submitPayment("b", "10", { name: "=Vostok Shadow Trading" });
    history.submitPayment("c", "10");
    const lists = { new: [{ id: "1", name: "VOSTOK SHADOW TRADING", account: "to-c", kind: "organisation" }] };
    const report = await history.backtestDraft(SHIPPED_YAML, {}, lists);
    expect(parse(CSV_HEADER + formatDifferencesCsv(report.differences), { columns: true })).toMatchObject([
      { change: "newly_denied", payee_name: "'=Vostok Shadow Trading", amount: "10.00", reasons: "payee_listed" },
      { payee: "TO-C", reasons: "payee_blocked", uncertain: "no" },
    ]);
  });

  test("that needs an unrecorded fact marks the difference as uncertain", async () => {
    const history = await createRecorder();
    history.submitPayment("a", "10");
    const report = await history.backtestDraft(editShippedYaml(["unknown_payee: deny", "require_reference: true"]));
    expect(report.differences).toMatchObject([{ draft: "deny", uncertain: true }]);
    expect(report.assumptions).toContainEqual(expect.stringContaining("1 difference rests on that"));
  });

  test("with a longer approval expiry still expires pending approvals", async () => {
    const createCappedYaml = (expiry: string) =>
      `${SHIPPED_YAML}approvals: { max_pending_per_agent: 1, expire_after: ${expiry} }`;
    const history = await createRecorder(createCappedYaml("1h"));
    const first = history.submitPayment("a", "2000");
    history.advanceClock(3 * HOUR_MS);
    history.submitVote("reject", first);
    history.submitPayment("b", "2000");
    // The history has no expiry event, so the second call was denied. The simulation must expire the first approval.
    expect((await history.backtestDraft(createCappedYaml("2h"))).outcomeChanges).toEqual(["TO-B deny>review"]);
  });
});

test("incremental input gives the same report as one pass, and a gap is rejected", async () => {
  const history = await generateHistory({ events: 1500, versions: 1, agents: 3, days: 1 });
  const { yaml, lists } = extractPolicySource(history.bundles[0]!);
  const draft = await loadPolicyFromYaml(
    yaml.replace("approval_above: [USD 1000.00", "approval_above: [USD 100"),
    lists,
  );
  const events = [...history.generateEvents()];
  const session = new Backtest({ draft, loadSettings: async () => draft.settings });
  for (let index = 0; index < events.length; index += 77) await session.processEvents(events.slice(index, index + 77));
  expect(session.buildReport().difference_count).toBeGreaterThan(50);
  expect(session.buildReport()).toEqual(await backtestHistory(history, draft));
  await expect(session.processEvents([{ ...events[0]!, seq: 1502 }])).rejects.toThrow("from event 1499 to event 1502");
  session.close();
});
