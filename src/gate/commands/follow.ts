import { applyDecision } from "../decision/apply.ts";
import { prepareCall } from "../decision/prepare.ts";
import type { Event } from "../events.ts";
import type { Policy } from "../policy.ts";
import type { Context } from "../state/state.ts";
import { applyPolicyEvent } from "./activate.ts";
import { updateAgent } from "./agents.ts";
import { applyVote, readApproval } from "./approvals.ts";
import { eventToCommand, executeCommand } from "./execute.ts";
import { applyResult } from "./holds.ts";
import { applyLift } from "./stops.ts";

/**
 * Changes the state as `event` records, whether or not this engine version would have permitted it. The state uses
 * this version's keys and canonical forms. An upgrade rebuilds the state with this function, and replay uses it for the
 * events of earlier versions, so both reach the same state.
 *
 * `namedPolicy` is the version that a `policy` event names.
 */
export function followEvent(event: Event, context: Context, namedPolicy: Policy = context.policy): void {
  switch (event.type) {
    case "decision":
    case "resend":
      return applyDecision(prepareCall(event, context.policy, event.payment), { ...event }, context);
    case "result":
      return applyResult(event, context);
    case "policy":
      return applyPolicyEvent(event, namedPolicy, context);
    case "lift":
      return applyLift(context, event.stop);
    case "restore":
      return void updateAgent(context, event.agent, () => ({ degraded: undefined }));
  }
  const command = eventToCommand(event, context.policy);
  if (command.type !== "approve" && command.type !== "reject") return void executeCommand(command, context);
  const approval = readApproval(context, command.approval);
  if (approval) applyVote(command, approval, context);
}
