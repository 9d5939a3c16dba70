import { ToolMessage, type BaseMessage } from "@langchain/core/messages";
import { interopSafeParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import { interrupt, isCommand, isGraphBubbleUp } from "@langchain/langgraph";
import { createMiddleware, type AgentMiddleware, type Runtime } from "langchain";
import { NotExecuted } from "../errors.ts";
import { AgentGuard, isObject, type GuardOptions } from "./agent-guard.ts";
import { formatText, parseJsonText, type Prompt } from "./recorder.ts";

/**
 * Guards every tool of a LangChain agent. A `review` interrupts the graph. List the middleware last, so that no other
 * middleware changes a call after the decision.
 */
export function createWardenMiddleware(options: GuardOptions<Runtime>): AgentMiddleware {
  const guard = new AgentGuard(options);
  return createMiddleware({
    name: "Warden",
    async wrapModelCall(request, handler) {
      await guard.recordPrompts(request.runtime, extractPrompts([request.systemMessage, ...request.messages]));
      return handler(request);
    },
    async wrapToolCall(request, handler) {
      const { name, args, id = "" } = request.toolCall;
      if (guard.isExcluded(name)) return handler(request);
      const reply = await guard.callTool(
        { name, args, context: request.runtime, signal: request.runtime.signal },
        {
          async execute(isWrite) {
            if (isWrite) await validateCall(name, request.tool, args);
            const output = await handler(request);
            if (isWrite && findToolMessages(output).some(({ status }) => status === "error"))
              throw new Error(`The tool "${name}" returned an error message: ${formatOutput(output)}`);
            return output;
          },
          formatOutput,
          parseOutput: (output) => parseJsonText(formatOutput(output)),
        },
      );
      if (reply.kind === "fenced") for (const message of findToolMessages(reply.value)) message.content = reply.text;
      if (reply.kind === "value" || reply.kind === "fenced") return reply.value;
      if (reply.kind === "pending") pauseGraph({ warden: reply.decision, message: reply.text });
      else if (isGraphBubbleUp(reply.error)) throw reply.error;
      return new ToolMessage({ content: reply.text, name, tool_call_id: id, status: "error" });
    },
  });
}

/** Returns only if the graph has no checkpointer, and so cannot be paused. */
function pauseGraph(payload: object): void {
  try {
    // `interrupt` returns once for each earlier resume. Only an approval in Warden ends the pause.
    for (;;) interrupt(payload);
  } catch (error) {
    if ((error as { lc_error_code?: string }).lc_error_code !== "MISSING_CHECKPOINTER") throw error;
  }
}

/** LangChain reports invalid arguments in the same way as a parsing error inside a tool that has paid. */
async function validateCall(name: string, tool: unknown, args: unknown): Promise<void> {
  if (!isObject(tool)) throw new NotExecuted(`The agent has no tool named "${name}".`);
  if (isInteropZodSchema(tool.schema) && !(await interopSafeParseAsync(tool.schema, args)).success)
    throw new NotExecuted("The arguments do not match the tool's parameters.");
}

function findToolMessages(output: unknown): ToolMessage[] {
  if (ToolMessage.isInstance(output)) return [output];
  if (Array.isArray(output)) return output.flatMap(findToolMessages);
  if (!isCommand(output)) return [];
  return findToolMessages(isObject(output.update) ? output.update.messages : output.update);
}

function formatOutput(output: unknown): string {
  return findToolMessages(output)
    .map(({ content }) => formatText(content))
    .join("\n\n");
}

function extractPrompts(messages: BaseMessage[]): Prompt[] {
  return messages
    .filter(({ type }) => type === "system" || type === "human")
    .map(({ type, text }) => [type === "human" ? "user" : type, text]);
}
