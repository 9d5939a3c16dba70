import { once } from "node:events";
import { connect } from "node:net";
import { isObject, resolveJsonPointer } from "../../shared/json.ts";
import type { Json } from "../../shared/json.ts";
import { OutboundError, parseJsonResponse, sendRequest } from "../outbound/request.ts";
import type { HttpConfig } from "./config.ts";
import { PLACEHOLDER } from "./parameters.ts";
import type { SourceReader, ParameterValues } from "./reader.ts";

/** Matches "." and ".." path segments, which URL parsers and servers resolve even when they are percent-encoded. */
const DOT_SEGMENT = /(^|[/\\])\.\.?([/\\;]|$)/;

export function createHttpReader(config: HttpConfig, timeoutMs: number): SourceReader {
  const headers = { "cache-control": "no-cache", ...config.headers };
  return {
    async read(values) {
      const bodyEntries =
        config.post && Object.entries(config.post).map(([key, name]) => [key, values.get(name)] as const);
      const body = bodyEntries && JSON.stringify(Object.fromEntries(bodyEntries));
      const response = await sendRequest({ url: expandUrlTemplate(config.url, values), headers, body, timeoutMs });
      if (response.status === 404) return {};
      return {
        record: extractRecord(parseJsonResponse(response) as Json, config),
        ageMs: Math.max(0, Number(response.headers.age) * 1000 || 0),
      };
    },
    async probe() {
      const { hostname, port, protocol } = new URL(config.url);
      const socket = connect(Number(port) || (protocol === "https:" ? 443 : 80), hostname.replace(/^\[|\]$/g, ""));
      await once(socket, "connect", { signal: AbortSignal.timeout(timeoutMs) }).finally(() => socket.destroy());
    },
  };
}

function expandUrlTemplate(template: string, values: ParameterValues): string {
  const queryOffset = template.includes("?") ? template.indexOf("?") : Infinity;
  return template.replace(PLACEHOLDER, (_, name: string, offset: number) => {
    const text = String(values.get(name));
    if (offset < queryOffset && DOT_SEGMENT.test(text))
      throw new OutboundError(`cannot be queried with "." or ".." in ${name}`);
    // Also encode quotes, parentheses, "!" and "*", which some query languages treat as syntax.
    return encodeURIComponent(text).replace(
      /[!'()*]/g,
      (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
    );
  });
}

function extractRecord(body: Json, { pick = "", fields }: HttpConfig): Json | undefined {
  let record = resolveJsonPointer(body, pick);
  if (record === undefined) throw new OutboundError(`returned no value at ${pick}`);
  if (Array.isArray(record)) {
    if (record.length > 1) throw new OutboundError("found more than one match");
    record = record[0];
  }
  if (!fields || !isObject(record)) return record ?? undefined;
  const entries = Object.entries(fields).map(([key, mapping]) => [
    key,
    typeof mapping === "string" ? resolveJsonPointer(record, mapping) : mapping.value,
  ]);
  return Object.fromEntries(entries) as Json;
}
