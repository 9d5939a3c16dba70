import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { measureLoad, type Load, type Measurement, type Target } from "./load.ts";
import type { BenchWarden } from "./warden.ts";

const CLOCK_TICK_US = 10_000;
/** The archiver needs this long to reach its steady lag. */
const ARCHIVER_RAMP_MS = 750;

/** Returns the user and system time in `statPath`, a `stat` file of /proc. */
function readCpuUs(statPath: string): number {
  const fields = readFileSync(statPath, "utf8").split(") ").at(-1)!.split(" ");
  return (Number(fields[11]) + Number(fields[12])) * CLOCK_TICK_US;
}

/** Runs `load`, and adds the CPU time per call of the processes `pids`. */
export async function measureWithCpu(pids: number[], target: Target, load: Load): Promise<Measurement> {
  const readTotals = () => ({
    processUs: pids.reduce((sum, pid) => sum + readCpuUs(`/proc/${pid}/stat`), 0),
    mainThreadUs: pids.reduce((sum, pid) => sum + readCpuUs(`/proc/${pid}/task/${pid}/stat`), 0),
  });
  const before = readTotals();
  const measured = await measureLoad(target, load);
  const after = readTotals();
  return {
    ...measured,
    serverCpuUs: (after.processUs - before.processUs) / measured.calls,
    mainThreadCpuUs: (after.mainThreadUs - before.mainThreadUs) / measured.calls,
  };
}

/** Like `measureWithCpu`, but caps the throughput at the rate at which events reach the audit store. */
export async function measureArchived(
  { store, service }: BenchWarden,
  target: Target,
  load: Load,
  replicaPids: number[] = [],
): Promise<Measurement> {
  const sampleStoreSize = async (afterMs: number) => {
    await sleep(afterMs);
    return { size: await store.readSize(), atMs: performance.now() };
  };
  const [measured, first, last] = await Promise.all([
    measureWithCpu([service.child.pid!, ...replicaPids], target, load),
    sampleStoreSize(ARCHIVER_RAMP_MS),
    sampleStoreSize(load.seconds * 1000),
  ]);
  const archivedPerSecond = ((last.size - first.size) * 1000) / (last.atMs - first.atMs);
  return { ...measured, perSecond: Math.min(measured.perSecond, archivedPerSecond) };
}
