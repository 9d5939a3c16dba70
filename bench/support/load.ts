// The load generator for every benchmark target: raw keep-alive connections on loopback, for a fixed duration.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** A placeholder in a request body, replaced by a number that is unique to each request. */
export const UNIQUE_PLACEHOLDER = "@@@@@@@@@@";

/** The timeout of a load that should end by its number of `calls`. */
export const MAX_LOAD_SECONDS = 9;

export interface Template {
  bytes: Buffer;
  placeholderOffsets: number[];
}

export function createTemplate(path: string, body: unknown, token?: string): Template {
  const json = JSON.stringify(body);
  const headers = [
    `POST ${path} HTTP/1.1`,
    "Host: localhost",
    "Content-Type: application/json",
    `Content-Length: ${Buffer.byteLength(json)}`,
  ];
  const bytes = Buffer.from([...headers, ...(token ? [`Authorization: Bearer ${token}`] : []), "", json].join("\r\n"));
  const placeholderOffsets = [];
  for (
    let offset = bytes.indexOf(UNIQUE_PLACEHOLDER);
    offset >= 0;
    offset = bytes.indexOf(UNIQUE_PLACEHOLDER, offset + UNIQUE_PLACEHOLDER.length)
  )
    placeholderOffsets.push(offset);
  return { bytes, placeholderOffsets };
}

export interface Target {
  /** Connections are distributed round-robin over these URLs. */
  urls: string[];
  templates: Template[];
  /** Returns the outcome in a response `body`. */
  parseOutcome(body: string): string;
  /** Returns a follow-up request that is timed as part of the same call. */
  buildFollowUp?(body: string): Buffer | undefined;
}

export interface Load {
  seconds: number;
  connections?: number;
  /** Calls per second. Latency is then measured from each call's scheduled time, to avoid coordinated omission. */
  rate?: number;
  /** Ends early after this many calls. */
  calls?: number;
}

export interface Measurement {
  perSecond: number;
  calls: number;
  outcomes: Record<string, number>;
  p50Ms: number;
  p99Ms: number;
  /** CPU time per call of the server's processes, and of their main threads. Measured only for Warden. */
  serverCpuUs?: number;
  mainThreadCpuUs?: number;
}

let requestCounter = 1_000_000_000;

function subscribeToResponses(socket: Socket, onResponse: (status: string, body: string) => void): void {
  let text = "";
  socket.setNoDelay().on("data", (chunk: Buffer) => {
    text += chunk.toString("latin1");
    const bodyOffset = text.indexOf("\r\n\r\n") + 4;
    const length = /content-length: (\d+)/i.exec(text)?.[1];
    // The framing of a chunked body is not removed, since it does not affect parsing the outcome.
    const complete = length === undefined ? text.endsWith("\r\n0\r\n\r\n") : text.length >= bodyOffset + Number(length);
    if (bodyOffset < 4 || !complete) return;
    const response = text;
    text = "";
    onResponse(response.slice(9, 12), response.slice(bodyOffset));
  });
}

export async function measureLoad(
  target: Target,
  { seconds, connections = 64, rate, calls = Infinity }: Load,
): Promise<Measurement> {
  const outcomes: Record<string, number> = {};
  const latencies: number[] = [];
  const idleSenders: ((dueMs: number) => void)[] = [];
  const sockets: Socket[] = [];
  let [sentCount, start, end] = [0, 0, 0];
  let failure: Error | undefined;

  function sendDueRequests(): void {
    const now = performance.now();
    while (idleSenders.length > 0 && now < start + seconds * 1000 && sentCount < calls) {
      const scheduledMs = rate ? start + (sentCount * 1000) / rate : now;
      if (scheduledMs > now) return;
      sentCount++;
      idleSenders.pop()!(scheduledMs);
    }
  }

  for (let index = 0; index < connections; index++) {
    const socket = connect(Number(new URL(target.urls[index % target.urls.length]!).port), "127.0.0.1");
    sockets.push(socket.on("error", (error) => (failure = error)));
    await once(socket, "connect");
    let [requestStartMs, outcome] = [0, ""];
    const sendRequest = (dueMs: number): void => {
      const { bytes, placeholderOffsets } = target.templates[++requestCounter % target.templates.length]!;
      for (const offset of placeholderOffsets) bytes.write(String(requestCounter), offset, "latin1");
      [requestStartMs, outcome] = [dueMs, ""];
      socket.write(bytes);
    };
    subscribeToResponses(socket, (status, body) => {
      if (status !== "200") outcome = `HTTP ${status}`;
      else if (outcome === "") {
        outcome = target.parseOutcome(body);
        const followUp = target.buildFollowUp?.(body);
        if (followUp) return void socket.write(followUp);
      }
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
      latencies.push((end = performance.now()) - requestStartMs);
      idleSenders.push(sendRequest);
      sendDueRequests();
    });
    idleSenders.push(sendRequest);
  }

  start = performance.now();
  for (
    sendDueRequests();
    idleSenders.length < connections || (performance.now() < start + seconds * 1000 && sentCount < calls);
    sendDueRequests()
  ) {
    if (performance.now() > start + seconds * 1000 + 30_000)
      failure ??= new Error("A request had no response 30 s after the load ended.");
    if (failure) break;
    await sleep(rate ? 1 : 20);
  }
  for (const socket of sockets) socket.destroy();
  if (failure) throw failure;
  const sorted = Float64Array.from(latencies).sort();
  const getPercentile = (quantile: number): number => sorted[Math.floor(sorted.length * quantile)] ?? NaN;
  return {
    perSecond: (sorted.length * 1000) / (end - start),
    calls: sorted.length,
    outcomes,
    p50Ms: getPercentile(0.5),
    p99Ms: getPercentile(0.99),
  };
}
