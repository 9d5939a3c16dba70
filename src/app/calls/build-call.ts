import { setImmediate } from "node:timers/promises";
import type { BatchItem, Call, CollectedFacts, Identity, Reason } from "../../gate/call.ts";
import { canEvaluate, inspectArguments, inspectCall, inspectItems } from "../../gate/decision/inspect.ts";
import type { Policy } from "../../gate/policy.ts";
import type { Facts } from "../../integrations/facts/index.ts";
import { getOwnProperty, type Json, type JsonObject } from "../../shared/json.ts";
import { TimeSlicer } from "../../shared/time-slicer.ts";
import type { CallerToken } from "../../gate/commands/revocations.ts";
import { agentScheduler } from "./admission.ts";

/** A tool call as it was submitted. `args` still contains its secrets in plain text. */
export interface CallRequest extends Pick<
  Call,
  "caller" | "tool" | "idempotency_key" | "attempt" | "evidence" | "trace_id"
> {
  /** The tool server's token, if the gate must check that it has not been revoked. */
  token?: CallerToken;
  identity: Identity;
  args: Json;
  facts: JsonObject;
}

/** Queries the configured fact sources, unless the tool is unknown, is on another surface or has invalid arguments. */
export function gatherFacts(
  sources: Pick<Facts, "gather">,
  { identity, tool, args, facts }: CallRequest,
  { settings }: Policy,
  argumentProblems: Reason[],
): CollectedFacts | Promise<CollectedFacts> {
  const isValid =
    canEvaluate(settings, tool, argumentProblems) && getOwnProperty(settings.tools, tool)?.surface === identity.surface;
  return isValid ? sources.gather({ identity, tool, settings, args, facts }) : { facts };
}

export function assembleCall(request: CallRequest, gathered: CollectedFacts): Call {
  const { identity } = request;
  // Every property is listed, so that all calls have the same V8 hidden class.
  return {
    agent: identity.agent,
    agent_class: identity.agent_class,
    principal: identity.principal,
    run: identity.run,
    surface: identity.surface,
    caller: request.caller,
    tool: request.tool,
    args: request.args,
    idempotency_key: request.idempotency_key,
    attempt: request.attempt,
    evidence: request.evidence,
    trace_id: request.trace_id,
    facts: gathered.facts,
    fact_origins: gathered.fact_origins,
    entitlements: gathered.entitlements,
    figures: gathered.figures,
    problems: gathered.problems,
    screening: undefined,
    items: undefined,
  };
}

/**
 * Builds the `Call` that the gate decides: validates the arguments, screens the payee and replaces secrets with their
 * hashes. Decisions, previews and policy cases all use this function, so the rules get the same input from each.
 * Pass `argumentProblems` if the arguments have already been validated against `policy`.
 */
export function buildCall(
  request: CallRequest,
  gathered: CollectedFacts,
  policy: Policy,
  hashSecret: (text: string) => string,
  argumentProblems?: Reason[],
): Call {
  return inspectCall(assembleCall(request, gathered), policy, hashSecret, argumentProblems);
}

/** The slice of the batch that is exempt from the scheduler. Every other call waits for one in each event loop turn. */
const EXEMPT_SLICE_MS = 1.5;
let hasExemptBatch = false;

/**
 * The scheduler would give a batch a quarter of the time while other agents are active. So one batch at a time runs
 * outside it, with one short slice in each event loop turn. Concurrent batches are scheduled as usual.
 */
async function inspectItemsInSlices(call: Call, policy: Policy): Promise<Call> {
  const pendingItems = inspectItems(call, policy);
  const items: BatchItem[] = [];
  /** Returns true once every item has been inspected. */
  const inspectSlice = (sliceMs?: number): boolean => {
    const timeSlicer = new TimeSlicer(sliceMs);
    for (let next = pendingItems.next(); !next.done; next = pendingItems.next()) {
      items.push(next.value);
      if (timeSlicer.isSliceExpired()) return false;
    }
    return true;
  };
  if (hasExemptBatch) {
    while (!(await agentScheduler.resume(call.agent, inspectSlice))) await setImmediate();
    return { ...call, items };
  }
  hasExemptBatch = true;
  try {
    while (!inspectSlice(EXEMPT_SLICE_MS)) await setImmediate();
  } finally {
    hasExemptBatch = false;
  }
  return { ...call, items };
}

/** Like `buildCall`, but screens the payees of a batch in time slices, so that other calls are served meanwhile. */
export function buildCallInSlices(
  request: CallRequest,
  gathered: CollectedFacts,
  policy: Policy,
  hashSecret: (text: string) => string,
  argumentProblems?: Reason[],
): Call | Promise<Call> {
  const call = inspectArguments(assembleCall(request, gathered), policy, hashSecret, argumentProblems);
  return call.items ? inspectItemsInSlices(call, policy) : call;
}
