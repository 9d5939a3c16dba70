import { checkEvents, type Violation } from "./model.ts";
import type { Limits } from "./policies.ts";

/** What the journal's database has committed and what the replicas have returned, as observed from outside Warden. */
export class History {
  readonly violations: Violation[] = [];
  /** The committed log. */
  readonly lines: string[] = [];
  /** The events that failovers have removed from the log. */
  readonly lostLines = new Set<string>();
  readonly #returnedAllows = new Set<string>();
  readonly #submissionCounts = new Map<string, number>();
  readonly #limitsByVersion: Map<string, Limits>;
  #lossSizes: number[] = [];
  #lastCutSize: number | undefined;

  constructor(limitsByVersion: Map<string, Limits>) {
    this.#limitsByVersion = limitsByVersion;
  }

  recordCommit(events: Buffer): void {
    this.lines.push(...events.toString().split("\n"));
  }

  /** Call when a replica submits a decision for `attempt`. */
  recordSubmission(attempt: string): void {
    this.#submissionCounts.set(attempt, (this.#submissionCounts.get(attempt) ?? 0) + 1);
  }

  /** Call at the moment that a replica returns `event`. */
  recordResponse(event: { id: string; seq: number; outcome?: string }): void {
    const line = JSON.stringify(event);
    if (this.lines[event.seq] !== line && !this.lostLines.has(line))
      this.violations.push(["record", `${event.id} was returned, but is not committed`]);
    if (event.outcome === "allow") this.#returnedAllows.add(line);
  }

  /** Call when a command other than a decision succeeds. `isMatch` identifies its event. */
  recordConfirmation(description: string, isMatch: (line: string) => boolean): void {
    if (this.lines.findLast(isMatch) === undefined && !this.lostLines.values().some(isMatch))
      this.violations.push(["record", `${description} was confirmed, but is not committed`]);
  }

  /** Checks the log, and then cuts it to `size` events. */
  recordLoss(size: number): void {
    this.checkLog();
    this.#lastCutSize = size;
    const lostLines = this.lines.splice(size);
    for (const line of lostLines) this.lostLines.add(line);
    this.#lossSizes = this.#lossSizes.map((lossSize) => Math.min(lossSize, size));
    if (lostLines.some((line) => this.#returnedAllows.has(line))) this.#lossSizes.push(size);
  }

  /** Whether no replica has reported the last loss. That is correct if none had received the lost commits' replies. */
  get hasUnreportedLoss(): boolean {
    if (this.#lastCutSize === undefined) return false;
    return !this.lines.slice(this.#lastCutSize).some((line) => /"(commits_lost|lost_commits)"/.test(line));
  }

  /** Returns the parsed events. */
  checkLog(): any[] {
    const events = this.lines.map((line) => JSON.parse(line));
    this.violations.push(...checkEvents(events, this.#limitsByVersion, this.#lossSizes));
    const decisions = events.filter(({ type }) => type === "decision" || type === "resend");
    for (const [attempt, { length }] of Map.groupBy(decisions, (event) => event.attempt)) {
      if (length > (this.#submissionCounts.get(attempt) ?? 0))
        this.violations.push(["record", `${attempt} has ${length} events, which is more than its submissions`]);
    }
    return events;
  }
}
