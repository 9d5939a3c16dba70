import type { RefusalBody } from "../gate/events.ts";
import { wasRecorded } from "../journal/batch.ts";
import type { Journal } from "../journal/journal.ts";
import type { WardenError } from "../shared/errors.ts";

const ANONYMOUS_EVENTS_PER_SECOND = 20;
/** The token bucket's capacity. After an idle period, each of a short series of bad tokens gets its own event. */
const ANONYMOUS_EVENT_BURST = 200;

/**
 * Records refused requests in the journal. Events for unauthenticated requests are rate-limited, so that they cannot
 * fill the disk. Requests over the limit are counted, and the count is recorded once a second.
 */
export class RefusalRecorder {
  readonly #journal: Journal;
  readonly #timer: NodeJS.Timeout;
  #availableEvents = ANONYMOUS_EVENT_BURST;
  #unrecordedCount = 0;

  constructor(journal: Journal) {
    this.#journal = journal;
    this.#timer = setInterval(() => {
      this.#availableEvents = Math.min(ANONYMOUS_EVENT_BURST, this.#availableEvents + ANONYMOUS_EVENTS_PER_SECOND);
      void this.#flushCount();
    }, 1000).unref();
  }

  /** Whether `error` came from a command that the journal refused, and so already has a refusal event. */
  isRecorded(error: WardenError): boolean {
    return wasRecorded(error);
  }

  async record(refusal: Omit<RefusalBody, "type">): Promise<void> {
    if (refusal.by === undefined) {
      if (this.#availableEvents === 0) return void this.#unrecordedCount++;
      this.#availableEvents--;
    }
    await this.#journal.submit({ type: "refusal", ...refusal });
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#flushCount();
  }

  async #flushCount(): Promise<void> {
    const count = this.#unrecordedCount;
    if (count === 0) return;
    this.#unrecordedCount = 0;
    const message = `${count} more requests had no valid token.`;
    await this.#journal.submit({ type: "refusal", code: "unauthenticated", message, action: "*", count }).catch(() => {
      this.#unrecordedCount += count;
    });
  }
}
