import { NotExecuted, NoVerdict } from "../errors.ts";
import { explain } from "../explain.ts";
import type { Facts } from "../guard.ts";
import type { Warden } from "../warden.ts";
import type { ItemResult } from "../wire.ts";

// Only the members of Express's request and response that are used, so that the client needs no Express or Node types.
interface Request {
  headers: Record<string, string | string[] | undefined> & { authorization?: string };
  body?: unknown;
  params?: object;
  query?: object;
}

interface Response {
  locals: Record<string, unknown>;
  statusCode: number;
  destroyed: boolean;
  once(event: "close", listener: () => void): unknown;
  setHeader(name: string, value: number): unknown;
  writeHead(status: number, headers: Record<string, string>): { end(body: string): unknown };
  end(...parts: never[]): unknown;
}

/** The value of `response.locals.warden` in the route handler. */
export interface Allowed<Args = Record<string, unknown>> {
  /** The decision's id. Pass it to the provider as its idempotency key. */
  id: string;
  args: Args;
  /** Set this before sending the response. */
  ledgerRef?: string;
  /** For a batch: the result of each item, in order. Set this before sending the response. */
  items?: ItemResult[];
  /** Set this before sending the response if the call certainly had no effect. */
  notExecuted?: boolean;
}

export interface RouteOptions<Args> {
  facts?: (args: Args) => Facts | undefined | Promise<Facts | undefined>;
  waitMs?: number;
  timeoutMs?: number;
}

const HTTP_STATUS_BY_RESULT = { denied: 403, pending: 428, duplicate: 409 };

/**
 * Express middleware that calls the handler only on an allow, and reports the result from the response status: 2xx is
 * `succeeded`, and any other status is `unknown`. The call's arguments are the path parameters, query and parsed body.
 * The middleware is generic so that Express does not infer the route's parameter types from it.
 */
export function guardRoute<Args = Record<string, unknown>>(
  warden: Warden,
  tool: string,
  options: RouteOptions<Args> = {},
): <R extends Request, S extends Response>(request: R, response: S, next: (error?: unknown) => void) => void {
  async function handleRequest(request: Request, response: Response, next: () => void): Promise<void> {
    const credential = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!credential) throw new NoVerdict("no_credential", "Send the agent's credential as a bearer token.", 401);
    const getHeader = (name: string): string | undefined => request.headers[name]?.toString();
    const disconnectController = new AbortController();
    response.once("close", () => disconnectController.abort());

    const result = await warden.run<Args, Allowed<Args>>(
      {
        ...options,
        credential,
        tool,
        args: collectArgs(request) as Args,
        key: getHeader("idempotency-key"),
        evidence: getHeader("warden-evidence")?.split(/\s*,\s*/),
        signal: disconnectController.signal,
        traceparent: getHeader("traceparent"),
        items: (allowed) => allowed.items,
        ledgerRef: (allowed) => allowed.ledgerRef,
      },
      async (args, { id }) => {
        const allowed: Allowed<Args> = { id, args };
        response.locals.warden = allowed;
        await waitForResponseEnd(response, next);
        if (allowed.notExecuted) throw new NotExecuted();
        if (response.statusCode >= 300) throw new Error(`The handler responded with status ${response.statusCode}.`);
        return allowed;
      },
    );
    if (result.status !== "denied" && result.status !== "pending" && result.status !== "duplicate") return;
    const { decision } = result;
    if (decision.outcome === "deny" && decision.retry_after_s !== undefined)
      response.setHeader("retry-after", decision.retry_after_s);
    sendProblem(response, HTTP_STATUS_BY_RESULT[result.status], {
      code: result.status,
      detail: explain(result),
      decision,
    });
  }

  return (request, response, next) => {
    handleRequest(request, response, next).catch((error: unknown) => {
      if (error instanceof NoVerdict) sendProblem(response, error.status, { code: error.code, detail: error.message });
      else if (!response.destroyed) next(error);
    });
  };
}

/** Merges the path parameters, query and body, so that Warden evaluates every argument that the handler can read. */
function collectArgs({ params = {}, query = {}, body, headers }: Request): object {
  const hasBody = headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
  if (hasBody && (typeof body !== "object" || body === null || Array.isArray(body) || Buffer.isBuffer(body))) {
    throw new NoVerdict(
      "invalid_body",
      "The body must be a JSON object, read by express.json() before the guard.",
      400,
    );
  }
  const entries = [params, query, body ?? {}].flatMap((part) => Object.entries(part));
  const args = Object.fromEntries(entries);
  if (Object.keys(args).length === entries.length) return args;
  throw new NoVerdict("ambiguous_argument", "An argument is in more than one of the path, query and body.", 400);
}

/** Wraps `response.end`, because "finish" is not emitted after a client disconnects, although the handler still pays. */
function waitForResponseEnd(response: Response, next: () => void): Promise<void> {
  return new Promise((resolve) => {
    const end = response.end.bind(response);
    response.end = (...parts) => {
      resolve();
      return end(...parts);
    };
    next();
  });
}

function sendProblem(response: Response, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/problem+json" }).end(JSON.stringify({ status, ...body }));
}
