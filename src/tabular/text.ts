import { createReadStream } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { getErrorMessage, WardenError } from "../shared/errors.ts";

/** Yields a file's text in chunks. A byte order mark overrides `encoding`. Undecodable bytes become U+FFFD. */
export async function* streamText(path: string, encoding = "utf-8"): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const bytes of createReadStream(path) as AsyncIterable<Buffer>) {
      decoder ??= new TextDecoder(getBOMEncoding(bytes) ?? encoding);
      yield decoder.decode(bytes, { stream: true });
    }
  } catch (cause) {
    throw new WardenError("file_unreadable", `${path}: cannot be read: ${getErrorMessage(cause)}`, "invalid", {
      cause,
    });
  }
  yield decoder?.decode() ?? "";
}

/** Consumes and concatenates `chunks` until the result has at least `length` characters or the input ends. */
export async function readPrefix(chunks: AsyncGenerator<string>, length: number): Promise<string> {
  let head = "";
  while (head.length < length) {
    const next = await chunks.next();
    if (next.done) break;
    head += next.value;
  }
  return head;
}

/** Splits `text` into chunks, yielding to the event loop before each one. Never splits a surrogate pair. */
export async function* streamChunks(text: string): AsyncGenerator<string> {
  for (const [chunk] of text.matchAll(/[^]{1,16384}[\uDC00-\uDFFF]?/g)) yield await setImmediate(chunk);
}
