import { expect, test } from "@jest/globals";
import { createTransfer } from "../support/calls.ts";
import { startReceiver } from "../support/receiver.ts";
import { writeYamlFile } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

const [TRACE_ID, PARENT_ID] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];

test("a decision, its fact source and its commit continue the caller's trace, with no argument or fact", async () => {
  const collector = await startReceiver();
  const source = await startReceiver(() => ({ exists: true, name: "Kestrel Marine AB" }));
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_SERVICE_NAME: "payments-gate",
    WARDEN_SOURCES: writeYamlFile({ sources: { vendors: { fact: "payee", http: { url: `${source.url}/vendor` } } } }),
  };
  const warden = await startService({ env });
  const call = { credential: await warden.getCredential(), ...createTransfer("12.34", { invoice: "INV-TRACED" }) };
  const headers = { traceparent: `00-${TRACE_ID}-${PARENT_ID}-01` };
  const { body: decision } = await warden.sendRequest(
    "POST",
    "/v1/decide",
    warden.getToken("tool-server"),
    call,
    headers,
  );
  // A shutdown flushes the spans.
  await warden.stop();
  collector.close();
  source.close();

  expect(new Set(collector.requests.map(({ url }) => url))).toEqual(new Set(["/v1/traces"]));
  const exportedText = collector.requests.map(({ body }) => body).join();
  expect(exportedText).toContain("payments-gate");
  expect(exportedText).not.toMatch(/INV-TRACED|12\.34"|Kestrel/);
  const spans = collector.requests
    .flatMap(({ body }) => JSON.parse(body).resourceSpans)
    .flatMap(({ scopeSpans }) => scopeSpans[0].spans)
    .map(({ name, traceId, spanId, parentSpanId, attributes }) => ({
      ...{ name, traceId, spanId, parentSpanId },
      ...Object.fromEntries(attributes.map(({ key, value }: any) => [key, value.stringValue])),
    }));
  const child = { traceId: TRACE_ID, parentSpanId: spans.at(-1).spanId };
  expect(spans).toMatchObject([
    { name: "warden.fact_source", "warden.source": "vendors", ...child },
    { name: "warden.commit", ...child },
    {
      name: "warden.decide",
      traceId: TRACE_ID,
      parentSpanId: PARENT_ID,
      "warden.decision.id": decision.id,
      "warden.tool": "transfers.create",
      "warden.outcome": "allow",
    },
  ]);
});
