import type { IncomingMessage } from "node:http";
import type { z } from "zod";
import { WardenError } from "../shared/errors.ts";
import { escapeNonAscii } from "../shared/text.ts";

export const MAX_BODY_BYTES = 256 * 1024;
/** The total size of all bodies over `MAX_BODY_BYTES` being received. Calls are smaller, so uploads cannot block them. */
const MAX_TOTAL_LARGE_BODY_BYTES = 128 * 2 ** 20;

let totalLargeBodyBytes = 0;
let deferredCallbacks: (() => void)[] = [];

/**
 * Defers `resume` so that all requests received in one event loop iteration continue together. Each stage between two
 * awaits then runs for all of them consecutively, while its code is in the CPU cache.
 */
function resumeInBatch(resume: () => void): void {
  if (deferredCallbacks.push(resume) > 1) return;
  setImmediate(() => {
    const callbacks = deferredCallbacks;
    deferredCallbacks = [];
    for (const callback of callbacks) callback();
  });
}

/** Reads up to `limit` bytes directly from the stream. Express's body parser costs as much as the rest of a decision. */
export function readBody(request: IncomingMessage, limit: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const createTooLargeError = (): WardenError =>
      new WardenError("body_too_large", `The body exceeds the limit of ${limit} bytes.`, "too_large");
    if (Number(request.headers["content-length"]) > limit) return reject(createTooLargeError());
    let chunks: Buffer[] | undefined = [];
    let [receivedBytes, reservedBytes] = [0, 0];
    const releaseBuffers = (): void => {
      totalLargeBodyBytes -= reservedBytes;
      [chunks, reservedBytes] = [undefined, 0];
    };
    const rejectBody = (error: WardenError): void => (releaseBuffers(), reject(error));
    request.on("data", (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      if ((receivedBytes += chunk.length) > limit) return rejectBody(createTooLargeError());
      if (receivedBytes <= MAX_BODY_BYTES) return;
      totalLargeBodyBytes += receivedBytes - reservedBytes;
      reservedBytes = receivedBytes;
      if (totalLargeBodyBytes <= MAX_TOTAL_LARGE_BODY_BYTES) return;
      rejectBody(
        new WardenError(
          "overloaded",
          "Too many large bodies are being received. The request had no effect: send it again.",
          "unavailable",
        ),
      );
    });
    request.on("end", () => {
      if (!chunks) return;
      const body = chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
      releaseBuffers();
      resumeInBatch(() => resolve(body));
    });
    request.on("error", () =>
      rejectBody(new WardenError("body_incomplete", "The connection closed before the body was complete.")),
    );
  });
}

export function validateInput<T>(schema: z.ZodType<T>, value: unknown, location: "body" | "query"): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${path.join(".") || location}: ${message}`);
  throw new WardenError("invalid_request", escapeNonAscii(problems.join("; ").slice(0, 600)));
}
