import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Envelope } from "../events.ts";
import { parseSeqFromId } from "../events.ts";
import type { ClearanceBody, ClearanceProposal } from "../screening.ts";
import { buildClearanceKey } from "../state/keys.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, readEntry, writeEntry } from "../state/state.ts";

const PROPOSAL_TTL_MS = 90 * 86_400_000;

type ClearanceEvent = Envelope & ClearanceBody;

/** Returns the proposed clearance `id`. Throws `clearance_not_found` if there is none. */
export function readClearanceProposal(context: Context, id: string): ClearanceProposal {
  const proposal = parseSeqFromId(id) === undefined ? undefined : readEntry(context, buildClearanceKey(id));
  if (proposal) return proposal;
  throw new WardenError("clearance_not_found", `No proposed clearance has the id ${quoteValue(id)}.`, "not_found");
}

/** Records a proposed clearance, or its dismissal. Neither changes a verdict: only a published policy does. */
export function recordClearance(
  command: ClearanceBody,
  context: Context,
): { event: ClearanceEvent; result: ClearanceEvent } {
  const { by, reason } = command;
  if (command.act === "dismiss") {
    const { proposal } = command;
    readClearanceProposal(context, proposal);
    writeEntry(context, buildClearanceKey(proposal), undefined);
    const event = { ...createEnvelope(context, "clearance"), act: command.act, proposal, by, reason };
    return { event, result: event };
  }
  const { act, decision, payee, name, list, entry, listed_name } = command;
  const fields = { decision, payee, name, list, entry, listed_name, by, reason };
  const event = { ...createEnvelope(context, "clearance", "clr"), act, ...fields };
  const proposal: ClearanceProposal = { id: event.id, at: event.at, ...fields };
  writeEntry(context, buildClearanceKey(event.id), { ...proposal, until: context.now + PROPOSAL_TTL_MS });
  return { event, result: event };
}
