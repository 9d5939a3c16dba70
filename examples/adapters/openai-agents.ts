import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { guardAgent } from "../../src/client/adapters/openai-agents.ts"; // "warden/openai-agents"
import { credential, getFacts, sendPayment, Transfer, transfer } from "./bank.ts";

setTracingDisabled(true);
// A scripted model, so that the example needs no API key.
const model = new ScriptedModel([
  [functionCall("transfers_create", transfer, { callId: "1" })],
  [assistantMessage("Finished.")],
]);

const createTransfer = tool({
  name: "transfers_create",
  description: "Pays an invoice.",
  parameters: Transfer,
  execute: sendPayment,
  errorFunction: null, // lets Warden see a NotExecuted error
});
const agent = new Agent({ name: "payer", model, tools: [createTransfer] });
guardAgent(agent, { credential, tools: { transfers_create: { facts: getFacts } } });

const result = await run(agent, "Pay Acme's invoice.");
console.log(result.interruptions.length > 0 ? "Waiting for approval in Warden." : result.finalOutput);
