import { afterEach, expect, jest, test } from "@jest/globals";
import { NotExecuted } from "../../src/client/index.ts";
import { parseConfig, resolveToolConfig } from "../../src/proxy/config.ts";
import { executeTool, verifyFailure } from "../../src/proxy/execute.ts";

const SETTINGS = `
tools:
  pay:
    facts: { invoice: { tool: get_invoice, fields: { paid: /paid } } }
    verify_failure: { when: ^Error, unchanged: [/invoice/paid], after: 1s }`;

afterEach(() => jest.restoreAllMocks());

test.each([
  { latencyMs: 200, paid: "0", isProvenFailure: true },
  { latencyMs: 200, paid: "10", isProvenFailure: false },
  { latencyMs: 30_000, paid: "0", isProvenFailure: false },
])("an error after $latencyMs ms with $paid paid: proven failure is $isProvenFailure", async (scenario) => {
  let [nowMs, paid] = [0, "0"];
  jest.spyOn(performance, "now").mockImplementation(() => nowMs);
  const upstream = {
    getTool: () => ({}),
    async call(tool: string) {
      if (tool === "pay") nowMs += scenario.latencyMs;
      return { content: [{ type: "text", text: tool === "pay" ? "Error" : JSON.stringify({ paid }) }] };
    },
  };
  const config = resolveToolConfig(parseConfig(SETTINGS, "test"), "pay");
  const call = { id: "dec_1", tool: "pay", args: {}, config, facts: { invoice: { paid: "0" } }, isWrite: true };
  const error = await executeTool(upstream, call).catch((thrown) => thrown);
  expect(error.message).toBe("The tool returned an error.");
  expect(error).not.toBeInstanceOf(NotExecuted);
  const verification = verifyFailure(upstream, call, error);
  // The payment takes effect after the error was returned.
  paid = scenario.paid;
  expect(await verification).toBe(scenario.isProvenFailure);
});

test("by default, a write has five minutes to take effect", () => {
  const config = resolveToolConfig(parseConfig(SETTINGS.replace(", after: 1s", ""), "test"), "pay");
  expect(config.verify_failure.after.ms).toBe(300_000);
});
