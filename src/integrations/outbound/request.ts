import http from "node:http";
import https from "node:https";

export const MAX_RESPONSE_BYTES = 64 * 1024;

/** A failed request to an external system. `message` is appended to the system's name, and is safe to record. */
export class OutboundError extends Error {}

export interface OutboundRequest {
  url: string;
  headers: Record<string, string>;
  /** JSON to POST. Without it, the request is a GET. */
  body?: string;
  timeoutMs: number;
  signal?: AbortSignal;
}

export interface OutboundResponse {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** Undefined if the body is larger than `MAX_RESPONSE_BYTES`. */
  body: Buffer | undefined;
}

/**
 * Sends a request, with `timeoutMs` as the total timeout. Redirects are not followed. This avoids `fetch`, which uses
 * several times as much CPU and blocks some ports.
 */
export async function sendRequest(options: OutboundRequest): Promise<OutboundResponse> {
  const deadline = performance.now() + options.timeoutMs;
  for (;;) {
    const response = await attemptRequest(options, deadline - performance.now());
    if (response) return response;
  }
}

/** Resolves to undefined if the server had closed the reused keep-alive connection, so that the caller can retry. */
function attemptRequest(
  { url, headers, body, timeoutMs, signal }: OutboundRequest,
  remainingMs: number,
): Promise<OutboundResponse | undefined> {
  return new Promise((resolve, reject) => {
    const target = new URL(url);
    const request = (target.protocol === "https:" ? https : http).request(target, {
      method: body === undefined ? "GET" : "POST",
      headers: {
        "user-agent": "warden",
        accept: "application/json",
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
      signal,
    });
    const timer = setTimeout(() => {
      reject(createTimeoutError(timeoutMs));
      request.destroy();
    }, remainingMs);
    const rejectWithError = (cause: NodeJS.ErrnoException): void =>
      reject(new OutboundError(`could not be reached (${cause.code ?? "no code"})`, { cause }));
    request.on("close", () => clearTimeout(timer));
    request.on("error", (error: NodeJS.ErrnoException) =>
      request.reusedSocket && error.code === "ECONNRESET" ? resolve(undefined) : rejectWithError(error),
    );
    request.on("response", (response) => {
      const metadata = { status: response.statusCode ?? 0, headers: response.headers };
      const chunks: Buffer[] = [];
      let byteCount = 0;
      response.on("error", rejectWithError);
      response.on("end", () => resolve({ ...metadata, body: Buffer.concat(chunks) }));
      response.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        if ((byteCount += chunk.length) <= MAX_RESPONSE_BYTES) return;
        resolve({ ...metadata, body: undefined });
        request.destroy();
      });
    });
    request.end(body);
  });
}

export function createTimeoutError(timeoutMs: number): OutboundError {
  return new OutboundError(`did not respond within ${timeoutMs} ms`);
}

export function createTooLargeError(): OutboundError {
  return new OutboundError(`responded with more than ${MAX_RESPONSE_BYTES / 1024} KiB`);
}

const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** Parses the response body as JSON. Throws unless `status` is 200. */
export function parseJsonResponse({ status, body }: OutboundResponse): unknown {
  if (status !== 200) throw new OutboundError(`responded with HTTP status ${status}`);
  if (!body) throw createTooLargeError();
  try {
    return JSON.parse(UTF8.decode(body));
  } catch {
    throw new OutboundError("did not respond with JSON in UTF-8");
  }
}
