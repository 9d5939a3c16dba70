import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { NoVerdict } from "./errors.ts";

export interface Connection {
  /** Default: WARDEN_URL, or http://127.0.0.1:8710. */
  url?: string;
  /** A caller token, or a function that returns the current one. Default: WARDEN_TOKEN. */
  token?: string | (() => string | Promise<string>);
  /** The timeout for one HTTP request. Default 5 s. */
  requestTimeoutMs?: number;
  /** How long to keep retrying while Warden is unreachable or overloaded. Default 10 s. */
  retryForMs?: number;
  /** Where undelivered results are saved. Default: WARDEN_OUTBOX, or warden/outbox in the user's state directory. */
  outboxDirectory?: string;
}

export interface SendOptions {
  body?: unknown;
  signal?: AbortSignal;
  /** The long-poll duration, which is added to the request timeout. */
  longPollMs?: number;
  retryForMs?: number;
  /** If true, the retry timer does not keep the process alive. */
  background?: boolean;
  traceparent?: string;
}

interface RawResponse {
  status: number;
  text: string;
  retryAfterMs: number;
}

const INITIAL_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 2000;

export function resolveUrl(connection: Connection): string {
  const url = connection.url ?? (process.env.WARDEN_URL || "http://127.0.0.1:8710");
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) throw new TypeError(`Warden's URL is not http(s): ${url}`);
  return url.replace(/\/$/, "");
}

export function* generateBackoffDelays(): Generator<number, never> {
  for (let backoffMs = INITIAL_BACKOFF_MS; ; backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
    yield backoffMs * (0.5 + Math.random());
  }
}

/** Sends JSON to Warden, and retries with an identical body until it gets a response or `retryForMs` elapses. */
export class Transport {
  readonly #url: string;
  readonly #token: NonNullable<Connection["token"]>;
  readonly #requestTimeoutMs: number;
  readonly #retryForMs: number;

  constructor(connection: Connection) {
    this.#url = resolveUrl(connection);
    const token = connection.token ?? process.env.WARDEN_TOKEN;
    if (!token) throw new TypeError("Warden needs a caller token: pass `token`, or set WARDEN_TOKEN.");
    this.#token = token;
    this.#requestTimeoutMs = connection.requestTimeoutMs ?? 5000;
    this.#retryForMs = connection.retryForMs ?? 10_000;
  }

  async send<T>(method: "GET" | "POST", path: string, options: SendOptions = {}): Promise<T> {
    const body = JSON.stringify(options.body, rejectNonFinite) as string | undefined;
    const deadline = performance.now() + (options.retryForMs ?? this.#retryForMs);
    const delays = generateBackoffDelays();
    for (;;) {
      const token = typeof this.#token === "string" ? this.#token : await this.#token();
      const rawResponse = await this.#sendOnce(method, path, token.trim(), body, options).catch(
        (error: NodeJS.ErrnoException) => ({ error }),
      );
      const responseBody = "error" in rawResponse ? undefined : parseJsonObject(rawResponse.text);
      let retryAfterMs = 0;
      let cause: string;
      if ("error" in rawResponse) {
        options.signal?.throwIfAborted();
        cause = rawResponse.error.message || String(rawResponse.error.code);
      } else {
        if (rawResponse.status < 300 && responseBody) return responseBody as T;
        cause = responseBody?.detail ?? `the response has status ${rawResponse.status} and is not Warden's JSON`;
        if (rawResponse.status < 500 && rawResponse.status !== 429) {
          throw new NoVerdict(
            responseBody?.code ?? "bad_answer",
            `Warden refused the request: ${cause}`,
            rawResponse.status,
          );
        }
        retryAfterMs = rawResponse.retryAfterMs;
      }
      const waitMs = Math.max(delays.next().value, retryAfterMs);
      if (performance.now() + waitMs > deadline) {
        throw new NoVerdict("unavailable", `Warden is unavailable: ${cause}`, 503);
      }
      await sleep(waitMs, undefined, { signal: options.signal, ref: !options.background });
    }
  }

  // Uses node:http because fetch takes several times as much CPU time per request.
  #sendOnce(
    method: string,
    path: string,
    token: string,
    body: string | undefined,
    options: SendOptions,
  ): Promise<RawResponse> {
    const timeoutMs = this.#requestTimeoutMs + (options.longPollMs ?? 0);
    const headers: Record<string, string> = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    if (options.traceparent) headers.traceparent = options.traceparent;
    const createRequest = this.#url.startsWith("https") ? httpsRequest : httpRequest;
    return new Promise((resolve, reject) => {
      const request = createRequest(this.#url + path, { method, headers, signal: options.signal }, (response) => {
        let text = "";
        const retryAfterMs = Number(response.headers["retry-after"]) * 1000 || 0;
        response.setEncoding("utf8").on("data", (chunk: string) => (text += chunk));
        response.on("end", () => resolve({ status: response.statusCode ?? 0, text, retryAfterMs })).on("error", reject);
      });
      const timer = setTimeout(() => request.destroy(new Error(`no response in ${timeoutMs} ms`)), timeoutMs);
      request.on("close", () => clearTimeout(timer)).on("error", reject);
      request.end(body);
    });
  }
}

/** A `JSON.stringify` replacer. NaN and Infinity would become null, so Warden would evaluate different arguments. */
function rejectNonFinite(key: string, value: unknown): unknown {
  if (typeof value !== "number" || Number.isFinite(value)) return value;
  throw new NoVerdict("invalid_number", `"${key}" is ${value}, which JSON cannot represent.`, 400);
}

function parseJsonObject(text: string): { code?: string; detail?: string } | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
