// Runs one agent with a scripted model in each framework, behind a common interface.
import { AIMessage } from "@langchain/core/messages";
import { Command, MemorySaver } from "@langchain/langgraph";
import * as openai from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { generateText, stepCountIs, tool as createAiTool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { createAgent, fakeModel, tool as createLangChainTool } from "langchain";
import { randomUUID } from "node:crypto";
import { guardTools } from "../../src/client/adapters/ai-sdk.ts";
import { createWardenMiddleware } from "../../src/client/adapters/langchain.ts";
import { guardAgent } from "../../src/client/adapters/openai-agents.ts";

export const INSTRUCTIONS = "You pay invoices.";
export const PROMPT = "Pay the invoice.";

export interface AgentFixture {
  tools: { name: string; schema: any; execute: (args: any) => unknown }[];
  /** Receives the model's input. Returns the next tool calls, or none for a final message. */
  getToolCalls: (modelInput: unknown) => { name: string; args: object }[];
  options: any;
}

/** Each method builds a new adapter, as a restarted process would, and returns true if the run is paused. */
export interface AgentRun {
  start(): Promise<boolean>;
  /** Approves every pause in the framework. */
  resume(): Promise<boolean>;
}

openai.setTracingDisabled(true);

export function createAiSdkRun({ tools, getToolCalls, options }: AgentFixture): AgentRun {
  const model = new MockLanguageModelV4({
    async doGenerate({ prompt }): Promise<any> {
      const calls = getToolCalls(prompt).map(({ name, args }) => ({
        type: "tool-call",
        toolCallId: randomUUID(),
        toolName: name,
        input: JSON.stringify(args),
      }));
      const finishReason = { unified: calls.length > 0 ? "tool-calls" : "stop" };
      return { content: calls, finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
    },
  });
  const toolSet = Object.fromEntries(
    tools.map(({ name, schema, execute }) => [name, createAiTool({ inputSchema: schema, execute })]),
  );
  const messages: any[] = [{ role: "user", content: PROMPT }];
  let approvalRequests = [];
  async function start() {
    const result = await generateText({
      model,
      instructions: INSTRUCTIONS,
      messages,
      stopWhen: stepCountIs(9),
      ...guardTools(toolSet, options),
    });
    messages.push(...result.responseMessages);
    approvalRequests = result.content.filter(({ type }) => type === "tool-approval-request");
    return approvalRequests.length > 0;
  }
  return {
    start,
    resume() {
      const content = approvalRequests.map(({ approvalId }) => ({
        type: "tool-approval-response",
        approvalId,
        approved: true,
      }));
      messages.push({ role: "tool", content });
      return start();
    },
  };
}

export function createOpenAiRun({ tools, getToolCalls, options }: AgentFixture, errorFunction?: null): AgentRun {
  const step = modelResponder(({ request }) => {
    const calls = getToolCalls(request.input).map(({ name, args }) =>
      functionCall(name, { ...args }, { callId: randomUUID() }),
    );
    return calls.length > 0 ? calls : [assistantMessage("Finished.")];
  });
  const model = new ScriptedModel(Array(9).fill(step));
  function buildAgent() {
    const functionTools = tools.map(({ name, schema, execute }) =>
      openai.tool({ name, description: name, parameters: schema, execute, errorFunction }),
    );
    return guardAgent(
      new openai.Agent({ name: "payer", instructions: INSTRUCTIONS, model, tools: functionTools }),
      options,
    );
  }
  let savedState: string;
  async function runAgent(agent, input) {
    const result = await openai.run(agent, input);
    savedState = result.state.toString();
    return result.interruptions.length > 0;
  }
  return {
    start: () => runAgent(buildAgent(), PROMPT),
    async resume() {
      const agent = buildAgent();
      const state = await openai.RunState.fromString(agent, savedState);
      for (const interruption of state.getInterruptions()) state.approve(interruption);
      return runAgent(agent, state);
    },
  };
}

export function createLangChainRun({ tools, getToolCalls, options }: AgentFixture): AgentRun {
  const model = fakeModel();
  for (let index = 0; index < 9; index++) {
    model.respond((messages) => {
      const calls = getToolCalls(messages.map(({ content }) => content));
      return new AIMessage({ content: "", tool_calls: calls.map((call) => ({ ...call, id: randomUUID() })) });
    });
  }
  const checkpointer = new MemorySaver();
  async function invokeAgent(input) {
    const agent = createAgent({
      model,
      systemPrompt: INSTRUCTIONS,
      tools: tools.map(({ name, schema, execute }) => createLangChainTool(execute, { name, schema })),
      middleware: [createWardenMiddleware(options)],
      checkpointer,
    });
    return (await agent.invoke(input, { configurable: { thread_id: "thread" } })).__interrupt__ !== undefined;
  }
  return {
    start: () => invokeAgent({ messages: [{ role: "user", content: PROMPT }] }),
    resume: () => invokeAgent(new Command({ resume: true })),
  };
}
