// The OpenID AuthZEN Authorization API 1.0. Each evaluation is one call to `decideCall`.
import type { NextFunction, Request, Response } from "express";
import { z } from "zod";
import { authenticateAgent } from "../../app/calls/authenticate-agent.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Json } from "../../shared/json.ts";
import { quoteValue } from "../../shared/text.ts";
import { validateInput } from "../body.ts";
import { recordFailure } from "../handler.ts";
import { sendResponse } from "../response.ts";
import { defineRoute, type RequestContext, type Route } from "../route.ts";
import { STATUS_BY_KIND } from "../status.ts";
import { DecideRequest, decideRequestedCall } from "./decide.ts";

const EVALUATION_PATH = "/access/v1/evaluation";
const EVALUATIONS_PATH = "/access/v1/evaluations";
const MAX_EVALUATIONS = 100;

// The specification requires that unknown fields are ignored, so none of these objects is strict.
const Properties = z.looseObject({}).optional();
const Entity = z.object({ type: z.string(), id: z.string(), properties: Properties });
const Evaluation = z.object({
  subject: Entity.describe("`id` must be the person that the credential names."),
  action: z.object({ name: DecideRequest.shape.tool, properties: Properties }).describe("The tool and its arguments."),
  resource: Entity.describe("Required by the specification. Warden does not read it."),
  context: Properties.describe("`credential`, and as needed `idempotency_key`, `attempt`, `facts` and `evidence`."),
});
const CallContext = z.object({ context: z.object(DecideRequest.omit({ tool: true, args: true }).shape) });
const Evaluations = Evaluation.partial().extend({
  evaluations: z.array(Evaluation.partial()).max(MAX_EVALUATIONS).optional(),
  options: z
    .object({
      evaluations_semantic: z.enum(["execute_all", "deny_on_first_deny", "permit_on_first_permit"]).optional(),
    })
    .optional(),
});
const AccessDecision = z.object({
  decision: z.boolean().describe("True only for the outcome allow."),
  context: z.looseObject({}).describe("The response of POST /v1/decide, or `error` if the call was not decided."),
});

type AccessDecision = z.infer<typeof AccessDecision>;
type Context = RequestContext<unknown, undefined>;

async function decideEvaluation(
  requestContext: Context,
  { subject, action, context = {} }: z.infer<typeof Evaluation>,
): Promise<AccessDecision> {
  const fields = validateInput(CallContext, { context }, "body").context;
  const identity = await authenticateAgent(requestContext.services, requestContext.caller, fields.credential);
  if (subject.id !== identity.principal) {
    const message = `subject.id is ${quoteValue(subject.id)}, but the credential is for ${quoteValue(identity.principal)}.`;
    throw new WardenError("wrong_subject", message, "forbidden");
  }
  const body = { ...fields, tool: action.name, args: action.properties as Json | undefined };
  const decision = await decideRequestedCall(requestContext, identity, body, Buffer.byteLength(JSON.stringify(body)));
  return { decision: decision.outcome === "allow", context: { ...decision } };
}

/** Reports a refused evaluation as a negative decision. An HTTP error would say that the gateway itself is at fault. */
async function toNegativeDecision({ services, caller, request }: Context, thrown: unknown): Promise<AccessDecision> {
  const action = `POST ${request.path}`;
  const { kind, code, message } = await recordFailure(services, thrown, { action, by: caller.subject });
  return { decision: false, context: { error: { status: STATUS_BY_KIND[kind], code, message } } };
}

async function handleEvaluation(context: Context, evaluation: z.infer<typeof Evaluation>): Promise<AccessDecision> {
  try {
    return await decideEvaluation(context, evaluation);
  } catch (error) {
    // An outage and a revoked caller token concern the whole request, and keep their HTTP status.
    const isRefusal =
      error instanceof WardenError && STATUS_BY_KIND[error.kind] < 500 && error.code !== "token_revoked";
    if (!isRefusal) throw error;
    return toNegativeDecision(context, error);
  }
}

async function handleEvaluations(context: RequestContext<z.infer<typeof Evaluations>, undefined>): Promise<object> {
  const { evaluations = [], options, ...defaults } = context.body;
  if (evaluations.length === 0) return handleEvaluation(context, validateInput(Evaluation, defaults, "body"));

  // Earlier evaluations may have been allowed, so no error may replace the response.
  const evaluateItem = async (item: object): Promise<AccessDecision> => {
    try {
      return await decideEvaluation(context, validateInput(Evaluation, { ...defaults, ...item }, "body"));
    } catch (error) {
      return toNegativeDecision(context, error);
    }
  };
  const semantic = options?.evaluations_semantic ?? "execute_all";
  if (semantic === "execute_all") return { evaluations: await Promise.all(evaluations.map(evaluateItem)) };
  const results: AccessDecision[] = [];
  for (const item of evaluations) {
    const result = await evaluateItem(item);
    results.push(result);
    if (result.decision === (semantic === "permit_on_first_permit")) break;
  }
  return { evaluations: results };
}

function echoRequestId({ headers }: Request, response: Response, next: NextFunction): void {
  if (headers["x-request-id"] !== undefined) response.setHeader("X-Request-ID", headers["x-request-id"]);
  next();
}

/** Sends the metadata document. Its identifier must equal the address that the client used to request it. */
export function sendAuthzenConfiguration({ headers }: Request, response: Response): void {
  const scheme = headers["x-forwarded-proto"] === "https" ? "https" : "http";
  const origin = URL.parse(`${scheme}://${headers.host ?? ""}`)?.origin;
  if (origin === undefined) throw new WardenError("invalid_request", "The Host header is not a host name.");
  const configuration = {
    policy_decision_point: origin,
    access_evaluation_endpoint: origin + EVALUATION_PATH,
    access_evaluations_endpoint: origin + EVALUATIONS_PATH,
  };
  response.setHeader("Vary", "X-Forwarded-Proto");
  sendResponse(response, 200, "application/json", JSON.stringify(configuration));
}

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: EVALUATION_PATH,
    summary: "Decide on a call, in the AuthZEN format",
    roles: ["tool-server"],
    middleware: echoRequestId,
    body: Evaluation,
    responseType: AccessDecision,
    handle: (context) => handleEvaluation(context, context.body),
  }),
  defineRoute({
    method: "post",
    path: EVALUATIONS_PATH,
    summary: "Decide on several calls, in the AuthZEN format",
    roles: ["tool-server"],
    middleware: echoRequestId,
    body: Evaluations,
    responseType: z.union([z.object({ evaluations: z.array(AccessDecision) }), AccessDecision]),
    handle: handleEvaluations,
  }),
];
