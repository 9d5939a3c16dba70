import { generateText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { guardTools } from "../../src/client/adapters/ai-sdk.ts"; // "warden/ai-sdk"
import { credential, getFacts, sendPayment, Transfer, transfer } from "./bank.ts";

// A scripted model, so that the example needs no API key.
const model = new MockLanguageModelV4({
  doGenerate: {
    content: [{ type: "tool-call", toolCallId: "1", toolName: "transfers_create", input: JSON.stringify(transfer) }],
    finishReason: { unified: "tool-calls", raw: undefined },
    usage: {
      inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 0, text: 0, reasoning: 0 },
    },
    warnings: [],
  },
});

const tools = { transfers_create: tool({ inputSchema: Transfer, execute: sendPayment }) };

const result = await generateText({
  model,
  prompt: "Pay Acme's invoice.",
  ...guardTools(tools, { credential, tools: { transfers_create: { facts: getFacts } } }),
});
console.log(result.content.at(-1));
