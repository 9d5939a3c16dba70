import { readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type pg from "pg";
import { compareWithCheckpoint, findStoreLoss, findTopicLoss } from "../../audit-store/pipeline/check.ts";
import { readPositions } from "../../audit-store/pipeline/outbox.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import type { Loss } from "../../db/head-status.ts";
import { readCheckpointFiles, type CheckpointFile, type SavedCheckpoint } from "../../journal/loss/checkpoint-files.ts";
import type { Comparison, Witness } from "../../journal/loss/loss-guard.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { Keyring, parseCheckpoint } from "../../merkle/index.ts";
import { withTimeout } from "../../shared/timeout.ts";

const RECONNECT_TIMEOUT_MS = 2000;
/** A file this much older than the newest one, in log time, belongs to a process that has exited. */
const OUTDATED_FILE_AGE_MS = 3_600_000;

export interface WitnessOptions {
  journal: pg.Pool;
  store: AuditStore;
  /** The log's name and verifier keys. */
  origin: string;
  keys: readonly string[];
  kafka?: KafkaSettings;
  /** The directories that replicas save their checkpoints in. */
  directories: string[];
  /** This process's files. If there is none, no file is deleted either. */
  files: CheckpointFile[];
  /** The directory that the archiver copies checkpoints to. */
  exportDirectory?: string;
}

/** Returns the largest checkpoint in `directory`, if a key of the log signed it. */
async function readLatestExport(directory: string, keyring: Keyring): Promise<SavedCheckpoint | undefined> {
  const names = await readdir(directory).catch((): string[] => []);
  const name = names
    .filter((candidate) => candidate.endsWith(".checkpoint"))
    .toSorted()
    .at(-1);
  if (name === undefined) return undefined;
  const path = join(directory, name);
  try {
    const checkpoint = await readFile(path, "utf8");
    return keyring.findSigningKey(parseCheckpoint(checkpoint)) && { checkpoint, atMs: (await stat(path)).mtimeMs };
  } catch {
    // The archiver was killed before it had written the whole file.
    return undefined;
  }
}

/** Compares the journal with every checkpoint that is kept outside its database. */
export class CheckpointWitness implements Witness {
  readonly #options: WitnessOptions;
  /** The newest checkpoint that this process has seen. */
  #latest: SavedCheckpoint | undefined;
  /** The checkpoints that the journal extended at the last comparison. */
  #verifiedCheckpoints = new Set<string>();
  #hasCompared = false;

  constructor(options: WitnessOptions) {
    this.#options = options;
  }

  save({ checkpoint, atMs }: SavedCheckpoint): void {
    this.#latest = { checkpoint, atMs };
    for (const file of this.#options.files) file.write(this.#latest);
  }

  async compare(): Promise<Comparison> {
    // After startup, callers are waiting, and a stop may be among them.
    const comparison = await (this.#hasCompared
      ? withTimeout(this.#compareAll(), RECONNECT_TIMEOUT_MS, "The comparison with the saved checkpoints")
      : this.#compareAll());
    this.#hasCompared = true;
    return comparison;
  }

  async #compareAll(): Promise<Comparison> {
    const { journal, store, origin, directories, files } = this.#options;
    const stored = (await readCheckpointFiles(directories)).filter(({ checkpoint }) =>
      checkpoint.startsWith(`${origin}\n`),
    );
    const saved = [...stored, ...(this.#latest ? [{ ...this.#latest, path: "this process's memory" }] : [])];
    saved.sort((a, b) => b.atMs - a.atMs);
    const latestAtMs = saved[0]?.atMs ?? 0;
    const acknowledgedMs = (await readPositions(journal)).status.acknowledged?.atMs ?? 0;

    const verifiedCheckpoints = new Set<string>();
    for (const { checkpoint, atMs, path } of saved) {
      if (atMs < acknowledgedMs || verifiedCheckpoints.has(checkpoint)) continue;
      if (!this.#isCoveredByLatest(checkpoint)) {
        const loss = await compareWithCheckpoint(journal, store, checkpoint, `the checkpoint in ${path}`);
        if (loss) return { loss, acknowledgedMs, latestAtMs };
      }
      verifiedCheckpoints.add(checkpoint);
    }
    const loss = await this.#findPipelineLoss(acknowledgedMs);
    if (loss) return { loss, acknowledgedMs, latestAtMs };

    this.#verifiedCheckpoints = verifiedCheckpoints;
    const outdated = files.length > 0 ? stored.filter(({ atMs }) => atMs < latestAtMs - OUTDATED_FILE_AGE_MS) : [];
    await Promise.allSettled(outdated.map(({ path }) => rm(path)));
    return { loss: undefined, acknowledgedMs, latestAtMs };
  }

  /**
   * Whether a journal that extends `#latest` also extends `checkpoint`. A verified checkpoint can be larger than
   * `#latest`, if the connection failed before the next head was saved.
   */
  #isCoveredByLatest(checkpoint: string): boolean {
    if (!this.#latest || !this.#verifiedCheckpoints.has(checkpoint)) return false;
    return parseCheckpoint(checkpoint).size < parseCheckpoint(this.#latest.checkpoint).size;
  }

  /** Compares the journal with the audit store and, at startup, with the topic and the exported checkpoints. */
  async #findPipelineLoss(acknowledgedMs: number): Promise<Loss | undefined> {
    const { journal, store, kafka, keys, exportDirectory } = this.#options;
    const storeLoss = findStoreLoss(journal, store, acknowledgedMs);
    // A running service must survive an outage of the audit store, which the saved checkpoints are ahead of.
    if (this.#latest) return withTimeout(storeLoss, RECONNECT_TIMEOUT_MS / 2, "The audit store").catch(() => undefined);

    const keyring = new Keyring(keys);
    const loss = (await storeLoss) ?? (kafka && (await findTopicLoss(journal, kafka, keyring, acknowledgedMs)));
    if (loss || exportDirectory === undefined) return loss;
    const exported = await readLatestExport(exportDirectory, keyring);
    return exported && exported.atMs >= acknowledgedMs
      ? compareWithCheckpoint(journal, store, exported.checkpoint, `a checkpoint in ${exportDirectory}`)
      : undefined;
  }
}
