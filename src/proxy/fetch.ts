import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { Readable } from "node:stream";
import { createLineTransformer, MAX_MESSAGE_BYTES, tagInexactNumbers } from "./exact-numbers.ts";

/** Wraps a buffered body. Passing `text` to the `Response` constructor would copy it through a web stream. */
function createBufferedResponse(text: string, init: ResponseInit): Response {
  const readText = (): Promise<string> => Promise.resolve(text);
  return Object.assign(new Response(null, init), { text: readText, json: () => readText().then(JSON.parse) });
}

const decoder = new TextDecoder();

function readBody(incoming: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  return new Promise((resolve, reject) => {
    incoming.on("data", (chunk: Buffer) => {
      if ((byteCount += chunk.length) <= MAX_MESSAGE_BYTES) return void chunks.push(chunk);
      reject(new Error("The server's response is larger than 10 MiB."));
      incoming.destroy();
    });
    incoming.on("end", () => resolve(decoder.decode(Buffer.concat(chunks)))).on("error", reject);
  });
}

async function toResponse(incoming: IncomingMessage): Promise<Response> {
  const headers = Object.entries(incoming.headers).map(([name, value]): [string, string] => [name, String(value)]);
  const init = { status: incoming.statusCode, headers };
  if (/^text\/event-stream/i.test(incoming.headers["content-type"] ?? "")) {
    const transformLines = createLineTransformer((line) => (line.startsWith("data:") ? tagInexactNumbers(line) : line));
    const events = (Readable.toWeb(incoming) as ReadableStream<Uint8Array>).pipeThrough(
      new TransformStream<Uint8Array, Uint8Array>({
        transform: (chunk, controller) => controller.enqueue(Buffer.from(transformLines(Buffer.from(chunk)))),
      }),
    );
    return new Response(events, init);
  }
  const text = await readBody(incoming);
  return createBufferedResponse(incoming.statusCode === 200 ? tagInexactNumbers(text) : text, init);
}

/**
 * The subset of `fetch` that the MCP SDK's transport uses; the transport follows redirects itself. Node's `fetch` spends
 * most of a call's time on web streams, and times out after five minutes, which could lose a hold's result.
 */
export function fetchWithNodeHttp(url: string | URL, init: RequestInit = {}): Promise<Response> {
  const createRequest = String(url).startsWith("https") ? httpsRequest : httpRequest;
  const headers = Object.fromEntries(init.headers instanceof Headers ? init.headers : new Headers(init.headers));
  return new Promise((resolve, reject) => {
    createRequest(url, { method: init.method, headers, signal: init.signal ?? undefined }, (incoming) =>
      resolve(toResponse(incoming)),
    )
      .on("error", reject)
      .end(init.body);
  });
}
