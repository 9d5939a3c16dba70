import { setTimeout } from "node:timers/promises";
import type pg from "pg";
import type { Journal } from "./journal.ts";
import { listDueTimerIds } from "./index-queries.ts";

const TICK_MS = 1000;
const TIMERS_PER_TICK = 500;
const TICKS_PER_PURGE = 12;
const TICKS_PER_BUSY_COMPACTION = 4;
const BUSY_ENTRY_COUNT = 2000;
const MAX_ENTRIES_PER_COMPACTION = 25_000;

export interface MaintenanceOptions {
  journal: Journal;
  pool: pg.Pool;
  heartbeatMs: number;
  getVerifierKeys(): string[];
  onError(error: unknown): void;
}

/** Compacts changes, fires timers and writes heartbeats to an idle log. */
export function startMaintenance(options: MaintenanceOptions): { stop(): Promise<void> } {
  const { journal, pool, heartbeatMs } = options;
  const stopController = new AbortController();
  let lastHeartbeatKeys = "";

  async function runTick(tickCount: number): Promise<void> {
    const { refusal } = await journal.raiseHealthAlerts();
    // Under load the same entries change repeatedly, so compacting less often writes fewer rows.
    const isBusy = journal.uncompactedCount > BUSY_ENTRY_COUNT && journal.uncompactedCount < MAX_ENTRIES_PER_COMPACTION;
    const isPurgeTick = tickCount % TICKS_PER_PURGE === 0;
    // A leader can hold its lock and yet be unable to do this work, so a follower still does it on some ticks.
    const defersToLeader = journal.isFollower && !isPurgeTick;
    if (!defersToLeader && (!isBusy || tickCount % TICKS_PER_BUSY_COMPACTION === 0)) await journal.compact(isPurgeTick);
    const keys = options.getVerifierKeys();
    if (keys.join() !== lastHeartbeatKeys || journal.idleMs >= heartbeatMs)
      await journal.submit({ type: "heartbeat", keys });
    lastHeartbeatKeys = keys.join();
    if (refusal || defersToLeader) return;
    const timerIds = await listDueTimerIds(pool, journal.nowMs, TIMERS_PER_TICK);
    await Promise.all(timerIds.map((id) => journal.submit({ type: "timer", id })));
  }

  const loopPromise = (async (): Promise<void> => {
    for (let tickCount = 0; !stopController.signal.aborted; tickCount++) {
      await runTick(tickCount).catch((error: unknown) => options.onError(error));
      await setTimeout(TICK_MS, undefined, { signal: stopController.signal }).catch(() => undefined);
    }
  })();
  return {
    async stop() {
      stopController.abort();
      await loopPromise;
    },
  };
}
