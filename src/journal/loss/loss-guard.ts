import { performance } from "node:perf_hooks";
import type { Loss } from "../../db/head-status.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import type { Head } from "../head.ts";
import type { SavedCheckpoint } from "./checkpoint-files.ts";

const RETRY_INTERVAL_MS = 1000;

export interface Comparison {
  loss: Loss | undefined;
  /** The log time of the latest acknowledgement that the comparison took into account, or 0. */
  acknowledgedMs: number;
  /** The latest log time of any saved checkpoint, or 0. */
  latestAtMs: number;
}

export type SavedHead = Omit<Head, "frontier">;

/** Keeps checkpoints outside the database. */
export interface Witness {
  /** Called before the commit is reported to any caller. It must not wait for a disk or throw. */
  save(saved: SavedCheckpoint): void;
  /** Compares the journal with the saved checkpoints. */
  compare(): Promise<Comparison>;
}

export function formatLossMessage({ message }: Loss): string {
  return (
    `The database has lost commits, so calls are refused. ${message} Payments in the lost events could be allowed again. ` +
    'Restore the database to its latest point. If that is impossible, check those payments against the ledger, then run: warden journal acknowledge-loss --reason "..."'
  );
}

/** Tracks whether the journal has been shown to extend every saved checkpoint. */
export class LossGuard {
  readonly #witness: Witness;
  /** The result of the last comparison. A loss in it is shared with other replicas by the next commit. */
  #comparison: Comparison | undefined;
  #failure: { error: WardenError; retryAtMs: number } | undefined;
  #savedSize = 0;

  constructor(witness: Witness) {
    this.#witness = witness;
  }

  /** Call on every new connection, and when the head has moved backwards. */
  invalidate(): void {
    this.#comparison = this.#failure = undefined;
    this.#savedSize = 0;
  }

  /** The size of the last head that was saved on this connection. */
  get savedSize(): number {
    return this.#savedSize;
  }

  get needsComparison(): boolean {
    return !this.#comparison && (!this.#failure || performance.now() >= this.#failure.retryAtMs);
  }

  /** Never rejects, so that a stop can commit while the comparison is impossible. */
  async compare(): Promise<Comparison | undefined> {
    try {
      this.#comparison = await this.#witness.compare();
      this.#failure = undefined;
    } catch (cause) {
      const message = `Warden cannot check the database for lost commits, so calls are refused: ${getErrorMessage(cause)}`;
      const error = new WardenError("unavailable", message, "unavailable", { cause });
      this.#failure = { error, retryAtMs: performance.now() + RETRY_INTERVAL_MS };
    }
    return this.#comparison;
  }

  /** The unacknowledged loss, whichever replica detected it. */
  getLoss({ status }: SavedHead): Loss | undefined {
    if (status.loss || !this.#comparison?.loss) return status.loss;
    return (status.acknowledged?.atMs ?? 0) > this.#comparison.acknowledgedMs ? undefined : this.#comparison.loss;
  }

  findRefusal(head: Head): WardenError | undefined {
    const loss = this.getLoss(head);
    return loss ? new WardenError("commits_lost", formatLossMessage(loss), "unavailable") : this.#failure?.error;
  }

  /** Saves nothing during a loss: the evidence must remain, and restoring the complete database must end the loss. */
  saveHead(head: SavedHead): void {
    // A follower gets heads from the leader and from the database, in either order.
    if (head.size <= this.#savedSize || !this.#comparison || this.getLoss(head)) return;
    this.#savedSize = head.size;
    this.#witness.save(head);
  }
}
