import type { Envelope } from "../events.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope } from "../state/state.ts";

/** An admin acknowledges that the journal lost commits, or accepts the database's clock as the log's time. */
export interface AcknowledgementBody {
  type: "acknowledgement";
  subject: "lost_commits" | "clock";
  by: string;
  reason: string;
  /** The condition that Warden had detected. */
  detail: string;
  /** For `lost_commits`: the signed checkpoint that the log does not extend. */
  checkpoint?: string;
}

/** Changes no state entry. The journal applies the event to its `head` row. */
export function createAcknowledgement(
  { subject, by, reason, detail, checkpoint }: AcknowledgementBody,
  context: Context,
): Envelope & AcknowledgementBody {
  return { ...createEnvelope(context, "acknowledgement"), subject, by, reason, detail, checkpoint };
}
