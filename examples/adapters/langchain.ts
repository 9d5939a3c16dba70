import { MemorySaver } from "@langchain/langgraph";
import { AIMessage, createAgent, fakeModel, tool } from "langchain";
import { createWardenMiddleware } from "../../src/client/adapters/langchain.ts"; // "warden/langchain"
import { credential, getFacts, sendPayment, Transfer, transfer } from "./bank.ts";

process.env.LANGSMITH_TRACING = process.env.LANGCHAIN_TRACING_V2 = "false";
// A scripted model, so that the example needs no API key.
const model = fakeModel()
  .respondWithTools([{ name: "transfers_create", args: transfer }])
  .respond(new AIMessage("Finished."));

const agent = createAgent({
  model,
  tools: [tool(sendPayment, { name: "transfers_create", description: "Pays an invoice.", schema: Transfer })],
  middleware: [createWardenMiddleware({ credential, tools: { transfers_create: { facts: getFacts } } })],
  checkpointer: new MemorySaver(),
});

const messages = [{ role: "user", content: "Pay Acme's invoice." }];
const result = await agent.invoke({ messages }, { configurable: { thread_id: "1" } });
console.log(result.__interrupt__ ? "Waiting for approval in Warden." : result.messages.at(-1)?.text);
