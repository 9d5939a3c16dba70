import { generateKeyPairSync, type KeyObject } from "node:crypto";
import type { Pool } from "pg";
import type { OutgoingMessage } from "../../src/kafka/records.ts";
import { streamEventBytes, streamLeafBytes, planPack, type PackRequest } from "../../src/audit/pack/source.ts";
import { writePack } from "../../src/audit/pack/write.ts";
import { Archive } from "../../src/audit-store/pipeline/archive.ts";
import { batchToMessages } from "../../src/audit-store/pipeline/outbox.ts";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import { AUDIT_MIGRATIONS, JOURNAL_MIGRATIONS, openPool } from "../../src/db/database.ts";
import { createSigner, Keyring, parseCheckpoint, sealBatch } from "../../src/merkle/index.ts";
import { packBundle, type Bundle } from "../../src/policy/bundle/index.ts";
import { createMigratedDatabase } from "./postgres.ts";
import { createScratchDirectory } from "./scratch.ts";

export const START_MS = Date.UTC(2026, 0, 1);
export const getEventTime = (seq: number) => new Date(START_MS + seq * 1000).toISOString();
export const generateLogKey = () => generateKeyPairSync("ed25519").privateKey;
export const silentLogger = { info() {}, warn() {}, error() {} };

export interface SealedBatch {
  first: number;
  lines: string[];
  frontier: Buffer;
  seal: Buffer;
  checkpoint: string;
}

/** A signed log that is built without a journal. It has one simple event per second. */
export class TestLog {
  batches: SealedBatch[] = [];
  size = 0;
  privateKeys: KeyObject[];
  #signer;

  constructor(privateKeys = [generateLogKey()]) {
    this.privateKeys = privateKeys;
    this.#signer = createSigner("warden.test/log", privateKeys);
  }

  get keys() {
    return this.#signer.verifierKeys;
  }

  get lines() {
    return this.batches.flatMap((batch) => batch.lines);
  }

  /** The newest checkpoint, in the form that `verify` takes for a saved checkpoint. */
  getSavedCheckpoint() {
    return { name: `kept-${this.size}`, checkpoint: parseCheckpoint(this.batches.at(-1)!.checkpoint) };
  }

  seal(lines: string[]): SealedBatch {
    const frontier = this.batches.at(-1)?.frontier ?? Buffer.alloc(0);
    const batch = { first: this.size, lines, ...sealBatch(frontier, this.size, lines, this.#signer) };
    this.batches.push(batch);
    this.size += lines.length;
    return batch;
  }

  #formatLine(seq: number, type: string, body: object) {
    return JSON.stringify({ v: 1, seq, at: getEventTime(seq), type, id: `evt_${seq}_a`, ...body });
  }

  /** Adds a batch of each size. */
  addBatches(sizes: number[], message = "Zahlung für März") {
    const body = { code: "token_expired", message, action: "decide" };
    for (const size of sizes)
      this.seal(Array.from({ length: size }, (_, i) => this.#formatLine(this.size + i, "refusal", body)));
    return this;
  }

  /** Signs with `privateKeys` from now on, and appends a heartbeat that announces them. */
  addHeartbeat(privateKeys = this.privateKeys) {
    this.privateKeys = privateKeys;
    this.#signer = createSigner("warden.test/log", privateKeys);
    this.seal([this.#formatLine(this.size, "heartbeat", { keys: this.keys })]);
    return this;
  }

  /** A log that shares the first `batches` batches, and by default the keys. */
  fork(batches: number, privateKeys = this.privateKeys) {
    const fork = new TestLog(privateKeys);
    fork.batches = this.batches.slice(0, batches);
    fork.size = fork.lines.length;
    return fork;
  }

  getMessages(): OutgoingMessage[] {
    return this.batches.flatMap(getBatchMessages);
  }

  /** Commits the batches that the journal does not have yet, as the sequencer does. */
  async commit(journal: Pool) {
    const { size } = (await journal.query("SELECT size FROM head")).rows[0];
    for (const batch of this.batches) if (batch.first >= size) await commitBatch(journal, batch);
  }

  /** Archives the batches that the store lacks, in one chunk each. */
  async archive(store: AuditStore, keys = this.keys) {
    const archive = await Archive.open(store, new Keyring(keys));
    for (const batch of this.batches) {
      if (batch.first >= archive.size) await archive.add(addOffsets(getBatchMessages(batch)), null);
    }
    return store;
  }
}

export function getBatchMessages({ first, lines, seal }: SealedBatch) {
  const values = lines.map((line) => Buffer.from(line));
  return batchToMessages(first, values, seal);
}

export const addOffsets = (messages: OutgoingMessage[]) => messages.map((message, offset) => ({ ...message, offset }));

export async function commitBatch(journal: Pool, { first, lines, frontier, seal, checkpoint }: SealedBatch) {
  await journal.query(
    `WITH moved AS (UPDATE head SET size = $2, frontier = $5, checkpoint = $6) INSERT INTO outbox VALUES ($1, $2, $3, $4)`,
    [first, first + lines.length, Buffer.from(lines.join("\n")), seal, frontier, checkpoint],
  );
}

/** Creates databases on demand. `close` ends their pools. */
export function createDatabaseFactory() {
  const pools: Pool[] = [];
  const openTrackedPool = (url: string) => pools[pools.push(openPool(url, { queryTimeoutMs: 60_000 })) - 1]!;
  const openNewDatabase = async (migrationsDirectory: string) => {
    const url = await createMigratedDatabase([migrationsDirectory]);
    return Object.assign(openTrackedPool(url), { url });
  };
  return {
    openPool: openTrackedPool,
    createJournal: () => openNewDatabase(JOURNAL_MIGRATIONS),
    createStore: async () => new AuditStore(await openNewDatabase(AUDIT_MIGRATIONS)),
    close: () => Promise.all(pools.splice(0).map((pool) => pool.end())),
  };
}

/** Runs `sql` with the store's triggers disabled, as a superuser could. */
export async function tamperWithStore(store: AuditStore, sql: string) {
  await store.pool.query(`BEGIN; SET LOCAL session_replication_role = replica; ${sql}; COMMIT`);
}

export async function exportPack(
  store: AuditStore,
  selection: PackRequest = {},
  bundles: Bundle[] = [],
  directory = createScratchDirectory(),
) {
  await writePack(directory, {
    getPlan: () => planPack(store, selection),
    streamEvents: (range) => streamEventBytes(store, range),
    streamLeaves: (range) => streamLeafBytes(store, range),
    fetchBundle: (version) => packBundle(bundles.find((bundle) => bundle.version === version)!),
  });
  return directory;
}

export async function collectItems<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
