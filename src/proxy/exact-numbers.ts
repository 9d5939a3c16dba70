// The MCP SDK parses messages with `JSON.parse`, which rounds a number such as 9007199254740993. The transports
// therefore replace each such number with a tagged string before the SDK sees it, and `Upstream` restores it.
import { ReadBuffer } from "@modelcontextprotocol/client";
import { randomUUID } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import type { Json } from "../shared/json.ts";

/** Random, so that no string in a response can be mistaken for a tagged number. */
const TAG = `${randomUUID()}:`;
/** A double represents every decimal of up to 15 digits. */
const LONG_DIGIT_RUN = /\d[\d.]{15}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*/g;
/** The same as the MCP SDK's limit for one stdio message. */
export const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;

/** Replaces each number that `JSON.parse` would change with a string of `prefix` and the number's source text. */
function quoteInexactNumbers(json: string, prefix: string): string {
  if (!LONG_DIGIT_RUN.test(json)) return json;
  return json.replace(STRING_OR_NUMBER, (token) => {
    const isInexact = token[0] !== '"' && LONG_DIGIT_RUN.test(token) && String(Number(token)) !== token;
    return isInexact && !Number.isNaN(Number(token)) ? `"${prefix}${token}"` : token;
  });
}

export function tagInexactNumbers(json: string): string {
  return quoteInexactNumbers(json, TAG);
}

/** Returns the source text of the number that `text` stands for, or undefined if `text` is an ordinary string. */
export function getTaggedNumber(text: string): string | undefined {
  return text.startsWith(TAG) ? text.slice(TAG.length) : undefined;
}

/** Parses `json`, with each number that a double cannot represent as a string. Returns undefined for invalid JSON. */
export function tryParseExactJson(json: string): Json | undefined {
  try {
    return JSON.parse(quoteInexactNumbers(json, "")) as Json;
  } catch {
    return undefined;
  }
}

/** Returns a function that takes the chunks of a stream, and returns the completed lines after `transformLine`. */
export function createLineTransformer(transformLine: (line: string) => string): (chunk: Buffer) => string {
  const decoder = new StringDecoder();
  let partialLine = "";
  return (chunk) => {
    const text = decoder.write(chunk);
    const [continuation = "", ...lines] = text.split(/(?<=[\r\n])/);
    lines.unshift(partialLine + continuation);
    const endsWithNewline = text.endsWith("\n") || text.endsWith("\r");
    partialLine = endsWithNewline ? "" : (lines.pop() ?? "");
    if (partialLine.length > MAX_MESSAGE_BYTES) {
      partialLine = "";
      throw new Error("The server's response is larger than 10 MiB.");
    }
    return lines.map(transformLine).join("");
  };
}

/** The SDK's buffer of stdio messages, with inexact numbers tagged. */
export class ExactReadBuffer extends ReadBuffer {
  readonly #transformLines = createLineTransformer(tagInexactNumbers);

  override append(chunk: Buffer): void {
    super.append(Buffer.from(this.#transformLines(chunk)));
  }
}
