/** A W3C trace context, under the names that both HTTP headers and MCP's `_meta` use. */
export interface TraceContext {
  traceparent?: string;
  tracestate?: string;
}

const TRACEPARENT = /^00-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}$/;
/** Printable ASCII, within the 512 characters that the standard requires vendors to propagate. */
const TRACESTATE = /^[\x20-\x7e]{1,512}$/;

/** Returns the context in the first of `carriers` that has a valid `traceparent`. */
export function readTraceContext(...carriers: (Record<string, unknown> | undefined)[]): TraceContext {
  for (const { traceparent, tracestate } of carriers.filter((carrier) => carrier !== undefined)) {
    if (typeof traceparent !== "string" || !TRACEPARENT.test(traceparent)) continue;
    return typeof tracestate === "string" && TRACESTATE.test(tracestate)
      ? { traceparent, tracestate }
      : { traceparent };
  }
  return {};
}
