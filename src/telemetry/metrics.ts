import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Outcome } from "../gate/call.ts";
import type { Event } from "../gate/events.ts";

/** No label value comes from a caller, so the number of time series is bounded. */
export class Metrics {
  readonly registry = new Registry();
  readonly decisionLatency = new Histogram({
    name: "warden_decision_duration_seconds",
    help: "The time from a parsed request to its committed decision.",
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5],
    registers: [this.registry],
  });
  readonly commitErrors = this.#createCounter("warden_journal_faults_total", "Batches that could not be committed.");
  readonly #refusals = this.#createCounter("warden_refusals_total", "Requests that were refused without a decision.");
  readonly #decisions = this.#createCounter("warden_decisions_total", "Decisions by outcome.", ["outcome"]);
  readonly #observedCalls = this.#createCounter(
    "warden_observed_total",
    "Calls that observe mode allowed, by the outcome that enforcement would have given.",
    ["outcome"],
  );
  readonly #batchSizes = new Histogram({
    name: "warden_batch_size",
    help: "Events in each commit.",
    buckets: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512],
    registers: [this.registry],
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
  }

  recordCommit(events: Event[]): void {
    const outcomes: Record<Outcome, number> = { allow: 0, deny: 0, review: 0, duplicate: 0 };
    for (const event of events) {
      if (event.type === "refusal") this.#refusals.inc(event.count ?? 1);
      if (event.type !== "decision") continue;
      outcomes[event.outcome]++;
      if (event.observed) this.#observedCalls.inc({ outcome: event.observed.outcome });
    }
    for (const [outcome, count] of Object.entries(outcomes)) this.#decisions.inc({ outcome }, count);
    this.#batchSizes.observe(events.length);
  }

  /** Registers a gauge that calls `readValue` on each scrape. A rejection gives NaN and does not fail the scrape. */
  registerGauge(name: string, help: string, readValue: () => number | Promise<number>): void {
    new Gauge({
      name,
      help,
      registers: [this.registry],
      async collect() {
        this.set(await Promise.resolve(readValue()).catch(() => NaN));
      },
    });
  }

  #createCounter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }
}
