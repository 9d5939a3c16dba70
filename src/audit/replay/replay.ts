import { LRUCache } from "lru-cache";
import { isCall } from "../../audit-store/indexes/terms.ts";
import { ENGINE_VERSION, getEngineVersion, type Event } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import { Overlay, type State } from "../../gate/state/state.ts";
import { WardenError } from "../../shared/errors.ts";
import { checkVerdict, checkWithState, isFromEarlierEngine, type CheckResult, type Gap } from "./check.ts";
import { createDifference, type Difference, type FieldDifference } from "./compare.ts";
import { DiskState } from "./state.ts";

export interface ReplayOptions {
  loadPolicy(version: string): Promise<Policy>;
  onProgress?(eventCount: number): void;
  /** The number of differences that the report lists. All of them are counted. */
  maxDifferences?: number;
}

export interface ReplayReport {
  ok: boolean;
  events: number;
  decisions: number;
  first_seq: number | null;
  last_seq: number | null;
  policy_versions: string[];
  /** Whether budget usage, keys, approvals and stops were recomputed for every decision. */
  usage_recomputed: boolean;
  /** The events that an earlier engine version wrote. Their decisions were evaluated on the recorded input. */
  earlier_engine_events: number;
  difference_count: number;
  differences: Difference[];
  /** Sentences that say what was taken as recorded. */
  not_recomputed: string[];
}

/** The events of one batch share one policy timeout. */
const BATCH_EVENT_COUNT = 256;

/** The event types that may precede the first policy. */
const NEEDS_NO_POLICY = new Set(["heartbeat", "refusal", "alert", "policy"]);

class Replayer {
  readonly report: ReplayReport = {
    ok: true,
    events: 0,
    decisions: 0,
    first_seq: null,
    last_seq: null,
    policy_versions: [],
    usage_recomputed: true,
    earlier_engine_events: 0,
    difference_count: 0,
    differences: [],
    not_recomputed: [],
  };
  readonly gapCounts: Record<Gap, number> = { redacted: 0, policy_error: 0 };
  readonly #state: State;
  readonly #options: ReplayOptions;
  /** A policy with its lists is large, and a history can name thousands of versions. */
  readonly #policies = new LRUCache<string, Policy>({ max: 2 });
  readonly #versions = new Set<string>();
  #activePolicy: Policy | undefined;
  #activeVersion: string | undefined;
  #batch: Event[] = [];
  #previousEvent: Event | undefined;

  constructor(state: State, options: ReplayOptions) {
    this.#state = state;
    this.#options = options;
  }

  /** Only a replay from the first event of the log can rebuild the state. */
  get #hasState(): boolean {
    return this.report.first_seq === 0;
  }

  /** Returns a promise only if a policy must be loaded, so that other events cost no `await`. */
  addEvent(event: Event): Promise<void> | undefined {
    this.#countEvent(event);
    if (event.type === "policy") return this.#activatePolicy(event);
    if (this.#activePolicy) this.#enqueueEvent(event);
    else if (!this.#hasState) return isCall(event) ? this.#loadActivePolicy(event, event.policy_version) : undefined;
    else if (NEEDS_NO_POLICY.has(event.type)) this.#addResult(this.#checkEvent(event, this.#state));
    else this.#addOrderDifference(event, { field: "type", recorded: event.type, replayed: "no policy is active yet" });
    return undefined;
  }

  flush(): void {
    const batch = this.#batch;
    if (!this.#activePolicy || batch.length === 0) return;
    this.#batch = [];
    // A timeout can interrupt the work at any point, so it writes only to an overlay.
    const { overlay, results } = this.#activePolicy.runWithTimeout(() => {
      const overlay = new Overlay(this.#state);
      return { overlay, results: batch.map((event) => this.#checkEvent(event, overlay)) };
    });
    overlay.applyTo(this.#state);
    for (const result of results) this.#addResult(result);
    this.#options.onProgress?.(this.report.events);
  }

  #countEvent(event: Event): void {
    const { report } = this;
    if (getEngineVersion(event) > ENGINE_VERSION) {
      const message = `Event ${event.seq} has engine version ${event.engine}, and this Warden has version ${ENGINE_VERSION}. Replay it with a newer Warden.`;
      throw new WardenError("log_newer", message);
    }
    const orderDifference = this.#previousEvent && findOrderDifference(this.#previousEvent, event);
    if (orderDifference) this.#addOrderDifference(event, orderDifference);
    this.#previousEvent = event;
    report.first_seq ??= event.seq;
    report.last_seq = event.seq;
    report.events++;
    if (isCall(event)) report.decisions++;
    if (isFromEarlierEngine(event)) report.earlier_engine_events++;
  }

  #enqueueEvent(event: Event): void {
    if (this.#batch.push(event) === BATCH_EVENT_COUNT) this.flush();
  }

  async #loadActivePolicy(firstCall: Event, recordedVersion: string): Promise<void> {
    this.#activePolicy = await this.#loadPolicy(this.#activeVersion ?? recordedVersion);
    this.#enqueueEvent(firstCall);
  }

  async #activatePolicy(event: Extract<Event, { type: "policy" }>): Promise<void> {
    this.flush();
    if (!this.#hasState) {
      // The pack of a period may omit a version that decided nothing, so a version is loaded at its first use.
      if (event.state === "active") [this.#activePolicy, this.#activeVersion] = [undefined, event.version];
      return;
    }
    // A proposal needs only the version, and a pack contains only the bundles that became active.
    const active = this.#activePolicy;
    const isProposal = event.state === "proposed" && active !== undefined;
    const namedPolicy = isProposal ? { ...active, version: event.version } : await this.#loadPolicy(event.version);
    const context = { state: this.#state, policy: active ?? namedPolicy, seq: event.seq, now: Date.parse(event.at) };
    this.#addResult(checkWithState(event, context, namedPolicy));
    if (event.state === "active") this.#activePolicy = namedPolicy;
  }

  async #loadPolicy(version: string): Promise<Policy> {
    const policy = this.#policies.get(version) ?? (await this.#options.loadPolicy(version));
    if (policy.version !== version) {
      const message = `The bundle stored as ${version} has been changed: its contents hash to ${policy.version}.`;
      throw new WardenError("bundle_mismatch", message, "unprocessable");
    }
    this.#policies.set(version, policy);
    if (!this.#versions.has(version)) this.report.policy_versions.push(version);
    this.#versions.add(version);
    return policy;
  }

  #checkEvent(event: Event, state: State): CheckResult {
    const policy = this.#activePolicy!;
    if (!this.#hasState) return isCall(event) ? checkVerdict(event, policy) : {};
    return checkWithState(event, { state, policy, seq: event.seq, now: Date.parse(event.at) });
  }

  #addOrderDifference(event: Event, field: FieldDifference): void {
    // The differences of the queued events come first in the report.
    this.flush();
    this.#addResult({ difference: createDifference(event, "order", field) });
  }

  #addResult({ difference, gap }: CheckResult): void {
    if (gap) this.gapCounts[gap]++;
    if (!difference) return;
    const { report } = this;
    report.ok = false;
    if (++report.difference_count <= (this.#options.maxDifferences ?? 100)) report.differences.push(difference);
  }
}

function findOrderDifference(previous: Event, event: Event): FieldDifference | undefined {
  if (event.seq !== previous.seq + 1) return { field: "seq", recorded: event.seq, replayed: previous.seq + 1 };
  if (event.at < previous.at) return { field: "at", recorded: event.at, replayed: `${previous.at} or later` };
  // An event that claimed an earlier engine version would escape the recomputation of its input.
  if (getEngineVersion(event) >= getEngineVersion(previous)) return undefined;
  return { field: "engine", recorded: getEngineVersion(event), replayed: `${previous.engine} or later` };
}

function describeGaps(report: ReplayReport, gapCounts: Record<Gap, number>): string[] {
  const sentences = [];
  if (report.first_seq) {
    sentences.push(
      `The events start at ${report.first_seq}, not 0, so budget usage, keys, approvals and stops were taken as each decision records them, and the ${report.events - report.decisions} other events were not run again. Replay the whole log to check those.`,
    );
  }
  if (report.earlier_engine_events > 0) {
    sentences.push(
      `${report.earlier_engine_events} events are from an earlier engine version. Each of their decisions was evaluated by its archived policy on the payment, screening and usage that it records.`,
    );
  }
  if (gapCounts.redacted > 0) {
    sentences.push(`The screening of ${gapCounts.redacted} calls, whose payees are logged only as hashes.`);
  }
  if (gapCounts.policy_error > 0) {
    sentences.push(`${gapCounts.policy_error} denials for a policy error, such as a timeout, that did not recur.`);
  }
  return sentences;
}

/** Runs each event's command through the gate again, and reports where the result differs from the recorded event. */
export async function replayEvents(
  events: AsyncIterable<Event> | Iterable<Event>,
  options: ReplayOptions,
): Promise<ReplayReport> {
  using state = new DiskState();
  const replayer = new Replayer(state, options);
  for await (const event of events) {
    const loading = replayer.addEvent(event);
    if (loading) await loading;
  }
  replayer.flush();
  const { report, gapCounts } = replayer;
  const usage_recomputed = !report.first_seq && report.earlier_engine_events === 0;
  return { ...report, usage_recomputed, not_recomputed: describeGaps(report, gapCounts) };
}
