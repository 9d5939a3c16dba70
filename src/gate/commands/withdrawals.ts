import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Envelope } from "../events.ts";
import { buildPublicationKey, SINGLETON_KEYS } from "../state/keys.ts";
import { createEnvelope, readEntry, writeEntry, type Context } from "../state/state.ts";

/** An admin withdraws the policy version that waits for a second admin. */
export interface WithdrawalBody {
  type: "withdrawal";
  version: string;
  by: string;
  reason: string;
}

/** Removes the waiting proposal, if any, and notes the withdrawal on its entry in the policy history. */
export function removeProposal(context: Context, { by, reason }: Pick<WithdrawalBody, "by" | "reason">): void {
  const active = readEntry(context, SINGLETON_KEYS.policy);
  if (!active?.proposal) return;
  writeEntry(context, SINGLETON_KEYS.policy, { ...active, proposal: undefined });
  const key = buildPublicationKey(active.proposal.seq);
  const publication = readEntry(context, key);
  const withdrawal = { by, reason, at: new Date(context.now).toISOString() };
  if (publication) writeEntry(context, key, { ...publication, withdrawal });
}

export function withdrawProposal({ version, by, reason }: WithdrawalBody, context: Context): Envelope & WithdrawalBody {
  if (readEntry(context, SINGLETON_KEYS.policy)?.proposal?.version !== version) {
    const message = `Version ${quoteValue(version)} is not waiting for a second admin.`;
    throw new WardenError("not_proposed", message, "conflict");
  }
  removeProposal(context, { by, reason });
  return { ...createEnvelope(context, "withdrawal"), version, by, reason };
}
