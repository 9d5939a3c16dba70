import type { Reason } from "../../gate/call.ts";
import { checkArgs } from "../../gate/decision/inspect.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import { parseSeqFromId, type DecisionEvent } from "../../gate/events.ts";
import { STALE_POLICY } from "../../journal/batch.ts";
import type { Json } from "../../shared/json.ts";
import { runInSpan } from "../../telemetry/tracing.ts";
import type { Dependencies } from "../dependencies.ts";
import { agentScheduler, estimateCommitCostMs, MIN_SCHEDULED_BODY_BYTES } from "./admission.ts";
import { buildCallInSlices, gatherFacts, type CallRequest } from "./build-call.ts";
import { countDenial, denyEarly, needsPrecheck } from "./deny-early.ts";
import { addLegacyMatch, wasRedacted } from "./match-legacy.ts";

/** How many times a call is rebuilt because another policy was activated before the call was committed. */
const MAX_STALE_POLICY_RETRIES = 8;

export interface DecisionResult extends Pick<
  DecisionEvent,
  "id" | "outcome" | "reasons" | "policy_version" | "retry_after_s" | "approval" | "original" | "observed"
> {
  seq: number | undefined;
  /** For an allow: the arguments to execute, with secrets in plain text. */
  args?: Json;
}

function toDecisionResult(event: DecisionEvent, args: Json): DecisionResult {
  const { outcome, reasons, policy_version } = event;
  if (outcome === "allow") {
    // A resent attempt gets the id and sequence number of the original allow.
    const id = event.original?.id ?? event.id;
    return {
      id,
      seq: event.original ? parseSeqFromId(id) : event.seq,
      outcome,
      reasons,
      policy_version,
      args,
      observed: event.observed,
    };
  }
  const { id, seq, retry_after_s, approval } = event;
  const original = outcome === "duplicate" ? event.original : undefined;
  return { id, seq, outcome, reasons, policy_version, retry_after_s, approval, original };
}

type DecisionServices = Dependencies<"journal" | "facts" | "authenticator">;

async function decideCompleteCall(
  { journal, facts, authenticator }: DecisionServices,
  request: CallRequest,
  requestBytes: number,
): Promise<DecisionEvent> {
  const { policy } = journal;
  const { agent } = request.identity;
  let argumentProblems: Reason[] = [];
  const validateAndGather = () =>
    gatherFacts(facts, request, policy, (argumentProblems = checkArgs(request.tool, request.args, policy)));
  // A large body was admitted before it was parsed. It takes more memory now, so it does not wait behind unparsed ones.
  const gathered = await (requestBytes >= MIN_SCHEDULED_BODY_BYTES
    ? agentScheduler.resume(agent, validateAndGather)
    : agentScheduler.start(agent, validateAndGather, 0, requestBytes));
  const inspectRequest = () =>
    buildCallInSlices(request, gathered, policy, authenticator.keys.computeKeyedHash, argumentProblems);
  // Each await makes concurrent calls run a stage consecutively, which keeps its code in the CPU cache.
  const call = await agentScheduler.resume(agent, inspectRequest);
  const commitCostMs = estimateCommitCostMs(requestBytes, call.items?.length);
  let prepared = await agentScheduler.resume(agent, () => prepareCall(call, policy), commitCostMs);
  if (wasRedacted(prepared, request, gathered))
    prepared = await addLegacyMatch({ journal, authenticator }, prepared, request, gathered);
  return await runInSpan("warden.commit", () =>
    journal.submit({ type: "decide", prepared, token: request.token }, { bytes: requestBytes }),
  );
}

/** Decides a call and resolves once its event is durable. `requestBytes` counts toward the queue limits. */
export async function decideCall(
  services: DecisionServices,
  request: CallRequest,
  requestBytes: number,
): Promise<DecisionResult> {
  for (let retryCount = 0; ; retryCount++) {
    try {
      const earlyEvent = needsPrecheck(request.identity.agent, requestBytes)
        ? await denyEarly(services, request, requestBytes)
        : undefined;
      const event = earlyEvent ?? (await decideCompleteCall(services, request, requestBytes));
      countDenial(event);
      return toDecisionResult(event, request.args);
    } catch (error) {
      if (error !== STALE_POLICY || retryCount === MAX_STALE_POLICY_RETRIES) throw error;
    }
  }
}
