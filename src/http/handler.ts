import type { Request, Response } from "express";
import { MIN_SCHEDULED_BODY_BYTES, scheduleParsing } from "../app/calls/admission.ts";
import { redactRefusalText, redactRequestFields } from "../app/redact-request.ts";
import { checkRevocation, createTokenRevokedError, readIsRevoked } from "../app/revocations.ts";
import { isDatabaseOutage } from "../db/outage.ts";
import { WardenError } from "../shared/errors.ts";
import type { Caller } from "../identity/index.ts";
import { validateInput, MAX_BODY_BYTES, readBody } from "./body.ts";
import { sendResponse, sendProblem } from "./response.ts";
import type { Route } from "./route.ts";
import type { Services } from "./services.ts";
import { STATUS_BY_KIND } from "./status.ts";
import { parseStrictJson } from "./strict-json.ts";

function authenticateCaller(request: Request, services: Services): Caller | Promise<Caller> {
  const header = request.headers.authorization;
  if (header === undefined || !/^bearer /i.test(header)) return services.sessions.authenticateRequest(request);
  return services.authenticator.authenticateCaller(header.slice(7).trim());
}

/** A large body from a tool server is parsed within its agent's share of the event loop. */
function parseBody(bytes: Buffer, caller: Caller, services: Services): unknown {
  if (bytes.length >= MIN_SCHEDULED_BODY_BYTES && caller.roles.includes("tool-server"))
    return scheduleParsing(services, caller, bytes, parseStrictJson);
  return bytes.length === 0 ? {} : parseStrictJson(bytes);
}

/** Cached callers that are known to be revoked. Their requests are refused before any fact source is queried. */
const revokedCallers = new WeakSet<Caller>();

/** A revoked token gets `token_revoked` even if its request failed for another reason before it reached the gate. */
async function preferRevocationError(error: WardenError, caller: Caller, services: Services): Promise<WardenError> {
  if (error.code === "token_revoked" || STATUS_BY_KIND[error.kind] >= 500 || services.refusals.isRecorded(error))
    return error;
  return (await readIsRevoked(services, caller).catch(() => false)) ? createTokenRevokedError(caller) : error;
}

/** Creates the handler that authenticates, authorizes, parses and responds. A refusal is recorded before it is sent. */
export function createRouteHandler(
  route: Route,
  services: Services,
): (request: Request, response: Response) => Promise<void> {
  const action = `${route.method.toUpperCase()} ${route.path}`;
  const mediaType = typeof route.responseType === "string" ? route.responseType : undefined;

  return async (request, response) => {
    let caller: Caller | undefined;
    let bytes: Buffer | undefined;
    try {
      const authentication = authenticateCaller(request, services);
      caller = authentication instanceof Promise ? await authentication : authentication;
      if (revokedCallers.has(caller)) throw createTokenRevokedError(caller);
      if (!caller.roles.some((role) => route.roles.includes(role))) {
        throw new WardenError("forbidden", `${action} needs the role ${route.roles.join(" or ")}.`, "forbidden");
      }
      let body: unknown;
      if (route.body) {
        const { maxBodyBytes = MAX_BODY_BYTES } = route;
        bytes = await readBody(request, typeof maxBodyBytes === "number" ? maxBodyBytes : maxBodyBytes(services));
        const parsed = await parseBody(bytes, caller, services);
        body = validateInput(route.body, parsed, "body");
      }
      const query = route.query && validateInput(route.query, request.query, "query");
      let params = request.params as Record<string, string>;
      if (route.method !== "get") {
        const { computeKeyedHash } = services.authenticator.keys;
        body = redactRequestFields(body, computeKeyedHash);
        params = redactRequestFields(params, computeKeyedHash);
      }
      // The check follows the upload, so that a slow upload cannot outlast a revocation.
      if (!route.checksRevocation) await checkRevocation(services, caller);
      const result = await route.handle({ services, caller, params, body, query, request, response });
      if (result === undefined) return;
      sendResponse(
        response,
        200,
        mediaType ?? "application/json",
        mediaType ? (result as string) : JSON.stringify(result),
      );
    } catch (thrown) {
      let error = toClientError(thrown, services);
      if (caller) error = await preferRevocationError(error, caller, services);
      if (caller && error.code === "token_revoked") revokedCallers.add(caller);
      const isAuditable = route.method !== "get" || error.kind === "unauthenticated" || error.kind === "forbidden";
      if (!isAuditable) return sendProblem(response, error);
      const body_hash = bytes && services.authenticator.keys.computeKeyedHash(bytes);
      sendProblem(response, await recordFailure(services, error, { action, by: caller?.subject, body_hash }));
    }
  };
}

/** Returns the error to send to the client. If it is a refusal, resolves only when the log has its event. */
export async function recordFailure(
  services: Services,
  thrown: unknown,
  request: { action: string; by?: string; body_hash?: string },
): Promise<WardenError> {
  const error = thrown instanceof WardenError ? thrown : toClientError(thrown, services);
  if (STATUS_BY_KIND[error.kind] >= 500 || services.refusals.isRecorded(error)) return error;
  const { computeKeyedHash } = services.authenticator.keys;
  const [message, action] = [error.message, request.action].map((text) => redactRefusalText(text, computeKeyedHash));
  return services.refusals.record({ ...request, code: error.code, message: message!, action: action! }).then(
    () => error,
    (recordError: unknown) => toClientError(recordError, services),
  );
}

/** Converts any thrown value to an error that is safe to send to the client, and logs internal errors. */
export function toClientError(thrown: unknown, { log }: Pick<Services, "log">): WardenError {
  if (thrown instanceof WardenError) {
    if (thrown.kind === "internal") log.error({ err: thrown.cause ?? thrown }, thrown.message);
    return thrown;
  }
  log.error({ err: thrown }, "A request failed");
  return isDatabaseOutage(thrown)
    ? new WardenError("unavailable", "The database cannot be reached. Try again.", "unavailable")
    : new WardenError("internal_error", "Warden failed on this request. Its log has the cause.", "internal");
}
