import { hash, randomUUID } from "node:crypto";
import { closeSync, fdatasync, fdatasyncSync, fstatSync, mkdirSync, openSync, rmSync, writeSync } from "node:fs";
import { lstat, readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { syncDirectory } from "../../shared/sync-directory.ts";

const EXTENSION = ".head";
const FLUSH_INTERVAL_MS = 1000;
const MAX_READ_ATTEMPTS = 3;

/** A signed checkpoint, with the log time of its last event. */
export interface SavedCheckpoint {
  checkpoint: string;
  atMs: number;
}

/** The first line is a checksum and the second is JSON. Any further bytes remain from a longer, earlier record. */
function encodeRecord({ checkpoint, atMs }: SavedCheckpoint): string {
  const json = JSON.stringify({ checkpoint, atMs });
  return `${hash("sha256", json)}\n${json}\n`;
}

async function readRecord(path: string): Promise<SavedCheckpoint | undefined> {
  // A read that overlaps the owner's write can return parts of two records.
  for (let attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
    const [checksum, json = ""] = (await readFile(path, "utf8")).split("\n");
    if (checksum === hash("sha256", json)) return JSON.parse(json) as SavedCheckpoint;
  }
  return undefined;
}

function ignoreMissingFile(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
  return undefined;
}

/** Reads the file of every process in `directories`. A file that another user could have planted is skipped. */
export async function readCheckpointFiles(directories: string[]): Promise<(SavedCheckpoint & { path: string })[]> {
  const saved = [];
  for (const directory of directories) {
    const stats = await stat(directory).catch(() => undefined);
    if (!stats?.isDirectory()) continue;
    const isWorldWritable = process.platform !== "win32" && (stats.mode & 0o002) !== 0;
    const names = await readdir(directory).catch((): string[] => []);
    for (const name of names.filter((candidate) => candidate.endsWith(EXTENSION))) {
      const path = join(directory, name);
      if (isWorldWritable && (await lstat(path).catch(ignoreMissingFile))?.uid !== process.getuid?.()) continue;
      const record = await readRecord(path).catch(ignoreMissingFile);
      if (record) saved.push({ ...record, path });
    }
  }
  return saved;
}

/**
 * This process's newest checkpoint, in a file of its own that is overwritten in place. `write` returns once the kernel
 * has the record, so it survives `kill -9`. It reaches the disk within `FLUSH_INTERVAL_MS`, off the commit path.
 */
export class CheckpointFile {
  readonly #directory: string;
  readonly #path: string;
  readonly #onError: (error: unknown) => void;
  readonly #timer: NodeJS.Timeout;
  #descriptor: number;
  #record: string | undefined;
  #isDirty = false;
  #flushing: Promise<void> | undefined;

  /** Throws if `directory` is not writable. Later errors go to `onError`. */
  constructor(directory: string, onError: (error: unknown) => void) {
    this.#directory = directory;
    this.#path = join(directory, randomUUID() + EXTENSION);
    this.#onError = onError;
    this.#descriptor = this.#openFile();
    this.#timer = setInterval(() => {
      this.#flushing ??= this.#flushRecord()
        .catch(onError)
        .finally(() => (this.#flushing = undefined));
    }, FLUSH_INTERVAL_MS).unref();
  }

  write(saved: SavedCheckpoint): void {
    this.#record = encodeRecord(saved);
    this.#isDirty = true;
    try {
      writeSync(this.#descriptor, this.#record, 0);
    } catch (error) {
      this.#onError(error);
    }
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#flushing;
    fdatasyncSync(this.#descriptor);
    closeSync(this.#descriptor);
    if (this.#record === undefined) rmSync(this.#path, { force: true });
  }

  #openFile(): number {
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    const descriptor = openSync(this.#path, "w", 0o600);
    syncDirectory(this.#directory);
    return descriptor;
  }

  async #flushRecord(): Promise<void> {
    if (this.#record === undefined) return;
    // Another replica has deleted the file as outdated.
    if (fstatSync(this.#descriptor).nlink === 0) {
      const deletedDescriptor = this.#descriptor;
      this.#descriptor = this.#openFile();
      closeSync(deletedDescriptor);
      writeSync(this.#descriptor, this.#record, 0);
    } else if (!this.#isDirty) return;
    this.#isDirty = false;
    await promisify(fdatasync)(this.#descriptor);
  }
}
