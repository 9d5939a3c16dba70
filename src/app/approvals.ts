import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { readApproval, type VoteCommand } from "../gate/commands/approvals.ts";
import { findVoteError, getRequirements, listUnfilledSeats, type Requirement } from "../gate/people/quorum.ts";
import type { Context } from "../gate/state/state.ts";
import type { Approval } from "../gate/state/entries.ts";
import type { Caller, Role } from "../identity/index.ts";
import { WardenError } from "../shared/errors.ts";
import { getOwnProperty } from "../shared/json.ts";
import type { Dependencies } from "./dependencies.ts";
import { findRejectionIds } from "./inbox/rejections.ts";
import type { VoteResult } from "./inbox/schema.ts";
import { searchApprovals, type ApprovalPage, type ApprovalQuery } from "./inbox/search.ts";
import { quoteIdentifier } from "../shared/text.ts";

const POLL_INTERVAL_MS = 200;
/** If a voter has more groups than this, the event records only those that the policy names. */
const MAX_RECORDED_GROUPS = 256;

/** The roles that may read every approval. A tool server may read only those of its own surface. */
export const APPROVAL_READER_ROLES: Role[] = ["approver", "admin", "auditor"];

type VoteRefusal = Pick<WardenError, "code" | "message">;

/** An approval, with the seats that are unfilled and the votes that the caller may not cast. */
export interface ApprovalView extends Approval {
  still_needed: Requirement[];
  cannot_approve?: VoteRefusal;
  cannot_reject?: VoteRefusal;
}

function buildApprovalView(context: Context, approval: Approval, { subject, roles, groups }: Caller): ApprovalView {
  const findRefusal = (type: VoteCommand["type"]): VoteRefusal | undefined => {
    if (!roles.includes("approver"))
      return { code: "forbidden", message: `User ${quoteIdentifier(subject)} does not have the role approver.` };
    const error = findVoteError(context, approval, { by: subject, groups }, type);
    return error && { code: error.code, message: error.message };
  };
  const isOpen = approval.state === "pending" || approval.state === "approved";
  return {
    ...approval,
    until: undefined,
    needs: isOpen ? getRequirements(context.policy.settings, approval) : approval.needs,
    still_needed: isOpen ? listUnfilledSeats(context, approval) : [],
    cannot_approve: findRefusal("approve"),
    cannot_reject: findRefusal("reject"),
  };
}

/** Lists one page of the approvals that match `query`, each with the rejections of the same payment. */
export async function listApprovals(
  dependencies: Dependencies<"journal" | "pool">,
  caller: Caller,
  query: ApprovalQuery,
): Promise<ApprovalPage<ApprovalView & { rejected_before: string[] }>> {
  const { items, ...page } = await searchApprovals(dependencies, query);
  const rejectionIds = await findRejectionIds(dependencies.pool, items);
  const views = await dependencies.journal.read((context) =>
    items.map((item) => buildApprovalView(context, item, caller)),
  );
  return { items: views.map((view, index) => ({ ...view, rejected_before: rejectionIds[index]! })), ...page };
}

function selectRecordedGroups({ journal }: Dependencies<"journal">, groups: string[]): string[] {
  if (groups.length <= MAX_RECORDED_GROUPS) return groups;
  const { tools, approvals } = journal.policy.settings;
  const ruleGroups = Object.values(tools).flatMap(({ approvers }) => approvers.flatMap((rule) => rule.groups));
  return [...new Set([...ruleGroups, ...approvals.escalate_to]).intersection(new Set(groups))];
}

export async function submitVote(
  dependencies: Dependencies<"journal">,
  caller: Caller,
  vote: Pick<VoteCommand, "type" | "approval" | "comment">,
): Promise<ApprovalView> {
  const { journal } = dependencies;
  const groups = selectRecordedGroups(dependencies, caller.groups);
  const approval = await journal.submit({ ...vote, by: caller.subject, groups, token: caller });
  return journal.read((context) => buildApprovalView(context, approval, caller));
}

/** Casts one vote on each of `approvals`. Each is a separate event, and a refusal does not affect the others. */
export function submitVotes(
  dependencies: Dependencies<"journal">,
  caller: Caller,
  { approvals, ...vote }: Pick<VoteCommand, "type" | "comment"> & { approvals: string[] },
): Promise<VoteResult[]> {
  return Promise.all(
    [...new Set(approvals)].map(async (approval) => {
      try {
        return { approval, state: (await submitVote(dependencies, caller, { ...vote, approval })).state };
      } catch (error) {
        if (!(error instanceof WardenError) || error.kind === "internal") throw error;
        return { approval, error: { code: error.code, message: error.message } };
      }
    }),
  );
}

async function getVisibleApproval(
  { journal }: Dependencies<"journal">,
  caller: Caller,
  id: string,
): Promise<ApprovalView> {
  const visibleApproval = await journal.read((context) => {
    const approval = readApproval(context, id);
    const isSameSurface =
      approval && getOwnProperty(context.policy.settings.tools, approval.tool)?.surface === caller.surface;
    const mayReadAll = caller.roles.some((role) => APPROVAL_READER_ROLES.includes(role));
    return approval && (isSameSurface || mayReadAll) ? buildApprovalView(context, approval, caller) : undefined;
  });
  if (visibleApproval) return visibleApproval;
  throw new WardenError("approval_not_found", `No approval has the id ${quoteIdentifier(id)}.`, "not_found");
}

/** Returns the approval as soon as it is no longer pending, `timeoutMs` has elapsed or `isCanceled` returns true. */
export async function waitForApproval(
  dependencies: Dependencies<"journal">,
  caller: Caller,
  id: string,
  { timeoutMs, isCanceled }: { timeoutMs: number; isCanceled: () => boolean },
): Promise<ApprovalView> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const approval = await getVisibleApproval(dependencies, caller, id);
    if (approval.state !== "pending" || performance.now() >= deadline || isCanceled()) return approval;
    // Polls are aligned to multiples of the interval, so that concurrent requests share one database read.
    await sleep(POLL_INTERVAL_MS - (performance.now() % POLL_INTERVAL_MS));
  }
}
