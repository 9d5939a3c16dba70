import { readApproval } from "../../gate/commands/approvals.ts";
import { parseSeqFromId, type DecisionEvent } from "../../gate/events.ts";
import { hasClearance, type ClearanceProposal, type ListedProposal } from "../../gate/screening.ts";
import type { StateEntry } from "../../gate/state/entries.ts";
import type { IndexPage } from "../../journal/index-queries.ts";
import { WardenError } from "../../shared/errors.ts";
import { waitForArchivedSize } from "../audit/archived-size.ts";
import type { Dependencies } from "../dependencies.ts";
import { quoteIdentifier } from "../../shared/text.ts";
import { listLoggedPayees } from "./logged-payees.ts";

export interface ProposalRequest {
  approval: string;
  /** The `ref` of one `payee_near_match` reason. It is required if the approval has several. */
  ref?: string | undefined;
  /** The index of the batch item, if several payees of a batch match that entry. */
  item?: number | undefined;
  by: string;
  reason: string;
}

async function readRequestingDecision(
  dependencies: Dependencies<"journal" | "audit" | "pipeline">,
  id: string,
): Promise<DecisionEvent> {
  const approval =
    parseSeqFromId(id) === undefined
      ? undefined
      : await dependencies.journal.read((context) => readApproval(context, id));
  if (!approval)
    throw new WardenError("approval_not_found", `No approval has the id ${quoteIdentifier(id)}.`, "not_found");
  const seq = parseSeqFromId(approval.decision)!;
  await waitForArchivedSize(dependencies, seq + 1);
  return (await dependencies.audit.get([seq]))[0] as DecisionEvent;
}

/** Proposes to clear one near match that sent a payment to review. The payee and the entry come from the log. */
export async function proposeClearance(
  dependencies: Dependencies<"journal" | "audit" | "pipeline">,
  { approval, ref, item, by, reason }: ProposalRequest,
): Promise<ListedProposal> {
  const event = await readRequestingDecision(dependencies, approval);
  const heldRefs = event.reasons.filter(({ code }) => code === "payee_near_match").map((held) => held.ref);
  const nearMatches = listLoggedPayees(event).flatMap(({ key, name, account, screening }, index) =>
    screening.matches
      .map((match) => ({ index, matchRef: `${match.list}:${match.id}`, payee: key, name: name || account, match }))
      .filter(({ matchRef }) => heldRefs.includes(matchRef)),
  );
  const selected = nearMatches.filter(
    ({ index, matchRef }) => (ref ?? matchRef) === matchRef && (item ?? index) === index,
  );
  if (new Set(selected.map(({ payee, matchRef }) => `${payee}\n${matchRef}`)).size !== 1) {
    const choices = nearMatches
      .slice(0, 20)
      .map(({ index, matchRef }) => `ref ${quoteIdentifier(matchRef)} (item ${index})`);
    const problem =
      choices.length === 0
        ? "has no near match."
        : `has these near matches: ${choices.join(", ")}. Select one with ref and item.`;
    throw new WardenError("invalid_request", `The approval ${approval} ${problem}`);
  }
  const { payee, name, match } = selected[0]!;
  const fields = {
    decision: event.id,
    payee,
    name,
    list: match.list,
    entry: match.id,
    listed_name: match.name,
    by,
    reason,
  };
  const { id, at } = await dependencies.journal.submit({ type: "clearance", act: "propose", ...fields });
  return toListedProposal(dependencies, { id, at, ...fields });
}

function toListedProposal({ journal }: Dependencies<"journal">, proposal: ClearanceProposal): ListedProposal {
  return { ...proposal, state: hasClearance(journal.policy.settings.clearances, proposal) ? "published" : "proposed" };
}

/** Lists the proposals that were not dismissed, newest first. */
export async function listProposals(
  dependencies: Dependencies<"journal">,
  paging: { limit: number; before?: number | undefined },
): Promise<IndexPage<ListedProposal>> {
  const page = await dependencies.journal.list<ClearanceProposal & StateEntry>({
    indexNames: ["clearance"],
    ...paging,
  });
  return { ...page, items: page.items.map(({ until: _, ...proposal }) => toListedProposal(dependencies, proposal)) };
}
