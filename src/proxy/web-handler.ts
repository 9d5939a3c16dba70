import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";

/**
 * Serves `incoming` with a handler of web requests. The web request has no body: the caller passes the parsed body to
 * the MCP SDK separately. The SDK's `toNodeHandler` reads the body again, and sends a JSON response in two writes.
 */
export async function serveWithWebHandler(
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  url: URL,
  handleRequest: (request: Request) => Promise<Response>,
): Promise<void> {
  const disconnection = new AbortController();
  if (outgoing.destroyed) disconnection.abort();
  outgoing.on("close", () => outgoing.writableEnded || disconnection.abort());
  const request = new Request(url, { method: incoming.method, headers: incoming.headers as Record<string, string> });
  // As a constructor option, the signal would be followed through a weak reference and a finalizer.
  const response = await handleRequest(Object.defineProperty(request, "signal", { value: disconnection.signal }));
  outgoing.statusCode = response.status;
  outgoing.setHeaders(response.headers);
  if (response.body === null || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    outgoing.end(await response.text());
    return;
  }
  // This fails when the client disconnects, which is how an event stream normally ends.
  await pipeline(Readable.fromWeb(response.body), outgoing).catch(() => {});
}
