import type { CollectedFacts } from "../../gate/call.ts";
import { prepareCall, type PreparedCall } from "../../gate/decision/prepare.ts";
import { findLegacyMatch, prepareLegacyCall } from "../../gate/redaction/legacy.ts";
import type { Dependencies } from "../dependencies.ts";
import { agentScheduler } from "./admission.ts";
import type { CallRequest } from "./build-call.ts";

/** Whether a value of `request` or of its facts was replaced with a hash in `prepared`. */
export function wasRedacted({ call }: PreparedCall, request: CallRequest, { facts }: CollectedFacts): boolean {
  return call.args !== request.args || call.facts !== facts || call.idempotency_key !== request.idempotency_key;
}

/** Adds to a redacted call what the state of engine version 1 has for it. New calls never add to that state. */
export async function addLegacyMatch(
  { journal, authenticator }: Dependencies<"journal" | "authenticator">,
  prepared: PreparedCall,
  { args, idempotency_key, identity }: CallRequest,
  { facts }: CollectedFacts,
): Promise<PreparedCall> {
  const plain = { args, facts, idempotency_key, run: identity.run };
  const legacyCall = await agentScheduler.resume(identity.agent, () =>
    prepareLegacyCall(prepared, plain, authenticator.keys.computeKeyedHash),
  );
  const legacy = legacyCall && (await journal.read((context) => findLegacyMatch(context, prepared, legacyCall)));
  return legacy ? prepareCall({ ...prepared.call, legacy }, prepared.policy) : prepared;
}
