import type { ClockReadings, HeadStatus, Loss } from "../db/head-status.ts";
import type { Event } from "../gate/events.ts";
import type { Head } from "./head.ts";

/** Returns the `head.status` that a batch commits. An acknowledgement is a batch of its own, so it is `firstEvent`. */
export function computeNextStatus(
  head: Head,
  { now, clocks, loss }: { now: number; clocks: ClockReadings; loss: Loss | undefined },
  firstEvent: Event | undefined,
): HeadStatus {
  const status = { ...head.status, clocks, loss };
  if (firstEvent?.type !== "acknowledgement") return status;
  return firstEvent.subject === "clock"
    ? { ...status, acceptedLeadMs: Math.max(0, now - clocks.databaseMs) }
    : { ...status, loss: undefined, acknowledged: { atMs: now, size: firstEvent.seq + 1 } };
}
