import type { Logger } from "pino";

/** An `AsyncDisposableStack` that logs the error of each deferred step when it occurs, and does not rethrow it. */
export class CleanupStack extends AsyncDisposableStack {
  readonly #log: Logger;

  constructor(log: Logger) {
    super();
    this.#log = log;
  }

  override defer(step: () => unknown): void {
    super.defer(async () => {
      try {
        await step();
      } catch (error) {
        this.#log.warn({ err: error }, "A shutdown step failed");
      }
    });
  }
}
