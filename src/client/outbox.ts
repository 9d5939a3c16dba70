// Delivers results to Warden. The Python client's outbox uses the same files.
import { hash, randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "./api.ts";
import { NoVerdict } from "./errors.ts";
import { generateBackoffDelays, resolveUrl, type Connection } from "./transport.ts";
import type { ResultRequest } from "./wire.ts";

interface OutboxEntry {
  id: string;
  result: ResultRequest;
}

const MAX_FILE_AGE_MS = 30 * 86_400_000;

/** Saves each result that Warden did not receive to a file, and retries it until Warden responds. */
export class Outbox {
  readonly #api: Api;
  readonly #directory: string;
  /** Undelivered results by file path. */
  readonly #queue = new Map<string, OutboxEntry>();
  #isLoaded = false;
  #isDraining = false;

  constructor(api: Api, connection: Connection) {
    const { WARDEN_OUTBOX, XDG_STATE_HOME } = process.env;
    const root =
      connection.outboxDirectory ??
      (WARDEN_OUTBOX || join(XDG_STATE_HOME || join(getHomeDirectory(), ".local/state"), "warden/outbox"));
    this.#api = api;
    this.#directory = join(root, hash("sha256", resolveUrl(connection)).slice(0, 16));
  }

  /** Returns any error instead of throwing it, because the tool has run and the caller needs its result. */
  async deliverResult(id: string, result: ResultRequest): Promise<unknown> {
    try {
      await this.#api.report(id, result);
      return undefined;
    } catch (error) {
      const path = join(this.#directory, `${randomUUID()}.json`);
      await this.#saveFile(path, { id, result });
      this.#queue.set(path, { id, result });
      void this.#drainQueue();
      return error;
    }
  }

  /** On the first call, starts to deliver the results that an earlier process saved. */
  resumeDelivery(): void {
    if (this.#isLoaded) return;
    this.#isLoaded = true;
    void this.#loadFiles().then(() => this.#drainQueue());
  }

  async #drainQueue(): Promise<void> {
    if (this.#isDraining) return;
    this.#isDraining = true;
    const delays = generateBackoffDelays();
    // The iterator also visits entries that are added during the loop.
    for (const [path, entry] of this.#queue) {
      const isFinished = await this.#retryDelivery(path, entry);
      this.#queue.delete(path);
      if (isFinished) continue;
      this.#queue.set(path, entry);
      await sleep(delays.next().value, undefined, { ref: false });
    }
    this.#isDraining = false;
  }

  /** Returns false if the result must be sent again. */
  async #retryDelivery(path: string, { id, result }: OutboxEntry): Promise<boolean> {
    try {
      await this.#api.report(id, result, { retryForMs: 0 });
    } catch (error) {
      if (!(error instanceof NoVerdict) || error.code === "bad_answer" || [401, 503].includes(error.status))
        return false;
      // The file may belong to a tool server on another surface.
      if ([403, 404].includes(error.status)) return true;
      // An invalid reference must not leave the hold open.
      const reducedJson = JSON.stringify(result, (name, value: unknown) => (name === "ledger_ref" ? undefined : value));
      if (error.status === 400 && reducedJson !== JSON.stringify(result))
        return this.#retryDelivery(path, { id, result: JSON.parse(reducedJson) as ResultRequest });
      process.emitWarning(`Warden rejected the result of decision ${id}: ${error.message}`);
    }
    await rm(path, { force: true }).catch(() => {});
    return true;
  }

  async #saveFile(path: string, entry: OutboxEntry): Promise<void> {
    try {
      await mkdir(this.#directory, { recursive: true, mode: 0o700 });
      await writeFile(path, JSON.stringify(entry), { flag: "wx", flush: true });
    } catch (error) {
      process.emitWarning(`The result of decision ${entry.id} is retried from memory only: ${String(error)}`);
    }
  }

  async #loadFiles(): Promise<void> {
    for (const name of await readdir(this.#directory).catch(() => [])) {
      const path = join(this.#directory, name);
      if (!name.endsWith(".json")) continue;
      try {
        if (Date.now() - (await stat(path)).mtimeMs > MAX_FILE_AGE_MS) await rm(path);
        else {
          const { id, result } = JSON.parse(await readFile(path, "utf8")) as Partial<OutboxEntry>;
          if (id && result) this.#queue.set(path, { id, result });
        }
      } catch {
        // Another process is writing or deleting the file.
      }
    }
  }
}

/** `homedir` throws in a container whose user id has no passwd entry. */
function getHomeDirectory(): string {
  try {
    return homedir();
  } catch {
    return "/";
  }
}
