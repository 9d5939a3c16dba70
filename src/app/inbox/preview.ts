import { describeLimits } from "../../audit/explain/limits.ts";
import type { Call } from "../../gate/call.ts";
import { checkArgs, inspectCall } from "../../gate/decision/inspect.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import { previewRedemption } from "../../gate/decision/preview-redemption.ts";
import { containsRedactedValue } from "../../gate/decision/redact.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import { buildCallInSlices, gatherFacts, type CallRequest } from "../calls/build-call.ts";
import type { Dependencies } from "../dependencies.ts";
import type { ApprovalPreview } from "./schema.ts";
import { loadStoredCall } from "./stored-call.ts";

/** Rebuilds the call of `event` under `policy`, with new readings from the fact sources. */
async function rebuildCall(
  { facts: sources, authenticator }: Dependencies<"facts" | "authenticator">,
  event: DecisionEvent,
  policy: Policy,
): Promise<Call> {
  // A source cannot be queried with the hash of a secret argument, so such a call keeps its recorded facts.
  if (containsRedactedValue(event.args)) return inspectCall(event, policy);
  const { caller, tool, args, idempotency_key, evidence, fact_origins = {} } = event;
  const requestFacts = Object.entries(event.facts).filter(
    ([name]) => !Object.hasOwn(fact_origins, name) || fact_origins[name]!.origin === "request",
  );
  const facts = Object.fromEntries(requestFacts);
  const request: CallRequest = { identity: event, caller, tool, args, idempotency_key, evidence, facts };
  const argumentProblems = checkArgs(tool, args, policy);
  const gathered = await gatherFacts(sources, request, policy, argumentProblems);
  const { computeKeyedHash } = authenticator.keys;
  const call = await buildCallInSlices(request, gathered, policy, computeKeyedHash, argumentProblems);
  return { ...call, legacy: event.legacy };
}

/** Returns the decision that the call of approval `id` would get now if it were approved and sent again. */
export async function previewApproval(
  dependencies: Dependencies<"journal" | "pipeline" | "audit" | "facts" | "authenticator">,
  id: string,
): Promise<ApprovalPreview> {
  const { journal } = dependencies;
  const { event } = await loadStoredCall(dependencies, id);
  const policy = await journal.readActivePolicy();
  const call = await rebuildCall(dependencies, event, policy);
  return journal.read((context) => {
    const prepared = prepareCall(context.policy === policy ? call : inspectCall(call, context.policy), context.policy);
    const { verdict, usage } = previewRedemption(prepared, context);
    const { payment, variant } = prepared;
    return {
      outcome: verdict.outcome,
      reasons: verdict.denials ?? verdict.reasons,
      observed: verdict.observed,
      limits: describeLimits(
        { ...event, payment, variant, items: prepared.call.items, usage },
        context.policy.settings,
      ),
    };
  });
}
