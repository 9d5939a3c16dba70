import { WardenError } from "../../shared/errors.ts";
import type { Event } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import type { Settings } from "../../gate/settings.ts";
import type { Difference, Report } from "./report.ts";
import type { AssumedVote } from "./simulation.ts";
import { ReportAggregator } from "./aggregate.ts";
import { SimulationState } from "./simulation-state.ts";
import type { Snapshot } from "./snapshot-state.ts";

/** The events of one batch share one policy evaluation timeout. */
const BATCH_EVENTS = 128;
/** The events before the period are applied in larger batches, which need fewer reads of the snapshot. */
const PAST_BATCH_EVENTS = 512;

export interface BacktestOptions {
  draft: Policy;
  /**
   * The active policy. Pass it if the period contains calls that an earlier version decided. A call on which `live` and
   * `draft` agree is not a difference, so the report excludes the effect of changes that are already published.
   */
  live?: Policy | undefined;
  /** Loads the settings of a version that was active before the period. */
  loadSettings(version: string): Promise<Settings>;
  /** Loads a key for a version's lists and schemas. If it equals the draft's, calls are not validated and screened again. */
  loadChecksKey?(version: string): Promise<string>;
  /** The state to start from. The events must then start at `snapshot.seq`, and the period no earlier. */
  snapshot?: Snapshot | undefined;
  /** The start of the period. Earlier events only rebuild the state. */
  fromMs?: number | undefined;
  fromSeq?: number | undefined;
  /** Exclusive. */
  toMs?: number | undefined;
  assume?: AssumedVote | undefined;
  /** Receives every difference, in order. The report lists only the first 1,000. */
  onDifferences?: ((differences: Difference[]) => Promise<void> | void) | undefined;
  /** Receives the number of events processed. */
  onProgress?(events: number): void;
}

/** Simulates a draft policy over recorded events, which can be supplied incrementally. It has no side effects. */
export class Backtest {
  /** The position of the next event. */
  position: number;
  readonly #options: BacktestOptions;
  readonly #draft: SimulationState;
  readonly #live: SimulationState | undefined;
  readonly #aggregator: ReportAggregator;
  readonly #versionsSeen = new Set<string>();
  /** The first event whose effect the state has. */
  #firstSeq: number | undefined;
  #snapshotPolicyLoading: Promise<unknown> | undefined;

  constructor(options: BacktestOptions) {
    const { draft, live, snapshot, assume = "granted" } = options;
    this.position = snapshot?.seq ?? 0;
    if (snapshot) this.#firstSeq = 0;
    this.#options = options;
    this.#draft = new SimulationState(draft, assume, snapshot);
    this.#live = live && (live.version === draft.version ? this.#draft : new SimulationState(live, assume, snapshot));
    this.#aggregator = new ReportAggregator(draft, assume);
  }

  get #states(): SimulationState[] {
    return this.#live && this.#live !== this.#draft ? [this.#draft, this.#live] : [this.#draft];
  }

  async processEvents(events: AsyncIterable<Event> | Iterable<Event>): Promise<void> {
    const { fromMs, fromSeq = 0, toMs } = this.#options;
    // ISO 8601 timestamps in UTC sort as strings, so `event.at` does not need to be parsed.
    const [from, to] = [fromMs, toMs].map((ms) => (ms === undefined ? undefined : new Date(ms).toISOString()));
    const states = this.#states;
    await (this.#snapshotPolicyLoading ??= Promise.all(
      states.map((state) => state.loadSnapshotPolicy((version) => this.#options.loadSettings(version))),
    ));
    let batch: Event[] = [];
    const pastEvents: Event[] = [];
    for await (const event of events) {
      if (to !== undefined && event.at >= to) break;
      this.#advancePosition(event);
      if (event.seq >= fromSeq && (from === undefined || event.at >= from)) {
        if (pastEvents.length > 0) await this.#applyPastEvents(pastEvents.splice(0));
        if (event.type === "decision" && !this.#versionsSeen.has(event.policy_version))
          await this.#registerVersion(event.policy_version);
        if (batch.push(event) < BATCH_EVENTS) continue;
        await this.#simulateBatch(batch);
        batch = [];
      } else if (event.type === "policy" && event.state === "active") {
        const settings = await this.#options.loadSettings(event.version);
        await this.#applyPastEvents(pastEvents.splice(0));
        for (const state of states) await state.activate(event.version, settings, event);
      } else if (event.type !== "policy" && pastEvents.push(event) === PAST_BATCH_EVENTS)
        await this.#applyPastEvents(pastEvents.splice(0));
    }
    await this.#applyPastEvents(pastEvents);
    if (batch.length > 0) await this.#simulateBatch(batch);
  }

  buildReport(): Report {
    const report = this.#aggregator.buildReport();
    if (this.#firstSeq) {
      report.assumptions.push(
        `The events start at ${this.#firstSeq}, not 0, so budgets, keys, approvals and stops from before then are unknown. That alone can make differences.`,
      );
    }
    return report;
  }

  close(): void {
    for (const state of this.#states) state.close();
  }

  #advancePosition({ seq }: Event): void {
    if (this.#firstSeq !== undefined && seq !== this.position) {
      throw new WardenError("log_gap", `The history skips from event ${this.position - 1} to event ${seq}.`);
    }
    this.#firstSeq ??= seq;
    this.position = seq + 1;
    if (seq % 1024 === 0) this.#options.onProgress?.(seq);
  }

  async #registerVersion(version: string): Promise<void> {
    this.#versionsSeen.add(version);
    const checks = await this.#options.loadChecksKey?.(version);
    if (checks === undefined) return;
    for (const state of this.#states) {
      if (checks === (await this.#options.loadChecksKey?.(state.policy.version))) state.equivalentVersions.add(version);
    }
  }

  async #applyPastEvents(events: Event[]): Promise<void> {
    for (const state of this.#states) await state.applyPastEvents(events);
  }

  async #simulateBatch(batch: Event[]): Promise<void> {
    const simulated = await this.#draft.simulateBatch(batch);
    const live = this.#live === this.#draft ? simulated : await this.#live?.simulateBatch(batch);
    const differences = batch.flatMap(
      (event, index) => this.#aggregator.add(event, simulated[index] ?? {}, live?.[index]) ?? [],
    );
    if (differences.length > 0) await this.#options.onDifferences?.(differences);
  }
}

export async function runBacktest(
  events: AsyncIterable<Event> | Iterable<Event>,
  options: BacktestOptions,
): Promise<Report> {
  const session = new Backtest(options);
  try {
    await session.processEvents(events);
    return session.buildReport();
  } finally {
    session.close();
  }
}
