import type { ServerResponse } from "node:http";
import { STATUS_CODES } from "node:http";
import { z } from "zod";
import type * as wire from "../client/wire.ts";
import type { WardenError } from "../shared/errors.ts";
import { STATUS_BY_KIND } from "./status.ts";

export const Problem = z.object({
  title: z.string(),
  status: z.int(),
  code: z.string().describe("A stable error code, for programs."),
  detail: z.string().describe("A description of the cause, for people."),
}) satisfies z.ZodType<wire.Problem>;

export function sendResponse(response: ServerResponse, status: number, type: string, body: string): void {
  // Node sends the headers and a string body in one write. Shared caches do not store a response to a bearer token.
  response.writeHead(status, ["Content-Type", type, "Content-Length", String(Buffer.byteLength(body))]);
  response.end(body);
}

export function sendProblem(response: ServerResponse, { kind, code, message }: WardenError): void {
  const status = STATUS_BY_KIND[kind];
  // Once the status has been sent, closing the connection is the only way to signal an incomplete body.
  if (response.headersSent) return void response.destroy();
  if (status === 401) response.setHeader("WWW-Authenticate", "Bearer");
  if (status === 503) response.setHeader("Retry-After", "1");
  const problem: wire.Problem = { title: STATUS_CODES[status] ?? "Error", status, code, detail: message };
  sendResponse(response, status, "application/problem+json", JSON.stringify(problem));
}
