import { LRUCache } from "lru-cache";
import type { Call } from "../../gate/call.ts";
import {
  isStopOrCallCap,
  isStoppedOrCapped,
  omitContent,
  PRECHECK_OUTDATED,
} from "../../gate/decision/early-denial.ts";
import { inspectArguments } from "../../gate/decision/inspect.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import { resolveTool } from "../../gate/variants.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";
import { agentScheduler } from "./admission.ts";
import { assembleCall, type CallRequest } from "./build-call.ts";
import { addLegacyMatch, wasRedacted } from "./match-legacy.ts";

/** A larger call is always prechecked, because the read costs little next to deciding and logging it. */
const MAX_UNCHECKED_BYTES = 16 * 1024;
/** This many small calls a minute are still logged whole, so that an auditor can see what a stopped agent tried. */
const WHOLE_DENIALS_PER_MINUTE = 20;
/** Charged to the agent for each early denial. It limits how fast the events grow while other agents are active. */
const EARLY_DENIAL_COST_MS = 1;

/** The recent denials for a stop or a call cap on this replica, by agent. It only selects the calls to precheck. */
const denialCounts = new LRUCache<string, number>({ max: 10_000, ttl: 60_000, noUpdateTTL: true });

export function countDenial({ agent, outcome, reasons, standing }: DecisionEvent): void {
  if (outcome === "allow" || !(reasons.some(isStopOrCallCap) || standing?.refusals?.some(isStopOrCallCap))) return;
  denialCounts.set(agent, (denialCounts.get(agent) ?? 0) + 1);
}

export function needsPrecheck(agent: string, requestBytes: number): boolean {
  return requestBytes > MAX_UNCHECKED_BYTES || (denialCounts.get(agent) ?? 0) >= WHOLE_DENIALS_PER_MINUTE;
}

/** Redacts the call as a full decision does, so that both have the same fingerprint and a repeat is a `duplicate`. */
async function buildOmittedCall(
  services: Dependencies<"journal" | "authenticator">,
  request: CallRequest,
  policy: Policy,
  bytes: number,
): Promise<Call> {
  const noFacts = { facts: {} };
  const policyWithoutScreening = { ...policy, screen: () => [] };
  const prepareRedactedCall = () => {
    const call = assembleCall(request, noFacts);
    const redacted = inspectArguments(call, policyWithoutScreening, services.authenticator.keys.computeKeyedHash);
    return prepareCall(redacted, policyWithoutScreening);
  };
  let prepared = await agentScheduler.resume(request.identity.agent, prepareRedactedCall, EARLY_DENIAL_COST_MS);
  if (wasRedacted(prepared, request, noFacts)) prepared = await addLegacyMatch(services, prepared, request, noFacts);
  return omitContent(prepared.call, { fingerprint: prepared.fingerprint, bytes, variant: prepared.variant });
}

/** Decides the call without its content if a stop or a call cap denies it. Otherwise returns undefined. */
export async function denyEarly(
  services: Dependencies<"journal" | "authenticator">,
  request: CallRequest,
  bytes: number,
): Promise<DecisionEvent | undefined> {
  const { journal } = services;
  const { policy } = journal;
  const { variant } = resolveTool(policy.settings, request.tool, request.args);
  const probe = prepareCall(
    omitContent(assembleCall(request, { facts: {} }), { fingerprint: "", bytes, variant }),
    policy,
  );
  if (!(await journal.read((context) => isStoppedOrCapped(probe, context)))) return undefined;
  const prepared = prepareCall(await buildOmittedCall(services, request, policy, bytes), policy);
  try {
    return await journal.submit({ type: "decide", prepared, token: request.token });
  } catch (error) {
    if (error instanceof WardenError && error.code === PRECHECK_OUTDATED) return undefined;
    throw error;
  }
}
