const TRACEPARENT = /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}(?:-[!-~]{0,200})?$/;
// @opentelemetry/api shares its state between copies of the package through these registered symbols.
const OTEL_API = Symbol.for("opentelemetry.js.api.1");
const OTEL_SPAN = Symbol.for("OpenTelemetry Context Key SPAN");

interface Span {
  spanContext(): { traceId: string; spanId: string; traceFlags: number };
}

interface OpenTelemetryGlobal {
  [OTEL_API]?: { context?: { active(): { getValue(key: symbol): Span | undefined } } };
}

/** Returns `traceparent` if it is well formed, or else the header for the active OpenTelemetry span. */
export function resolveTraceparent(traceparent: string | undefined): string | undefined {
  if (traceparent !== undefined && TRACEPARENT.test(traceparent)) return traceparent;
  const span = (globalThis as OpenTelemetryGlobal)[OTEL_API]?.context?.active().getValue(OTEL_SPAN)?.spanContext();
  const header = span && `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
  return header && TRACEPARENT.test(header) ? header : undefined;
}
