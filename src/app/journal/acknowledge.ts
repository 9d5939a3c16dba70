import type { Event } from "../../gate/events.ts";
import { CLOCK_TOLERANCE_MS } from "../../journal/clock/downtime.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";

interface AdminAction {
  by: string;
  reason: string;
}

/** Records that the lost commits are known, after which calls are decided on the state that remains. */
export async function acknowledgeLoss({ journal }: Dependencies<"journal">, action: AdminAction): Promise<Event> {
  const { loss } = await journal.readHealth();
  if (!loss) throw new WardenError("no_commits_lost", "Warden has detected no lost commits.", "conflict");
  const { message: detail, checkpoint } = loss;
  return journal.submit({ type: "acknowledgement", subject: "lost_commits", ...action, detail, checkpoint });
}

/** Advances log time to the database's clock. If log time is ahead, records that difference as accepted instead. */
export async function acceptClock(
  { journal }: Dependencies<"journal">,
  { ignoreHostClock, ...action }: AdminAction & { ignoreHostClock?: boolean },
): Promise<Event> {
  const { clocks, clockDescription: detail } = await journal.readHealth();
  if (!ignoreHostClock && clocks.databaseMs > Math.max(clocks.hostMs, journal.nowMs) + CLOCK_TOLERANCE_MS) {
    const message = `The host's clock does not confirm the database's. ${detail} Advancing log time expires windows, approvals and keys, and cannot be undone. Correct the clock that is wrong, or pass --ignore-host-clock.`;
    throw new WardenError("clocks_disagree", message, "conflict");
  }
  return journal.submit({ type: "acknowledgement", subject: "clock", ...action, detail });
}
