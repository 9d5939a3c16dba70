import { expect, test } from "@jest/globals";
import { parseConfig, resolveToolConfig } from "../../src/proxy/config.ts";
import { readItemResults } from "../../src/proxy/item-results.ts";
import { classifyWriteResult } from "../../src/proxy/result-status.ts";

const createResult = (text: string, isError?: boolean) => ({ content: [{ type: "text" as const, text }], isError });
const createConfig = (settings: string) =>
  resolveToolConfig(parseConfig(`tools: { pay: { ${settings} } }`, "test"), "pay");

test.each([
  "Error creating payment",
  "❌ Payment not sent",
  "The payment was declined by the bank.",
  "Sorry, we could not complete the transfer",
  "Zahlung fehlgeschlagen",
  "支付失败",
  "HTTP 502",
  "ValueError: amount",
  '"Failed to create refund"',
  '{"error":"no funds"}',
  '{"errors":[{"code":7}]}',
  '{"ok":false}',
  '{"id":"T-1","status":"declined"}',
  '{"refund":{"id":"R-1","status":"REJECTED"}}',
  '{"data":{"error":{"message":"x"}}}',
  '{"statusCode":500}',
  '{"message":"Insufficient funds"}',
  '{"id":"B-1","items":[{"status":"paid"},{"status":"failed"}]}',
])("with no settings, the response %s is unknown", (text) => {
  expect(classifyWriteResult(createResult(text), "pay", {}, {})).toBe("unknown");
});

test.each([
  "",
  "Sent.",
  "Completed with no errors",
  "Wrote /srv/error-log.txt",
  '{"id":"T-1","status":"paid","error":null,"errors":[],"memo":"failed delivery"}',
  '{"id":"T-1","message":"The earlier attempt failed"}',
  '{"id":"T-1","status":"canceled","metadata":{"status":"failed"}}',
])("with no settings, the response %s is a success", (text) => {
  expect(classifyWriteResult(createResult(text), "pay", {}, {})).toBe("succeeded");
});

test("a status that the call requests is not a failure", () => {
  const result = createResult('{"id":"I-1","status":"rejected"}');
  expect(classifyWriteResult(result, "reject_invoice", {}, {})).toBe("succeeded");
  expect(classifyWriteResult(result, "update", { status: "rejected" }, {})).toBe("succeeded");
  expect(classifyWriteResult(result, "pay", { memo: "rejected" }, {})).toBe("unknown");
});

test.each([
  ["failed_when: ^Error", "Error creating payment", false, "failed"],
  ["failed_when: ^Error", "Timeout", true, "unknown"],
  ["failed_when: Declined", '{"id":"T-1","memo":"Declined before"}', false, "succeeded"],
  ["failed_when: Declined", "Declined: no funds for Declined before", false, "failed"],
  ["succeeded_when: ^Paid", "Paid despite an error in the memo", false, "succeeded"],
  ["succeeded_when: ^Paid", "Queued", false, "unknown"],
  ["succeeded_when: ^Paid, failed_when: funds", "Paid from funds", false, "unknown"],
  ["", "MCP error -32602: Input validation error: amount", true, "failed"],
  ["", "MCP error -32602: Output validation error: id", true, "unknown"],
])("with { %s }, the response %s with isError %s is %s", (settings, text, isError, expectedStatus) => {
  const args = { memo: "Declined before" };
  expect(classifyWriteResult(createResult(text, isError), "pay", args, createConfig(settings))).toBe(expectedStatus);
});

test("an item's result is unknown unless exactly one record of the response is its own", () => {
  const readStatuses = (where: string, invoices: string[], records: object[]) => {
    const results = `{ in: /results, ${where} status: /state, succeeded_when: ^paid$, failed_when: ^refused$ }`;
    const args = { payouts: invoices.map((invoice) => ({ invoice })) };
    const config = createConfig(`items: { over: /payouts, results: ${results} }`);
    return readItemResults(createResult(JSON.stringify({ results: records })), args, config)?.map(
      ({ status }) => status,
    );
  };
  const records = [
    { ref: "B", state: "refused" },
    { ref: "A", state: "paid" },
    { ref: "C", state: "queued" },
  ];
  const where = "where: { /ref: /invoice },";
  expect(readStatuses(where, ["A", "B", "C", "D"], records)).toEqual(["succeeded", "failed", "unknown", "unknown"]);
  expect(readStatuses(where, ["B", "B"], records)).toEqual(["unknown", "unknown"]);
  expect(readStatuses("", ["A", "B", "C"], records)).toEqual(["failed", "succeeded", "unknown"]);
  expect(readStatuses("", ["A", "B"], records)).toEqual(["unknown", "unknown"]);
  expect(readStatuses("", ["A"], [])).toBeUndefined();
});
