import type * as OpenTelemetry from "@opentelemetry/api";
import { WardenError } from "../shared/errors.ts";
import { RELEASE } from "../shared/release.ts";

export interface SpanOptions<T> {
  attributes?: OpenTelemetry.Attributes;
  /** The headers of the request that this span serves. The span continues the trace that they name. */
  requestHeaders?: Record<string, unknown>;
  getResultAttributes?(result: T): OpenTelemetry.Attributes;
}

/** Undefined unless `startTracing` found an exporter, so that no OpenTelemetry package is loaded without one. */
let api: typeof OpenTelemetry | undefined;

function hasExporter(env: NodeJS.ProcessEnv): boolean {
  if (env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none") return false;
  return Boolean(env.OTEL_TRACES_EXPORTER || env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT);
}

/** Starts exporting spans if the standard OTEL_* variables name an exporter. Returns a function that flushes them. */
export async function startTracing(): Promise<() => Promise<void>> {
  if (!hasExporter(process.env)) return () => Promise.resolve();
  const { NodeSDK } = await import("@opentelemetry/sdk-node");
  const { OTEL_SERVICE_NAME, OTEL_RESOURCE_ATTRIBUTES } = process.env;
  const hasServiceName = Boolean(OTEL_SERVICE_NAME) || OTEL_RESOURCE_ATTRIBUTES?.includes("service.name=");
  const sdk = new NodeSDK({
    serviceName: hasServiceName ? undefined : "warden",
    // Metrics go to Prometheus, and logs to standard error.
    metricReaders: [],
    logRecordProcessors: [],
  });
  sdk.start();
  api = await import("@opentelemetry/api");
  return () => sdk.shutdown();
}

/** Runs `work` in a span that is a child of the active one. Without an exporter, it only calls `work`. */
export function runInSpan<T>(name: string, work: () => Promise<T>, options: SpanOptions<T> = {}): Promise<T> {
  if (!api) return work();
  const { context, propagation, trace, SpanKind, SpanStatusCode } = api;
  const { attributes, requestHeaders } = options;
  const parent = requestHeaders ? propagation.extract(context.active(), requestHeaders) : context.active();
  const kind = requestHeaders ? SpanKind.SERVER : SpanKind.INTERNAL;
  return trace.getTracer("warden", RELEASE).startActiveSpan(name, { kind, attributes }, parent, async (span) => {
    try {
      const result = await work();
      span.setAttributes(options.getResultAttributes?.(result) ?? {});
      return result;
    } catch (error) {
      // An error's message can quote arguments or facts, so only its code is exported.
      span.setAttribute("error.type", error instanceof WardenError ? error.code : "_OTHER");
      span.setStatus({ code: SpanStatusCode.ERROR });
      throw error;
    } finally {
      span.end();
    }
  });
}
