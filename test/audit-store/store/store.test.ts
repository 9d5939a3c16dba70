import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { AuditStore } from "../../../src/audit-store/store/store.ts";
import { insertBlocks } from "../../../src/audit-store/store/write.ts";
import { proveEvent } from "../../../src/audit/verify/event.ts";
import { verifyStore } from "../../../src/audit/verify/store.ts";
import { runTransaction } from "../../../src/db/database.ts";
import {
  hashLeaf,
  parseCheckpoint,
  listPerfectSubtrees,
  Tree,
  verifyConsistency,
  verifyInclusion,
} from "../../../src/merkle/index.ts";
import {
  collectItems,
  createDatabaseFactory,
  generateLogKey,
  START_MS,
  tamperWithStore,
  TestLog,
  getEventTime,
} from "../../support/log.ts";

const db = createDatabaseFactory();
const log = new TestLog()
  .addHeartbeat()
  .addBatches([1, 200, 7])
  .addBatches([3], "x".repeat(70_000))
  .addBatches([64, 1, 130]);
let store: AuditStore;
beforeAll(async () => {
  store = await log.archive(await db.createStore());
});
afterAll(db.close);

test("returns events byte for byte, by position list, by range and through SQL", async () => {
  const seqs = [406, 0, 209, 65, 66, 209];
  expect(await store.readLines([...seqs, 407, 2 ** 50])).toEqual(seqs.map((seq) => log.lines[seq]));
  for (const [first, end] of [
    [0, 407],
    [65, 67],
    [100, 300],
    [406, 999],
    [9, 9],
    [500, 600],
  ]) {
    expect(await collectItems(store.scanEvents(first, end))).toEqual(
      log.lines.slice(first, end).map((line) => JSON.parse(line)),
    );
  }
  const { rows } = await store.pool.query("SELECT event FROM audit_log ORDER BY seq");
  expect(rows.map(({ event }) => event)).toEqual(log.lines);
});

test("finds the first event at or after a timestamp", async () => {
  const seqs = await Promise.all(
    [-5000, 0, 1, 66_000, 406_000, 406_001].map((ms) => store.findSeqAtTime(START_MS + ms)),
  );
  expect(seqs).toEqual([0, 0, 1, 66, 406, 407]);
});

test("proofs verify against every signed checkpoint", async () => {
  const heads = log.batches.map(({ checkpoint }) => parseCheckpoint(checkpoint));
  for (const head of heads) {
    for (let seq = head.size - 1; seq >= 0; seq -= 37) {
      expect(
        verifyInclusion(hashLeaf(log.lines[seq]!), seq, await store.buildInclusionProof(seq, head.size), head),
      ).toBe(true);
    }
    for (const earlierHead of heads.filter(({ size }) => size <= head.size)) {
      expect(verifyConsistency(earlierHead, await store.buildConsistencyProof(earlierHead.size, head.size), head)).toBe(
        true,
      );
    }
  }
});

test.each(["audit_blocks", "audit_blocks_0", "audit_keys", "audit_quarantine", "audit_conflicts"])(
  "%s rejects UPDATE, DELETE and TRUNCATE, even from its owner",
  async (table) => {
    const { fields } = await store.pool.query(`SELECT * FROM ${table} LIMIT 0`);
    for (const sql of [`UPDATE ${table} SET ${fields[0]!.name} = 0`, `DELETE FROM ${table}`, `TRUNCATE ${table}`]) {
      await expect(store.pool.query(sql)).rejects.toThrow(/insert-only/);
    }
  },
);

test("a role with only INSERT and SELECT can archive events and create a new partition", async () => {
  const owner = await db.createStore();
  const role = `writer_${Date.now()}`;
  await owner.pool.query(
    `CREATE ROLE ${role} LOGIN PASSWORD 'p'; GRANT INSERT, SELECT ON ALL TABLES IN SCHEMA public TO ${role}`,
  );
  const writer = new AuditStore(
    db.openPool(Object.assign(new URL(owner.pool.url), { username: role, password: "p" }).href),
  );
  expect(await (await log.archive(writer)).readSize()).toBe(log.size);

  const first = 10_000_000 - 10;
  const before = new Tree(
    first,
    listPerfectSubtrees({ first: 0, end: first }).map(() => hashLeaf("peak")),
  );
  const lines = log.lines.slice(0, 100).map((line) => Buffer.from(line));
  const chunk = { previousTree: before, lines, leaves: lines.map(hashLeaf), checkpoint: { text: "" } };
  await runTransaction(writer.pool, (client) => insertBlocks(client, chunk, null));
  expect(await writer.readLines([first, first + 99])).toEqual([log.lines[0], log.lines[99]]);
  await expect(owner.pool.query("TRUNCATE audit_blocks_1")).rejects.toThrow(/insert-only/);
});

test("an unmodified store verifies", async () => {
  const verdict = await verifyStore(store, { keys: log.keys, externalCheckpoints: [log.getSavedCheckpoint()] });
  expect(verdict).toMatchObject({
    ok: true,
    proven: { events: 407, until: getEventTime(406) },
    outside: [{ agrees: true }],
  });
  expect(await proveEvent(store, 70, log.keys)).toMatchObject({ verified: true, line: log.lines[70] });
});

const EDIT = "events = overlay(events PLACING 'X' FROM line_ends[5] - 5)";
const NEW_LEAF = `leaves = overlay(leaves PLACING sha256('\\x00'::bytea ||
  substring(events FROM line_ends[4] + 1 FOR line_ends[5] - line_ends[4] - 1)) FROM 129)`;
const buildUpdateSql = (assignments: string, first = 66) =>
  `UPDATE audit_blocks SET ${assignments} WHERE first_seq = ${first}`;

test.each([
  ["an edited event", buildUpdateSql(EDIT), "altered", 70],
  [
    "an edited event with a recomputed leaf hash",
    `${buildUpdateSql(EDIT)}; ${buildUpdateSql(NEW_LEAF)}`,
    "bad_hashes",
    2,
  ],
  ["a deleted block", "DELETE FROM audit_blocks WHERE first_seq = 66", "missing", 66],
  ["a wrong line offset", buildUpdateSql("line_ends[3] = line_ends[3] - 9"), "bad_hashes", 66],
  ["a wrong timestamp", buildUpdateSql("last_at_ms = 0"), "bad_hashes", 66],
  ["a truncated log", "DELETE FROM audit_blocks WHERE first_seq >= 277", "truncated", 277],
  ["a removed last checkpoint", buildUpdateSql("checkpoint = NULL", 405), "bad_signature", 277],
])("%s is detected at its position", async (_, sql, kind, seq) => {
  const tamperedStore = await log.archive(await db.createStore());
  await tamperWithStore(tamperedStore, sql);
  const verdict = await verifyStore(tamperedStore, {
    keys: log.keys,
    externalCheckpoints: kind === "truncated" ? [log.getSavedCheckpoint()] : [],
  });
  expect([verdict.ok, verdict.faults[0]]).toMatchObject([false, { kind, seq }]);
  expect(verdict.proven.end).toBeLessThanOrEqual(seq);
  if (kind === "altered") expect(await proveEvent(tamperedStore, 70, log.keys)).toMatchObject({ verified: false });
  if (kind === "missing") await expect(collectItems(tamperedStore.scanEvents())).rejects.toThrow(/lacks event 66/);
});

test("after two rotations the store verifies with any of its keys, and no other", async () => {
  const [a, b, c] = [generateLogKey(), generateLogKey(), generateLogKey()];
  const rotated = new TestLog([a])
    .addHeartbeat()
    .addBatches([5])
    .addHeartbeat([a, b])
    .addBatches([5])
    .addHeartbeat([b])
    .addBatches([5]);
  rotated.addHeartbeat([b, c]).addHeartbeat([c]).addBatches([5]);
  const archived = await rotated.archive(await db.createStore(), new TestLog([a]).keys);
  for (const key of [a, b, c]) {
    expect(await verifyStore(archived, { keys: new TestLog([key]).keys })).toMatchObject({
      ok: true,
      proven: { events: 25 },
    });
  }
  expect(await verifyStore(archived, { keys: new TestLog().keys })).toMatchObject({ ok: false, proven: { events: 0 } });
});
