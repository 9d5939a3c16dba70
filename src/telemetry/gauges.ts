import { Gauge } from "prom-client";
import type { Metrics } from "./metrics.ts";

const STATE_GAUGES = {
  warden_webhook_wait_seconds: "The age of the oldest message that a webhook has not accepted.",
  warden_forwarding: "1 while this replica forwards its calls to the leader, otherwise 0.",
  warden_queue_length: "Commands that are waiting for a commit.",
  warden_audit_lag_events: "Events that the audit store does not have yet.",
  warden_pending_approvals: "Calls that are waiting for approval.",
  warden_unresolved_holds: "Allowed calls whose result is unknown or overdue.",
  warden_degraded_agents: "Agents whose writes all require approval.",
  warden_quarantined_messages: "Messages on the topic that no valid seal authenticates.",
  warden_log_conflicts: "Log positions with two validly signed versions.",
  warden_commits_lost: "1 while calls are refused because the database has lost commits.",
  warden_clock_skew_seconds: "The database's clock minus log time, or 0 while they agree.",
  warden_stops: "Active stops.",
  warden_observe_mode: "1 while observe mode is on for any tool, otherwise 0.",
};

export type GaugeReaders = Record<keyof typeof STATE_GAUGES, () => number | Promise<number>>;

/** Registers the gauges that describe the service's state. Each calls its entry in `readers` when it is scraped. */
export function registerStateGauges(metrics: Metrics, readers: GaugeReaders): void {
  for (const [name, help] of Object.entries(STATE_GAUGES)) {
    metrics.registerGauge(name, help, readers[name as keyof GaugeReaders]);
  }
}

export interface DriftSample {
  /** Tools that are not in the policy share one name, so a caller cannot add a time series. */
  tool: string;
  outcome: "deny" | "review";
  rate: number;
  hasIncreased: boolean;
}

/** Registers the drift gauges, and returns a function that replaces all their values. */
export function registerDriftGauges({ registry }: Metrics): (samples: DriftSample[]) => void {
  const createGauge = (name: string, help: string): Gauge =>
    new Gauge({ name, help, labelNames: ["tool", "outcome"], registers: [registry] });
  const alertGauge = createGauge(
    "warden_drift_alert",
    "1 while this week's rate of the outcome is significantly above last week's.",
  );
  const rateGauge = createGauge(
    "warden_drift_rate",
    "The fraction of the tool's calls this week that had the outcome.",
  );
  return (samples) => {
    alertGauge.reset();
    rateGauge.reset();
    for (const { tool, outcome, rate, hasIncreased } of samples) {
      alertGauge.set({ tool, outcome }, Number(hasIncreased));
      rateGauge.set({ tool, outcome }, rate);
    }
  };
}
