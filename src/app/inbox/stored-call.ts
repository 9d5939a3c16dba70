import { isCall } from "../../audit-store/indexes/terms.ts";
import { AuditView } from "../../audit/query/view.ts";
import { readApproval } from "../../gate/commands/approvals.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import type { Approval } from "../../gate/state/entries.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";
import { quoteIdentifier } from "../../shared/text.ts";

export interface StoredCall {
  approval: Approval;
  /** The decision that opened the approval. */
  event: DecisionEvent;
  view: AuditView;
}

/** Loads the approval `id` with its call, from a view that includes every event committed so far. */
export async function loadStoredCall(
  { journal, pipeline, audit }: Dependencies<"journal" | "pipeline" | "audit">,
  id: string,
): Promise<StoredCall> {
  const approval = await journal.read((context) => readApproval(context, id));
  if (!approval)
    throw new WardenError("approval_not_found", `No approval has the id ${quoteIdentifier(id)}.`, "not_found");
  await pipeline.waitUntilArchived();
  const view = await AuditView.create(audit);
  const event = await view.getEventById(approval.decision);
  if (event && isCall(event)) return { approval, event, view };
  throw new WardenError("unavailable", `The audit store does not have ${approval.decision} yet.`, "unavailable");
}
