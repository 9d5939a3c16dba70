import { setTimeout } from "node:timers/promises";
import type { AlertBody } from "../../gate/events.ts";
import { AuditView } from "../../audit/query/view.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import { computeDriftReport } from "./report.ts";
import type { DriftReport } from "./schema.ts";

export interface WatcherOptions {
  store: AuditStore;
  /** Returns the time zone that defines the weeks. */
  getTimeZone(): string;
  /** Submits an alert command. The gate ignores a repeated `key`, so every replica can submit the same alert. */
  submitAlert(command: AlertBody): Promise<unknown>;
  /** Receives each report, to update metrics. */
  onReport(report: DriftReport): void;
  onError(error: unknown): void;
  intervalMs: number;
  now?: () => number;
}

/** Alerts once for each tool, outcome and week with a significant rise. */
export async function checkDrift(options: WatcherOptions, atMs: number): Promise<DriftReport> {
  const report = await computeDriftReport(
    await AuditView.create(options.store),
    { weeks: 2, tz: options.getTimeZone() },
    atMs,
  );
  for (const { tool, outcome, week, message } of report.rises) {
    await options.submitAlert({ type: "alert", kind: "drift", key: `drift ${week} ${outcome} ${tool}`, message });
  }
  return report;
}

const WEEK_MS = 7 * 86_400_000;

export function watchDrift(options: WatcherOptions): { stop(): Promise<void> } {
  const { now = Date.now } = options;
  const stopController = new AbortController();
  const runWatchLoop = async (): Promise<void> => {
    let week: string | undefined;
    while (!stopController.signal.aborted) {
      try {
        const report = await checkDrift(options, now());
        options.onReport(report);
        // Check the previous week again: its final calls may have arrived after the last check, or during downtime.
        if (report.weeks.at(-1) !== week) await checkDrift(options, now() - WEEK_MS);
        week = report.weeks.at(-1);
      } catch (error) {
        options.onError(error);
      }
      await setTimeout(options.intervalMs, undefined, { signal: stopController.signal }).catch(() => undefined);
    }
  };
  const watchLoop = runWatchLoop();
  return {
    stop() {
      stopController.abort();
      return watchLoop;
    },
  };
}
