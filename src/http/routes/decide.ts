import { performance } from "node:perf_hooks";
import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { authenticateAgent } from "../../app/calls/authenticate-agent.ts";
import type { CallRequest } from "../../app/calls/build-call.ts";
import { decideCall, type DecisionResult } from "../../app/calls/decide-call.ts";
import type * as wire from "../../client/wire.ts";
import type { Caller } from "../../identity/index.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Json, JsonObject } from "../../shared/json.ts";
import { runInSpan } from "../../telemetry/tracing.ts";
import { MAX_BODY_BYTES, validateInput } from "../body.ts";
import { defineRoute, type RequestContext, type Route } from "../route.ts";
import { AgentCredential, Observed, Reason } from "../schemas.ts";
import { acceptsBatches, isBatchCall } from "../../app/calls/call-size.ts";

/** Leaves 2 KiB for the arguments and facts of each item of a full batch. */
const MAX_BATCH_BODY_BYTES = 2 * 2 ** 20;
const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-[\da-f]{2}(?:$|-)/;

const Key = z.string().min(1).max(255);

export const DecideRequest = z.strictObject({
  credential: AgentCredential,
  tool: z.string().min(1).max(256),
  args: z.unknown().optional().describe("An object, checked against the tool's schema."),
  idempotency_key: Key.nullish().describe("Required for a write, either here or in the Idempotency-Key header."),
  attempt: Key.nullish().describe("A random id for each execution attempt. Resending it returns the same allow."),
  facts: z.looseObject({}).nullish().describe("Facts from the tool server's own records, never from the model."),
  evidence: z.array(z.string().max(64)).max(100).nullish().describe("Ids of evidence records of this run."),
});

const decisionFields = { id: z.string(), seq: z.int(), reasons: z.array(Reason), policy_version: z.string() };
const Decision = z.discriminatedUnion("outcome", [
  z.object({
    outcome: z.literal("allow"),
    ...decisionFields,
    args: z.looseObject({}),
    observed: Observed.optional(),
  }),
  z.object({ outcome: z.literal("deny"), ...decisionFields, retry_after_s: z.int().optional() }),
  z.object({
    outcome: z.literal("review"),
    ...decisionFields,
    approval: z.object({ id: z.string(), expires_at: z.string() }),
  }),
  z.object({
    outcome: z.literal("duplicate"),
    ...decisionFields,
    original: z.object({
      id: z.string(),
      state: z.enum(["in_flight", "succeeded", "unknown", "returned"]),
      ledger_ref: z.string().nullable(),
    }),
  }),
]) satisfies z.ZodType<wire.Decision>;

function readIdempotencyKey(bodyKey: string | undefined, headers: IncomingHttpHeaders): string | undefined {
  const header = headers["idempotency-key"];
  if (typeof header !== "string") return bodyKey;
  // The specification quotes the header's value, but most clients do not. Node decodes header bytes as Latin-1.
  const key = Buffer.from(/^"(.*)"$/.exec(header)?.[1] ?? header, "latin1").toString();
  validateInput(z.object({ "Idempotency-Key": Key }), { "Idempotency-Key": key }, "body");
  if (bodyKey === undefined || bodyKey === key) return key;
  throw new WardenError("invalid_request", "The Idempotency-Key header and idempotency_key differ.");
}

function toCallRequest(
  identity: CallRequest["identity"],
  caller: Caller,
  body: z.infer<typeof DecideRequest>,
  headers: IncomingHttpHeaders,
): CallRequest {
  return {
    identity,
    caller: caller.subject,
    token: caller,
    tool: body.tool,
    args: (body.args === undefined ? {} : body.args) as Json,
    facts: (body.facts ?? {}) as JsonObject,
    idempotency_key: readIdempotencyKey(body.idempotency_key ?? undefined, headers),
    attempt: body.attempt ?? undefined,
    evidence: body.evidence ?? undefined,
    trace_id: typeof headers.traceparent === "string" ? TRACEPARENT.exec(headers.traceparent)?.[1] : undefined,
  };
}

function getSpanAttributes({ tool }: CallRequest, { id, outcome, reasons }: DecisionResult): Record<string, string> {
  // The name of an unknown tool is text that the agent chose.
  const isKnownTool = !reasons.some(({ code }) => code === "unknown_tool");
  return { "warden.decision.id": id, "warden.outcome": outcome, "warden.tool": isKnownTool ? tool : "(unknown)" };
}

function measureBodyBytes(headers: IncomingHttpHeaders, body: unknown): number {
  return Number(headers["content-length"] ?? Buffer.byteLength(JSON.stringify(body)));
}

/** Decides the call in `body` for the authenticated agent `identity`, in a span that continues the caller's trace. */
export function decideRequestedCall(
  { services, caller, request: { headers } }: RequestContext<unknown, undefined>,
  identity: CallRequest["identity"],
  body: z.infer<typeof DecideRequest>,
  requestBytes: number = measureBodyBytes(headers, body),
): Promise<DecisionResult> {
  const callRequest = toCallRequest(identity, caller, body, headers);
  return runInSpan("warden.decide", () => decideCall(services, callRequest, requestBytes), {
    requestHeaders: headers,
    getResultAttributes: (decision) => getSpanAttributes(callRequest, decision),
  });
}

/** Only a batch may use the part of the route's limit above `MAX_BODY_BYTES`. */
function checkBodySize({ services, body, request }: RequestContext<z.infer<typeof DecideRequest>, undefined>): void {
  if (!acceptsBatches(services)) return;
  const bodyBytes = measureBodyBytes(request.headers, body);
  if (bodyBytes <= MAX_BODY_BYTES || isBatchCall(services, body.tool, body.args)) return;
  const message = `The body exceeds the limit of ${MAX_BODY_BYTES} bytes for a call that is not a batch.`;
  throw new WardenError("body_too_large", message, "too_large");
}

async function handleDecide(
  context: RequestContext<z.infer<typeof DecideRequest>, undefined>,
): Promise<DecisionResult> {
  const startedAtMs = performance.now();
  const { services, caller, body } = context;
  checkBodySize(context);
  const authentication = authenticateAgent(services, caller, body.credential);
  const identity = authentication instanceof Promise ? await authentication : authentication;
  const decision = await decideRequestedCall(context, identity, body);
  services.metrics.decisionLatency.observe((performance.now() - startedAtMs) / 1000);
  return decision;
}

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/decide",
    summary: "Decide on a call",
    roles: ["tool-server"],
    checksRevocation: true,
    body: DecideRequest,
    maxBodyBytes: (services) => (acceptsBatches(services) ? MAX_BATCH_BODY_BYTES : MAX_BODY_BYTES),
    responseType: Decision,
    handle: handleDecide,
  }),
];
