interface SubjectWindow {
  /** Each entry is a time and an amount. Those before `start` have expired. */
  entries: [number, number][];
  start: number;
  total: number;
}

/** Finds the largest total that any one subject, such as an agent, reaches in a rolling window. */
export class PeakTracker {
  peak = 0;
  readonly #windowMs: number;
  /** Ordered by the time of each subject's last entry. */
  readonly #windows = new Map<string, SubjectWindow>();

  constructor(windowMs: number) {
    this.#windowMs = windowMs;
  }

  /** `atMs` must never decrease. */
  add(subject: string, atMs: number, amount: number): void {
    const expiredMs = atMs - this.#windowMs;
    for (const [idleSubject, { entries }] of this.#windows) {
      if (entries.at(-1)![0] > expiredMs) break;
      this.#windows.delete(idleSubject);
    }
    const window = this.#windows.get(subject) ?? { entries: [], start: 0, total: 0 };
    this.#windows.delete(subject);
    this.#windows.set(subject, window);
    window.entries.push([atMs, amount]);
    window.total += amount;
    for (; window.entries[window.start]![0] <= expiredMs; window.start++)
      window.total -= window.entries[window.start]![1];
    if (window.start > window.entries.length / 2)
      [window.entries, window.start] = [window.entries.slice(window.start), 0];
    this.peak = Math.max(this.peak, window.total);
  }
}
