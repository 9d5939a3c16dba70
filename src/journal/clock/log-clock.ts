import type { ClockReadings } from "../../db/head-status.ts";
import type { Head } from "../head.ts";
import { CLOCK_TOLERANCE_MS, estimateDowntimeMs } from "./downtime.ts";
import { createHostClocks, type HostClocks } from "./host-clocks.ts";

/** The maximum drift correction, as a fraction of the elapsed time. */
const MAX_SLEW_RATE = 0.001;

export interface ClockProblem {
  /** `clock_untrusted` refuses calls. With `clock_skew`, calls are decided on log time. */
  code: "clock_untrusted" | "clock_skew";
  message: string;
  /** The database's clock minus log time. */
  skewMs: number;
}

/**
 * The log's time. It advances with the host's monotonic clock, so a step of a wall clock does not move it. The wall
 * clocks of the database and the host measure downtime, correct drift, and show when log time is wrong.
 */
export class LogClock {
  readonly #host: HostClocks;
  /** Log time and the database's clock, each minus the uptime. */
  #logOffsetMs = 0;
  #databaseOffsetMs = 0;
  #lastSyncUptimeMs: number | undefined;
  #acceptedLeadMs = 0;

  constructor(host: HostClocks = createHostClocks()) {
    this.#host = host;
  }

  getNowMs(): number {
    return Math.floor(this.#host.readUptimeMs() + this.#logOffsetMs);
  }

  /** The database's clock is extrapolated from the last `synchronize`. */
  readClocks(): ClockReadings {
    const uptimeMs = this.#host.readUptimeMs();
    return {
      databaseMs: Math.round(uptimeMs + this.#databaseOffsetMs),
      hostMs: this.#host.readWallMs(),
      bootId: this.#host.bootId,
      uptimeMs: Math.round(uptimeMs),
    };
  }

  /** Call with each head that is read or committed, and the database's clock from the same statement. */
  synchronize({ size, atMs, status }: Pick<Head, "size" | "atMs" | "status">, databaseMs: number): void {
    const uptimeMs = this.#host.readUptimeMs();
    this.#databaseOffsetMs = databaseMs - uptimeMs;
    this.#acceptedLeadMs = status.acceptedLeadMs ?? 0;
    if (this.#lastSyncUptimeMs === undefined) {
      const startMs = size === 0 ? databaseMs : atMs + estimateDowntimeMs(atMs, status.clocks, this.readClocks());
      this.#logOffsetMs = startMs - uptimeMs;
    } else this.#correctDrift(uptimeMs + this.#logOffsetMs, databaseMs, uptimeMs - this.#lastSyncUptimeMs);
    this.#lastSyncUptimeMs = uptimeMs;
    this.advanceTo(atMs);
  }

  /** Ensures that log time is at least `atMs`, which must be a time that the log has reached before. */
  advanceTo(atMs: number): void {
    this.#logOffsetMs = Math.max(this.#logOffsetMs, atMs + 0.5 - this.#host.readUptimeMs());
  }

  findProblem(): ClockProblem | undefined {
    const nowMs = this.getNowMs();
    const skewMs = Math.round(this.#databaseOffsetMs - this.#logOffsetMs);
    if (skewMs <= CLOCK_TOLERANCE_MS && -skewMs <= this.#acceptedLeadMs + CLOCK_TOLERANCE_MS) return undefined;
    const command = 'run: warden journal accept-clock --reason "..."';
    if (skewMs > 0 && this.#host.readWallMs() - nowMs > CLOCK_TOLERANCE_MS) {
      const message = `The clock cannot be trusted, so calls are refused. ${this.describeClocks()} If the clocks are wrong, correct them. If they are right, ${command}`;
      return { code: "clock_untrusted", message, skewMs };
    }
    const message = `The database's clock is ${Math.round(Math.abs(skewMs) / 1000)} s ${skewMs > 0 ? "ahead of" : "behind"} log time, and is not being followed. ${this.describeClocks()} If the database's clock is wrong, correct it. If it is right, ${command}`;
    return { code: "clock_skew", message, skewMs };
  }

  describeClocks(): string {
    const { databaseMs, hostMs } = this.readClocks();
    const [log, database, host] = [this.getNowMs(), databaseMs, hostMs].map((ms) => new Date(ms).toJSON());
    return `Log time is ${log}, the database's clock reads ${database}, and the host's reads ${host}.`;
  }

  /** Slews toward the nearer wall clock if both are on one side. A difference above the tolerance is never made up. */
  #correctDrift(nowMs: number, databaseMs: number, elapsedMs: number): void {
    const hostMs = this.#host.readWallMs();
    const [lagMs, leadMs] = [Math.min(databaseMs, hostMs) - nowMs, nowMs - Math.max(databaseMs, hostMs)];
    if (leadMs > 0) this.#logOffsetMs -= Math.min(leadMs, elapsedMs * MAX_SLEW_RATE);
    else if (lagMs > 0 && lagMs <= CLOCK_TOLERANCE_MS) this.#logOffsetMs += Math.min(lagMs, elapsedMs * MAX_SLEW_RATE);
  }
}
