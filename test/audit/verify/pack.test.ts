import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { readPackEvents } from "../../../src/audit/pack/read.ts";
import { writePack } from "../../../src/audit/pack/write.ts";
import { planPack } from "../../../src/audit/pack/source.ts";
import type { AuditStore } from "../../../src/audit-store/store/store.ts";
import { verifyPack } from "../../../src/audit/verify/pack.ts";
import { SlotTable } from "../../../src/audit/verify/slot-table.ts";
import { formatVerdict } from "../../../src/audit/verify/text.ts";
import { hashLeaf } from "../../../src/merkle/index.ts";
import { generateHistory } from "../../support/history.ts";
import {
  collectItems,
  createDatabaseFactory,
  exportPack,
  generateLogKey,
  START_MS,
  TestLog,
  getEventTime,
} from "../../support/log.ts";
import { createScratchDirectory } from "../../support/scratch.ts";

const db = createDatabaseFactory();
const log = new TestLog().addHeartbeat().addBatches([9, 90]);
const earlyCheckpoint = log.getSavedCheckpoint();
log.addBatches([100]);
const { keys } = log;
let store: AuditStore;
let pack: string;
beforeAll(async () => {
  store = await log.archive(await db.createStore());
  pack = await exportPack(store);
});
afterAll(db.close);

/** Copies a pack and applies each change to the named file. A change of null removes the file. */
function copyWithChanges(changes: Record<string, ((text: string) => string) | null>, from = pack) {
  const directory = createScratchDirectory();
  cpSync(from, directory, { recursive: true });
  for (const [name, change] of Object.entries(changes)) {
    const path = join(directory, name);
    if (change) writeFileSync(path, change(readFileSync(path, "latin1")), "latin1");
    else rmSync(path);
  }
  return directory;
}
const changeLines = (change: (lines: string[]) => string[]) => ({
  "events.jsonl": (text: string) =>
    change(text.split("\n").slice(0, -1))
      .map((line) => `${line}\n`)
      .join(""),
});
const editLine = (index: number) =>
  changeLines((lines) => lines.with(index, lines[index]!.replace("expired", "missing")));

test("a whole pack holds the exact lines and verifies", async () => {
  expect(readFileSync(join(pack, "events.jsonl"), "utf8")).toBe(`${log.lines.join("\n")}\n`);
  expect(await collectItems(readPackEvents(pack))).toHaveLength(200);
  const proven = { first: 0, end: 200, events: 200, until: getEventTime(199) };
  expect(
    await verifyPack(pack, { keys, externalCheckpoints: [earlyCheckpoint, log.getSavedCheckpoint()] }),
  ).toMatchObject({ ok: true, proven });
  expect(await verifyPack(copyWithChanges({ leaves: null, "manifest.json": null }), { keys })).toMatchObject({
    ok: true,
    proven,
  });
});

test.each([
  ["edited", editLine(57), "altered", 57, "Line 58 of events.jsonl differs"],
  [
    "given another seq",
    changeLines((lines) => lines.with(57, lines[57]!.replace('"seq":57', '"seq":3'))),
    "altered",
    57,
    "Line 58",
  ],
  ["removed", changeLines((lines) => lines.toSpliced(57, 1)), "missing", 57, "Event 57 is missing"],
  ["removed from the start", changeLines((lines) => lines.slice(1)), "missing", 0, "Event 0 is missing"],
  ["removed from the end", changeLines((lines) => lines.slice(0, -3)), "missing", 197, "Events 197 to 199 are missing"],
  ["swapped", changeLines((lines) => lines.toSpliced(57, 2, lines[58]!, lines[57]!)), "reordered", 57, "Line 59"],
  [
    "repeated",
    changeLines((lines) => lines.toSpliced(57, 0, lines[20]!)),
    "repeated",
    57,
    "Line 58 of events.jsonl repeats event 20",
  ],
  [
    "inserted",
    changeLines((lines) => lines.toSpliced(57, 0, "{}")),
    "forged",
    57,
    "Line 58 of events.jsonl was inserted",
  ],
  ["appended", changeLines((lines) => [...lines, lines[199]!.replaceAll("199", "200")]), "unsealed", 200, "Line 201"],
])(
  "a line that is %s fails verification, which reports its position and the proven range",
  async (_, changes, kind, seq, expectedMessage) => {
    const verdict = await verifyPack(copyWithChanges(changes), { keys });
    expect(verdict).toMatchObject({ ok: false, fault_count: 1, faults: [{ kind, seq }], proven: { events: seq } });
    expect(verdict.proven.until).toBe(seq === 0 ? null : getEventTime(seq - 1));
    expect(formatVerdict(verdict)[1]).toContain(expectedMessage);
  },
);

test("any change to the events fails verification, and no changed event is reported as proven", async () => {
  const original = readFileSync(join(pack, "events.jsonl"), "latin1");
  const splice = fc.tuple(fc.nat(original.length - 2), fc.nat(400), fc.constantFrom("", "\n", "7", " ", "\r", "\xff"));
  const property = fc.asyncProperty(splice, fc.boolean(), async ([index, deleteCount, insertedText], withLeaves) => {
    const text = original.slice(0, index) + insertedText + original.slice(index + deleteCount);
    fc.pre(text !== original && `${text}\n` !== original);
    const verdict = await verifyPack(
      copyWithChanges({ "events.jsonl": () => text, ...(!withLeaves && { leaves: null }) }),
      {
        keys,
      },
    );
    const firstChangedLine = original.split("\n").findIndex((line, i) => line !== text.split("\n")[i]);
    expect(verdict.ok).toBe(false);
    expect(verdict.proven.events).toBe(withLeaves ? Math.min(200, firstChangedLine < 0 ? 200 : firstChangedLine) : 0);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test.each([
  ["an untrusted key", {}, new TestLog().keys, /is signed by warden.test\/log\+\w{8}, not by/],
  ["a lowered size", { checkpoint: (text) => text.replace("\n200\n", "\n199\n") }, keys, /does not verify/],
  ["no checkpoint", { checkpoint: null }, keys, /checkpoint cannot be read/],
  ["no events", { "events.jsonl": null }, keys, /Events 0 to 199 are missing/],
  ["an edit and no leaves", { ...editLine(57), leaves: null }, keys, /cannot be located/],
  [
    "truncated events and leaves",
    { ...changeLines((lines) => lines.slice(0, 150)), leaves: (text) => text.slice(0, 150 * 32) },
    keys,
    /150, not 200/,
  ],
  ["converted line ends", changeLines((lines) => lines.map((line) => `${line}\r`)), keys, /First fault: .* CR LF/],
  ["a byte order mark", { "events.jsonl": (text) => `\xef\xbb\xbf${text}` }, keys, /First fault: .* byte order mark/],
])("%s proves nothing", async (_, changes, trustedKeys, expectedMessage) => {
  const verdict = await verifyPack(copyWithChanges(changes), { keys: trustedKeys });
  expect(verdict).toMatchObject({ ok: false, proven: { events: 0 } });
  expect(formatVerdict(verdict).join("\n")).toMatch(expectedMessage);
});

test("a checkpoint and a manifest that a Windows editor saved still verify", async () => {
  const addBomAndCrlf = (text: string) => `\xef\xbb\xbf${text.replaceAll("\n", "\r\n")}`;
  expect(
    (await verifyPack(copyWithChanges({ checkpoint: addBomAndCrlf, "manifest.json": addBomAndCrlf }), { keys })).ok,
  ).toBe(true);
});

test("a damaged leaves file or manifest is reported, and the events are proven without it", async () => {
  for (const changes of [{ leaves: (text: string) => text.slice(1) }, { "manifest.json": () => "[" }]) {
    const verdict = await verifyPack(copyWithChanges(changes), { keys });
    expect(verdict).toMatchObject({ ok: false, faults: [{ kind: "bad_file" }], proven: { events: 200 } });
  }
});

test("only an external checkpoint detects a history that the key holder rewrote or truncated", async () => {
  const rewritten = await exportPack(
    await log
      .fork(3)
      .addBatches([100], "rewritten")
      .archive(await db.createStore()),
  );
  expect((await verifyPack(rewritten, { keys })).ok).toBe(true);
  expect(
    await verifyPack(rewritten, { keys, externalCheckpoints: [log.getSavedCheckpoint(), earlyCheckpoint] }),
  ).toMatchObject({
    faults: [{ kind: "rewritten", seq: 100 }],
    proven: { events: 100 },
    outside: [
      { size: 100, agrees: true },
      { size: 200, agrees: false },
    ],
  });
  const truncated = await exportPack(await log.fork(3).archive(await db.createStore()));
  expect((await verifyPack(truncated, { keys, externalCheckpoints: [log.getSavedCheckpoint()] })).faults).toMatchObject(
    [{ kind: "truncated", seq: 100 }],
  );
  const foreign = new TestLog().addBatches([50], "another log").getSavedCheckpoint();
  expect((await verifyPack(pack, { keys, externalCheckpoints: [foreign] })).faults).toMatchObject([
    { kind: "bad_checkpoint" },
  ]);
});

describe("a period", () => {
  const createPeriod = (from?: number, to?: number) => ({
    fromMs: from && START_MS + from * 1000,
    toMs: to && START_MS + to * 1000,
  });

  test.each([
    [120, 150, 120, 150],
    [undefined, 64, 0, 64],
    [128, undefined, 128, 200],
    [30.2, 30.7, 31, 31],
    [500, 600, 200, 200],
  ])("from %s to %s holds just its events, and verifies", async (from, to, first, end) => {
    const directory = await exportPack(store, createPeriod(from, to));
    expect((await collectItems(readPackEvents(directory))).map((event) => JSON.stringify(event))).toEqual(
      log.lines.slice(first, end),
    );
    const verdict = await verifyPack(directory, { keys });
    expect(verdict).toMatchObject({ ok: true, checkpoint: { size: 200 } });
    expect(formatVerdict(verdict).join()).toContain("only PART of the log");
  });

  test("fails verification if a line is removed or the manifest's range is changed", async () => {
    const directory = await exportPack(store, createPeriod(120, 150));
    const truncatedPack = copyWithChanges(
      changeLines((lines) => lines.slice(0, -1)),
      directory,
    );
    expect((await verifyPack(truncatedPack, { keys })).faults).toMatchObject([{ kind: "missing", seq: 149 }]);
    for (const change of [
      { to: getEventTime(170) },
      { from: getEventTime(100) },
      { to: undefined },
      { first: 121 },
      { end: 149 },
    ]) {
      const changedPack = copyWithChanges(
        { "manifest.json": (text) => JSON.stringify({ ...JSON.parse(text), ...change }) },
        directory,
      );
      expect((await verifyPack(changedPack, { keys })).ok).toBe(false);
    }
  });

  test("is checked against an earlier checkpoint by a consistency proof", async () => {
    const verdictWithoutProof = await verifyPack(await exportPack(store, createPeriod(120, 150)), {
      keys,
      externalCheckpoints: [earlyCheckpoint],
    });
    expect(verdictWithoutProof.faults[0]?.message).toMatch(/Export with --checkpoint/);
    const directory = await exportPack(store, { ...createPeriod(120, 150), ties: [100] });
    expect(
      (await verifyPack(directory, { keys, externalCheckpoints: [earlyCheckpoint, log.getSavedCheckpoint()] })).ok,
    ).toBe(true);
    const other = log.fork(2).addBatches([90], "rewritten").getSavedCheckpoint();
    expect((await verifyPack(directory, { keys, externalCheckpoints: [other] })).faults).toMatchObject([
      { kind: "rewritten" },
    ]);
  });
});

test("after rotation a pack verifies with the old key or the new, but a retired key cannot extend it", async () => {
  const [a, b] = [generateLogKey(), generateLogKey()];
  const [old, recent] = [new TestLog([a]).keys, new TestLog([b]).keys];
  const rotated = new TestLog([a]).addHeartbeat().addBatches([5]);
  const savedCheckpoint = rotated.getSavedCheckpoint();
  rotated.addHeartbeat([a, b]).addBatches([5]).addHeartbeat([b]).addBatches([20]);
  const archived = await rotated.archive(await db.createStore(), old);
  for (const directory of [
    await exportPack(archived),
    await exportPack(archived, { fromMs: START_MS + 20_000, ties: [6] }),
  ]) {
    for (const trustedKeys of [old, recent])
      expect((await verifyPack(directory, { keys: trustedKeys, externalCheckpoints: [savedCheckpoint] })).ok).toBe(
        true,
      );
  }
  const extended = await exportPack(await rotated.fork(6, [a]).addBatches([3]).archive(archived, old));
  expect((await verifyPack(extended, { keys: recent })).faults).toMatchObject([{ kind: "bad_signature" }]);
});

test("a pack includes the bundles that its events used, and fails if one is missing or replaced", async () => {
  const history = await generateHistory({ events: 600, versions: 3 });
  const historyLog = new TestLog();
  historyLog.seal([...history.generateLines()]);
  const archived = await historyLog.archive(await db.createStore());
  const names = history.bundles.map(({ version }) => `${version}.tar.gz`);
  const directory = await exportPack(archived, {}, history.bundles);
  expect(readdirSync(join(directory, "bundles")).sort()).toEqual(names.toSorted());
  const laterPack = await exportPack(
    archived,
    { fromMs: Date.parse(JSON.parse(historyLog.lines[300]!).at) },
    history.bundles,
  );
  expect(readdirSync(join(laterPack, "bundles")).sort()).toEqual(names.slice(1).sort());
  // The events adjacent to these periods refer to policies that the periods do not use.
  const published = historyLog.lines.map((line) => JSON.parse(line)).filter(({ type }) => type === "policy");
  const before = published.map(({ at: index }) => exportPack(archived, { toMs: Date.parse(index) }, history.bundles));
  for (const validPack of [directory, laterPack, ...(await Promise.all(before))])
    expect((await verifyPack(validPack, { keys: historyLog.keys })).ok).toBe(true);
  for (const change of [null, () => readFileSync(join(directory, "bundles", names[0]!), "latin1")]) {
    const verdict = await verifyPack(copyWithChanges({ [`bundles/${names[1]}`]: change }, directory), {
      keys: historyLog.keys,
    });
    expect(verdict.faults).toMatchObject([{ kind: "bad_file" }]);
  }
});

test("an export overwrites nothing, and leaves no files when it is interrupted", async () => {
  await expect(exportPack(store, {}, [], pack)).rejects.toThrow(/never overwritten/);
  const directory = createScratchDirectory();
  async function* failAfterFirstLine() {
    yield await Promise.resolve(Buffer.from(`${log.lines[0]}\n`));
    throw new Error("interrupted");
  }
  const source = {
    getPlan: () => planPack(store),
    streamEvents: failAfterFirstLine,
    streamLeaves: failAfterFirstLine,
    fetchBundle: () => Promise.resolve(Buffer.of()),
  };
  await expect(writePack(directory, source)).rejects.toThrow("interrupted");
  expect(readdirSync(directory)).toEqual([]);
  await expect(
    collectItems(readPackEvents(copyWithChanges(changeLines((lines) => lines.toSpliced(5, 1))))),
  ).rejects.toThrow(/Line 6 .* event 5 was expected/);
});

test("slots that were spilled to disk are read back unchanged", () => {
  const slots = new SlotTable(2);
  const seqs = Array.from({ length: 300 }, (_, i) => (i * 7919) % 20_000);
  for (const seq of seqs) slots.setLeaf(seq, hashLeaf(`${seq}`));
  for (const seq of seqs) slots.markSeen(seq, seq);
  expect(seqs.map((seq) => [slots.getLeaf(seq), slots.getEventTime(seq), slots.getRoot(seq)])).toEqual(
    seqs.map((seq) => [hashLeaf(`${seq}`), seq, undefined]),
  );
  expect([slots.getLeaf(1), slots.getLeaf(2 ** 50)]).toEqual([undefined, undefined]);
  slots.close();
});
