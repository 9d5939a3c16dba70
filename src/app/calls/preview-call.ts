import type { Identity } from "../../gate/call.ts";
import { previewDecision } from "../../gate/decision/decide.ts";
import { checkArgs } from "../../gate/decision/inspect.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import { isWrite } from "../../gate/settings.ts";
import { resolveTool } from "../../gate/variants.ts";
import type { Dependencies } from "../dependencies.ts";
import { buildCall, buildCallInSlices, gatherFacts, type CallRequest } from "./build-call.ts";
import { addLegacyMatch, wasRedacted } from "./match-legacy.ts";

/** A preview has no credential. The call is assumed to come from the tool's own surface. */
export type PreviewRequest = Omit<Identity, "surface"> & Omit<CallRequest, "identity" | "attempt" | "trace_id">;

export type PreviewResult = Pick<DecisionEvent, "outcome" | "reasons" | "observed" | "policy_version">;

/**
 * Returns the decision that `decideCall` would make now, without changing state. It records an event only if the call
 * has secret values, because the outcome can confirm a guessed secret.
 */
export async function previewCall(
  { journal, facts, authenticator }: Dependencies<"journal" | "facts" | "authenticator">,
  { agent, agent_class, principal, run, ...fields }: PreviewRequest,
): Promise<PreviewResult> {
  const policy = await journal.readActivePolicy();
  const { tool } = resolveTool(policy.settings, fields.tool, fields.args);
  const request: CallRequest = {
    ...fields,
    identity: { agent, agent_class, principal, run, surface: tool?.surface ?? "none" },
    idempotency_key: fields.idempotency_key ?? (tool && isWrite(tool) ? `preview-${crypto.randomUUID()}` : undefined),
  };
  const argumentProblems = checkArgs(request.tool, request.args, policy);
  const gathered = await gatherFacts(facts, request, policy, argumentProblems);
  const { computeKeyedHash: keyedHash } = authenticator.keys;
  const call = await buildCallInSlices(request, gathered, policy, keyedHash, argumentProblems);
  let prepared = prepareCall(call, policy);
  const hasSecrets = wasRedacted(prepared, request, gathered);
  if (hasSecrets) prepared = await addLegacyMatch({ journal, authenticator }, prepared, request, gathered);
  const { outcome, reasons, observed, policy_version } = await journal.read((context) =>
    previewDecision(
      context.policy === policy
        ? prepared.call
        : { ...buildCall(request, gathered, context.policy, keyedHash), legacy: prepared.call.legacy },
      context,
    ),
  );
  if (hasSecrets) {
    const idempotency_key = fields.idempotency_key && call.idempotency_key;
    await journal.submit({ type: "preview", by: call.caller, agent, tool: call.tool, idempotency_key, outcome });
  }
  return { outcome, reasons, observed, policy_version };
}
