import type { Call } from "../../gate/call.ts";
import type { Command } from "../../gate/commands/execute.ts";
import type { CallerToken } from "../../gate/commands/revocations.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import type { Policy } from "../../gate/policy.ts";
import type { ErrorKind } from "../../shared/errors.ts";
import type { SavedHead } from "../loss/loss-guard.ts";
import type { JobOptions } from "../job.ts";

/** How long a follower waits for a reply, and a stopping leader for its followers. */
export const REPLY_TIMEOUT_MS = 4000;

/** The commands whose rate grows with that of calls. Any other, a stop included, commits on the replica that receives it. */
const FORWARDABLE_TYPES = ["decide", "result", "record", "approve", "reject", "restore"] as const;

export type ForwardableCommand = Extract<Command, { type: (typeof FORWARDABLE_TYPES)[number] }>;

type EncodedCommand =
  | { type: "decide"; call: Call; policyVersion: string; token: CallerToken | undefined }
  | Exclude<ForwardableCommand, { type: "decide" }>;

export interface ForwardedCommand extends Omit<JobOptions, "fill"> {
  id: number;
  command: EncodedCommand;
}

export type LeaderMessage =
  | { type: "result"; id: number; result: unknown }
  | {
      type: "error";
      id: number;
      code: string;
      message: string;
      kind: ErrorKind;
      cause: string | undefined;
      isRecorded: boolean;
    }
  /** The command has not run and never will, so the follower can commit it itself. */
  | { type: "declined"; id: number }
  /** A head that covers the replies after this message. */
  | { type: "head"; head: SavedHead }
  /** The follower must stop forwarding, and close the connection once it has every reply. */
  | { type: "drain" };

export function isForwardable(command: Command): command is ForwardableCommand {
  return (FORWARDABLE_TYPES as readonly string[]).includes(command.type);
}

export function encodeCommand(command: ForwardableCommand): EncodedCommand {
  const token = command.token && { subject: command.token.subject, issuedAtMs: command.token.issuedAtMs };
  if (command.type !== "decide") return { ...command, token };
  const { call, policy } = command.prepared;
  return { type: "decide", call, policyVersion: policy.version, token };
}

/** Returns undefined if the command is a call that was inspected under another policy than `policy`. */
export function decodeCommand(command: EncodedCommand, policy: Policy): ForwardableCommand | undefined {
  if (command.type !== "decide") return command;
  if (command.policyVersion !== policy.version) return undefined;
  return { type: "decide", prepared: prepareCall(command.call, policy), token: command.token };
}
