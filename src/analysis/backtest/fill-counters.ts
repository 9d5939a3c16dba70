import { DiskMap } from "../../audit/replay/disk-map.ts";
import { initializeCounters } from "../../gate/budgets/counters.ts";
import { addToWindow } from "../../gate/budgets/window.ts";
import { splitHold } from "../../gate/payments/batch-hold.ts";
import type { ActivePolicy, Hold } from "../../gate/state/entries.ts";
import type { Context } from "../../gate/state/state.ts";
import type { SnapshotState } from "./snapshot-state.ts";

const HOLDS_PER_CHUNK = 1000;

/** Yields the payments of `holds` in chunks, oldest first. Only their times are sorted in memory. */
function* sortHoldsByTime(holds: Iterable<Hold>): Generator<Hold[]> {
  const file = new DiskMap();
  try {
    const times: number[] = [];
    for (const hold of Iterator.from(holds).flatMap(splitHold))
      file.set(String(times.push(hold.at) - 1), JSON.stringify(hold));
    const indexes = Uint32Array.from(times.keys()).sort((a, b) => times[a]! - times[b]! || a - b);
    for (let start = 0; start < indexes.length; start += HOLDS_PER_CHUNK) {
      const chunk = indexes.subarray(start, start + HOLDS_PER_CHUNK);
      yield Array.from(chunk, (index) => JSON.parse(file.get(String(index))!) as Hold);
    }
  } finally {
    file.close();
  }
}

/**
 * Fills the budget counters that `context.policy` adds to `active`, and returns the ids of all its counters. The gate
 * would load every hold of the longest window into memory for this.
 */
export async function fillCounters(
  state: SnapshotState,
  context: Omit<Context, "state">,
  active: ActivePolicy | undefined,
): Promise<ActivePolicy["meters"]> {
  let sinceMs: number | undefined;
  const addHolds = (holds: Hold[]): ActivePolicy["meters"] => {
    const listHolds = (windowStartMs: number): Hold[] => ((sinceMs = windowStartMs), holds);
    return initializeCounters(
      { ...context, state: { get: () => undefined, set() {}, listHolds } },
      context.policy.settings,
      active,
      // The snapshot has nothing under a new counter's id, so these reads need no fetch.
      ({ now }, window, minor, currency) => addToWindow({ ...context, state, now }, window, minor, currency),
    );
  };
  const counterIds = addHolds([]);
  if (sinceMs === undefined) return counterIds;
  await state.fetchHolds(sinceMs);
  for (const chunk of sortHoldsByTime(state.listHolds(sinceMs))) addHolds(chunk);
  return counterIds;
}
