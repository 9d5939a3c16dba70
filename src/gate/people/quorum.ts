import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import { wasRevokedSince } from "../commands/revocations.ts";
import { createPersonStoppedError, findPersonStop } from "../commands/stops.ts";
import { listApproverRules } from "../payments/approved-payments.ts";
import type { Settings } from "../settings.ts";
import type { Approval, Approver } from "../state/entries.ts";
import { formatCurrentTime, type Context } from "../state/state.ts";
import { listDelegators, listPolicyGroups } from "./delegation.ts";
import { matchSeats, type Candidate } from "./matching.ts";
import { getPersonKey, isSamePerson } from "./person.ts";

// Each approver rule has `count` seats. An approval is granted when every seat is filled by a different person.

export type Requirement = Approval["needs"][number];
export type Voter = Pick<Approver, "by" | "groups">;

/** Returns the approver rules in `settings` that apply to a call. They may have changed since it went to review. */
export function getRequirements(
  settings: Settings,
  call: Pick<Approval, "tool" | "variant" | "payment" | "totals">,
): Requirement[] {
  const rules = listApproverRules(settings, call);
  return rules.length > 0 ? rules.map(({ count, groups }) => ({ count, groups })) : [{ count: 1, groups: [] }];
}

function isRequester({ policy }: Context, { agent, principal }: Approval, name: string): boolean {
  return isSamePerson(policy.settings, name, agent) || isSamePerson(policy.settings, name, principal);
}

function isDisqualified(context: Context, approval: Approval, name: string): boolean {
  return isRequester(context, approval, name) || findPersonStop(context, name) !== undefined;
}

/** Lists the first valid vote of each person. A vote is invalid while its voter is stopped, and after a revocation. */
export function listCountedVotes(context: Context, approval: Approval): Approver[] {
  const validVotes = approval.approvers.filter(
    ({ by, at }) => !isDisqualified(context, approval, by) && !wasRevokedSince(context, by, at),
  );
  const votesByPerson = Map.groupBy(validVotes, ({ by }) => getPersonKey(context.policy.settings, by));
  return [...votesByPerson.values()].map((votes) => votes[0]!);
}

/** Lists the rights that `vote` can use: the voter's own, and those of delegators who are not among `countedVotes`. */
function listCandidates(context: Context, approval: Approval, vote: Approver, countedVotes: Approver[]): Candidate[] {
  const { settings } = context.policy;
  const requirements = getRequirements(settings, approval);
  const createCandidate = (rightHolder: string, tokenGroups: string[]): Candidate => {
    const heldGroups = new Set([...tokenGroups, ...listPolicyGroups(settings, rightHolder)]);
    const isEligible = ({ groups }: Requirement): boolean =>
      groups.length === 0 || [...groups, ...approval.escalated_to].some((group) => heldGroups.has(group));
    return {
      person: getPersonKey(settings, vote.by),
      rightHolder: getPersonKey(settings, rightHolder),
      requirementIndexes: requirements.flatMap((requirement, index) => (isEligible(requirement) ? [index] : [])),
    };
  };
  const delegators = listDelegators(settings, vote.by, Date.parse(vote.at)).filter(
    (delegator) =>
      !isDisqualified(context, approval, delegator) &&
      !countedVotes.some(({ by }) => isSamePerson(settings, by, delegator)),
  );
  return [createCandidate(vote.by, vote.groups), ...delegators.map((name) => createCandidate(name, []))].filter(
    ({ requirementIndexes }) => requirementIndexes.length > 0,
  );
}

/** Returns the seats that no vote fills, by rule. The approval is granted if the result is empty. */
export function listUnfilledSeats(context: Context, approval: Approval): Requirement[] {
  const requirements = getRequirements(context.policy.settings, approval);
  const votes = listCountedVotes(context, approval);
  const filledCounts = matchSeats(
    votes.flatMap((vote) => listCandidates(context, approval, vote, votes)),
    requirements.map(({ count }) => count),
  );
  return requirements
    .map(({ count, groups }, index) => ({ count: count - filledCounts[index]!, groups }))
    .filter(({ count }) => count > 0);
}

/** Returns the reason why `voter` may not cast a vote of this `type` now, or undefined if the vote is permitted. */
export function findVoteError(
  context: Context,
  approval: Approval,
  voter: Voter,
  type: "approve" | "reject",
): WardenError | undefined {
  const { settings } = context.policy;
  const { id, state, escalated_to } = approval;
  const user = `User ${quoteValue(voter.by)}`;
  if (isRequester(context, approval, voter.by)) {
    const message = `${user} is this call's agent or the person it acts for, and cannot approve or reject it.`;
    return new WardenError("self_approval", message, "forbidden");
  }
  const stopId = findPersonStop(context, voter.by);
  if (stopId !== undefined) return createPersonStoppedError(voter.by, stopId, "approve or reject calls");
  if (state !== "pending")
    return new WardenError(`approval_${state}`, `Approval ${id} is already ${state}.`, "conflict");

  const vote = { ...voter, at: formatCurrentTime(context) };
  if (listCandidates(context, approval, vote, []).length === 0) {
    const groups = new Set([...getRequirements(settings, approval).flatMap((rule) => rule.groups), ...escalated_to]);
    return new WardenError("not_an_approver", `This call needs a member of: ${[...groups].join(", ")}.`, "forbidden");
  }
  // A lifted stop or a new policy can fill the last seat while the approval is pending. A repeated vote then grants it.
  if (type === "reject" || listUnfilledSeats(context, approval).length === 0) return undefined;

  const countedVotes = listCountedVotes(context, approval);
  const earlierVote = countedVotes.find(({ by }) => isSamePerson(settings, by, voter.by));
  if (!earlierVote && listCandidates(context, approval, vote, countedVotes).length > 0) return undefined;
  const cause = earlierVote
    ? `has already approved ${id}${earlierVote.by === voter.by ? "" : `, as ${quoteValue(earlierVote.by)}`}`
    : `is the delegate of a person who has already approved ${id}`;
  const message = `${user} ${cause}. The next approval must come from a different person.`;
  return new WardenError("already_approved", message, "conflict");
}
