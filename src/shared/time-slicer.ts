import { setImmediate } from "node:timers/promises";

const SLICE_MS = 3;
const STEPS_PER_CLOCK_READ = 32;

/** Splits long work into time slices, so that the event loop can serve decisions while a list loads. */
export class TimeSlicer {
  #stepCount = 0;
  readonly #sliceMs: number;
  #deadline: number;

  constructor(sliceMs: number = SLICE_MS) {
    this.#sliceMs = sliceMs;
    this.#deadline = performance.now() + sliceMs;
  }

  /** For short steps: reads the clock only once in `STEPS_PER_CLOCK_READ` calls. */
  shouldYield(): boolean {
    return ++this.#stepCount % STEPS_PER_CLOCK_READ === 0 && this.isSliceExpired();
  }

  isSliceExpired(): boolean {
    return performance.now() >= this.#deadline;
  }

  async yieldToEventLoop(): Promise<void> {
    await setImmediate();
    this.#deadline = performance.now() + this.#sliceMs;
  }
}
