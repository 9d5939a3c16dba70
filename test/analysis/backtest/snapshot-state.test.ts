import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type pg from "pg";
import { runBacktest } from "../../../src/analysis/backtest/backtest.ts";
import { openSnapshot } from "../../../src/analysis/backtest/database-snapshot.ts";
import { migrateDatabase, openPool, runTransaction } from "../../../src/db/database.ts";
import { takeSnapshot } from "../../../src/db/state-snapshots.ts";
import { followEvent } from "../../../src/gate/commands/follow.ts";
import type { Event } from "../../../src/gate/events.ts";
import type { Policy } from "../../../src/gate/policy.ts";
import { MemoryState } from "../../../src/gate/state/memory-state.ts";
import { Overlay } from "../../../src/gate/state/state.ts";
import { compactChanges } from "../../../src/journal/compaction.ts";
import { extractPolicySource } from "../../../src/policy/bundle/index.ts";
import { loadPolicyFromYaml } from "../../policy/support.ts";
import { generateHistory, type History } from "../../support/history.ts";
import { createDatabase } from "../../support/postgres.ts";

const SNAPSHOT_SEQS = [600, 1200, 1800];
let pool: pg.Pool;
let history: History;
let events: Event[];
const expectedStates = new Map<number, MemoryState["entries"]>();
const state = new MemoryState();

beforeAll(async () => {
  const url = await createDatabase();
  await migrateDatabase(url);
  pool = openPool(url);
  history = await generateHistory({ events: 2400, versions: 3, agents: 3, days: 2 });
  events = [...history.generateEvents()];
  let policy: Policy | undefined;
  let overlay = new Overlay(state);
  for (const event of events) {
    if (event.type === "policy") policy = await history.loadPolicy(event.version);
    followEvent(event, { state: overlay, policy: policy!, seq: event.seq, now: Date.parse(event.at) });
    const size = event.seq + 1;
    if (size % 200 !== 0) continue;
    await compactChanges(pool, size, [...overlay.changes]);
    overlay.applyTo(state);
    overlay = new Overlay(state);
    if (!SNAPSHOT_SEQS.includes(size)) continue;
    await runTransaction(pool, (client) => takeSnapshot(client, size));
    expectedStates.set(size, new Map(state.entries));
  }
});

afterAll(() => pool.end());

test.each(SNAPSHOT_SEQS)("the snapshot at %i keeps its entries through later writes and deletions", async (seq) => {
  const keys = new Set([state.entries, ...expectedStates.values()].flatMap((entries) => [...entries.keys()]));
  const rows = await (await openSnapshot(pool, seq + 1))!.readEntries([...keys]);
  const expectedRows = [...expectedStates.get(seq)!].map(([key, entry]) => `${key} ${JSON.stringify(entry)}`);
  expect(rows.map(({ key, value }) => `${key} ${value}`).sort()).toEqual(expectedRows.sort());
});

test.each([1200, 1700, 2000])(
  "a backtest from %i gives the same report from a snapshot as from the log",
  async (fromSeq) => {
    const { yaml, lists } = extractPolicySource(history.bundles[0]!);
    // The changed window is a new budget counter, which is filled from the snapshot's holds.
    const draft = await loadPolicyFromYaml(yaml.replace(/window: 1h, count: \d+/, "window: 12h, count: 15"), lists);
    const loadSettings = async (version: string) => (await history.loadPolicy(version)).settings;
    const options = { draft, live: await history.loadPolicy(history.bundles[2]!.version), loadSettings, fromSeq };
    const expectedReport = await runBacktest(events, options);
    expect(expectedReport.newly_denied.reasons).toContainEqual(expect.objectContaining({ code: "budget_exceeded" }));
    const snapshot = (await openSnapshot(pool, fromSeq))!;
    expect(await runBacktest(events.slice(snapshot.seq), { ...options, snapshot })).toEqual(expectedReport);
    await expect(runBacktest(events.slice(snapshot.seq + 1), { ...options, snapshot })).rejects.toThrow("skips");
  },
);

test("compaction takes snapshots and deletes expired ones, which then cannot be read", async () => {
  const expiredSnapshot = (await openSnapshot(pool, 600))!;
  await pool.query("UPDATE head SET at_ms = $1", [91 * 86_400_000]);
  await compactChanges(pool, 20_001, []);
  const { rows } = await pool.query("SELECT seq FROM state_snapshots ORDER BY seq");
  expect(rows).toEqual([{ seq: 1800 }, { seq: 20_001 }]);
  expect((await pool.query("SELECT FROM cell_versions WHERE until_seq < 1800")).rowCount).toBe(0);
  await expect(expiredSnapshot.readEntries(["P"])).rejects.toMatchObject({ code: "snapshot_not_found" });
});
