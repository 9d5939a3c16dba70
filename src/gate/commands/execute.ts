import { createAcknowledgement, type AcknowledgementBody } from "./acknowledge.ts";
import type { ActivateCommand } from "./activate.ts";
import { activatePolicy } from "./activate.ts";
import { restoreAgent } from "./agents.ts";
import type { VoteCommand } from "./approvals.ts";
import { runApprovalTimer, castVote } from "./approvals.ts";
import type { ActivePolicy } from "../state/entries.ts";
import { executeDecision } from "../decision/decide.ts";
import { WardenError } from "../../shared/errors.ts";
import type * as events from "../events.ts";
import { getDecisionHoldKey, runHoldTimer, recordResult, type ResultCommand } from "./holds.ts";
import { recordClearance } from "./clearances.ts";
import type { ClearanceBody } from "../screening.ts";
import type { Policy } from "../policy.ts";
import { forEachPaymentKey } from "../payments/payment-state.ts";
import type { PreparedCall } from "../decision/prepare.ts";
import { prepareCall, getCallWindows } from "../decision/prepare.ts";
import { eraseRecord, addRecord } from "./records.ts";
import { recordPreview, type PreviewBody } from "./previews.ts";
import type { CallerToken, RevocationBody } from "./revocations.ts";
import { createTokenRevokedError, isTokenRevoked, revokeTokens } from "./revocations.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, Overlay, readEntry, writeEntry } from "../state/state.ts";
import { removeStop, addStop } from "./stops.ts";
import { withdrawProposal, type WithdrawalBody } from "./withdrawals.ts";
import { buildAlertKey } from "../state/keys.ts";

/** A command with a `token` is refused if that token has been revoked. */
export type Command = CommandBody & { token?: CallerToken };

type CommandBody =
  | { type: "decide"; prepared: PreparedCall }
  | ResultCommand
  | VoteCommand
  | events.StopBody
  | events.LiftBody
  | events.RestoreBody
  | RevocationBody
  | PreviewBody
  | events.RecordBody
  | (Omit<events.ErasureBody, "type"> & { type: "erase" })
  | ActivateCommand
  | WithdrawalBody
  | ClearanceBody
  /** For the approval or the allowed decision with this id. It writes no event if nothing is due. */
  | { type: "timer"; id: string }
  | events.RefusalBody
  /** It writes no event if an alert with the same `key` was raised before. */
  | events.AlertBody
  | AcknowledgementBody
  | events.HeartbeatBody;

interface CommandResults {
  decide: events.DecisionEvent;
  result: ReturnType<typeof recordResult>["result"];
  approve: ReturnType<typeof castVote>["result"];
  reject: ReturnType<typeof castVote>["result"];
  stop: ReturnType<typeof addStop>["result"];
  lift: ReturnType<typeof removeStop>["result"];
  restore: ReturnType<typeof restoreAgent>["result"];
  revocation: ReturnType<typeof revokeTokens>["result"];
  preview: events.Event;
  record: ReturnType<typeof addRecord>["result"];
  erase: ReturnType<typeof eraseRecord>["result"];
  activate: ReturnType<typeof activatePolicy>["result"];
  withdrawal: ReturnType<typeof withdrawProposal>;
  clearance: ReturnType<typeof recordClearance>["result"];
  timer: events.Event | undefined;
  refusal: events.Event;
  alert: events.Event | undefined;
  acknowledgement: events.Event;
  heartbeat: events.Event;
}

export type CommandResult<C extends Command> = CommandResults[C["type"]];

/** A command that is refused changes nothing, and its event is a `refusal`. */
export type Execution<C extends Command = Command> =
  | { event: events.Event | undefined; result: CommandResult<C>; error?: undefined }
  | { event: events.Event; result?: undefined; error: WardenError };

/** The only function that changes state. The same command, state, `seq` and `now` always give the same event. */
export function executeCommand<C extends Command>(command: C, context: Context): Execution<C> {
  if (command.token && isTokenRevoked(context, command.token))
    return createRefusal(command, createTokenRevokedError(command.token), context);
  // Deciding a complete call never throws a WardenError, so the hot path needs no write buffer.
  if (command.type === "decide" && !command.prepared.call.omitted)
    return dispatchCommand(command, context) as Execution<C>;

  // Writes are buffered until the command succeeds, so a refused command changes nothing.
  const overlay = new Overlay(context.state);
  let executed: Execution;
  try {
    executed = dispatchCommand(command, { ...context, state: overlay });
  } catch (error) {
    if (!(error instanceof WardenError)) throw error;
    return createRefusal(command, error, context);
  }
  overlay.applyTo(context.state);
  return executed as Execution<C>;
}

/** Creates the `refusal` event for a command that failed with `error`. */
export function createRefusal(
  command: Command,
  error: WardenError,
  context: Context,
): { event: events.Event; error: WardenError } {
  const { by, ...fields } = (command.type === "decide" ? { by: command.prepared.call.caller } : command) as Record<
    string,
    unknown
  >;
  const target = fields.decision ?? fields.approval ?? fields.stop ?? fields.record ?? fields.agent;
  const { code, message } = error;
  const subject = { by: by as string | undefined, target: (target as string | undefined)?.slice(0, 256) };
  return { event: { ...createEnvelope(context, "refusal"), code, message, action: command.type, ...subject }, error };
}

function toEventResult<E extends events.Event | undefined>(event: E): { event: E; result: E } {
  return { event, result: event };
}

function dispatchCommand(command: Command, context: Context): Execution {
  switch (command.type) {
    case "decide":
      return toEventResult(executeDecision(command.prepared, context));
    case "result":
      return recordResult(command, context);
    case "approve":
    case "reject":
      return castVote(command, context);
    case "stop":
      return addStop(command, context);
    case "lift":
      return removeStop(command, context);
    case "restore":
      return restoreAgent(command, context);
    case "revocation":
      return revokeTokens(command, context);
    case "preview":
      return toEventResult(recordPreview(command, context));
    case "record":
      return addRecord(command, context);
    case "erase":
      return eraseRecord(command, context);
    case "activate":
      return activatePolicy(command, context);
    case "withdrawal":
      return toEventResult(withdrawProposal(command, context));
    case "clearance":
      return recordClearance(command, context);
    case "timer":
      return toEventResult(
        command.id.startsWith("apr_") ? runApprovalTimer(context, command.id) : runHoldTimer(context, command.id),
      );
    case "alert": {
      const { kind, key, message } = command;
      if (readEntry(context, buildAlertKey(key))) return toEventResult(undefined);
      writeEntry(context, buildAlertKey(key), {});
      return toEventResult({ ...createEnvelope(context, "alert"), kind, key, message });
    }
    case "acknowledgement":
      return toEventResult(createAcknowledgement(command, context));
    case "heartbeat":
      return toEventResult({ ...createEnvelope(context, "heartbeat"), keys: command.keys });
    case "refusal": {
      const { code, message, action, by, target, body_hash, count } = command;
      return toEventResult({
        ...createEnvelope(context, "refusal"),
        code,
        message,
        action,
        by,
        target,
        body_hash,
        count,
      });
    }
  }
}

/**
 * Returns the command that wrote `event`. `policy` is the one active at the event or, for a `policy` event, the one it
 * names. To evaluate a recorded call under another policy, pass `inspectCall(event, policy)` to `prepareCall` instead.
 */
export function eventToCommand(event: events.Event, policy: Policy): Command {
  switch (event.type) {
    case "decision":
    case "resend":
      return { type: "decide", prepared: prepareCall(event, policy) };
    case "approval": {
      const { act, approval, by = "", groups = [], comment } = event;
      return act === "approve" || act === "reject"
        ? { type: act, approval, by, groups, comment }
        : { type: "timer", id: approval };
    }
    case "unresolved":
      return { type: "timer", id: event.decision };
    case "erasure":
      return { ...event, type: "erase" };
    case "policy":
      return {
        type: "activate",
        policy,
        by: event.by,
        reason: event.reason,
        expected: event.previous,
        upgrade: event.upgrade,
      };
    default:
      return event;
  }
}

/**
 * Calls `visitKey` with each key that `command` is likely to read, so that a store can prefetch a batch's keys in one
 * query. `isLikelyAbsent` is true for a key that rarely has an entry yet.
 */
export function forEachPrefetchKey(
  command: Command,
  active: ActivePolicy | undefined,
  visitKey: (key: string, isLikelyAbsent?: boolean) => void,
): void {
  if (command.type === "result" || command.type === "timer") {
    const key = getDecisionHoldKey(command.type === "result" ? command.decision : command.id);
    if (key !== undefined) visitKey(key);
  }
  if (command.type !== "decide") return;
  const { prepared } = command;
  const { tool, callWindow, held, paymentKeys } = prepared;
  visitKey(prepared.runKey);
  visitKey(prepared.agentKey);
  if (callWindow) visitKey(callWindow.key);
  if (prepared.call.idempotency_key !== undefined) visitKey(prepared.holdKey, true);
  if (held && paymentKeys) forEachPaymentKey(prepared.policy.settings, held, paymentKeys, visitKey);
  if (active?.version !== prepared.policy.version || !(held ?? tool?.budgets.length)) return;
  const { budgets, split } = getCallWindows(prepared, active.meters);
  for (const { key } of budgets) visitKey(key);
  if (split) visitKey(split.key);
}
