import type { Logger } from "pino";
import type { AppServices } from "../app/dependencies.ts";
import type { RefusalRecorder } from "../app/refusals.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import type { SessionStore } from "./console/sessions.ts";

/** The services that are available to route handlers. */
export interface Services extends AppServices {
  log: Logger;
  sessions: SessionStore;
  metrics: Metrics;
  refusals: RefusalRecorder;
  /** Aborted when shutdown begins, which ends long-polling requests. */
  shutdownSignal: AbortSignal;
}
