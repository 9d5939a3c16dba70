import { withCustomSpan, type Agent, type FunctionTool, type RunContext, type Tool } from "@openai/agents";
import { AgentGuard, isObject, type GuardOptions } from "./agent-guard.ts";
import { parseJsonText, type Prompt } from "./recorder.ts";

// eslint-disable-next-line @typescript-eslint/no-explicit-any
type AnyAgent = Agent<any, any>;
type AgentContext<GuardedAgent> = GuardedAgent extends Agent<infer Context, AnyAgent["outputType"]> ? Context : unknown;

/** Guards the function tools of an OpenAI Agents SDK agent in place, and returns it. A `review` interrupts the run. */
export function guardAgent<GuardedAgent extends AnyAgent>(
  agent: GuardedAgent,
  options: GuardOptions<RunContext<AgentContext<GuardedAgent>>>,
): GuardedAgent {
  const guard = new AgentGuard(options as GuardOptions<RunContext>);
  const server = agent.mcpServers.find(({ name }) => !guard.isExcluded(name));
  if (server) {
    throw new TypeError(
      `The MCP server "${server.name}" cannot be guarded in process. Put it behind \`warden proxy\`, and list its name in \`exclude\`.`,
    );
  }
  // The SDK does not await listeners, so the tools do.
  const promptRecordings = new WeakMap<RunContext, Promise<void>>();
  agent.on("agent_start", (context: RunContext, { instructions }, input = []) => {
    const prompts = input.flatMap((item): Prompt[] =>
      "role" in item && (item.role === "user" || item.role === "system") ? [[item.role, item.content]] : [],
    );
    if (typeof instructions === "string") prompts.unshift(["system", instructions]);
    promptRecordings.set(context, guard.recordPrompts(context, prompts));
  });
  agent.tools = agent.tools.map((tool: Tool) =>
    guard.isExcluded(tool.name) ? tool : guardTool(tool, guard, promptRecordings),
  );
  return agent;
}

function guardTool(
  tool: Tool,
  guard: AgentGuard<RunContext>,
  promptRecordings: WeakMap<RunContext, Promise<void>>,
): Tool {
  if (tool.type !== "function")
    throw new TypeError(
      `The tool "${tool.name}" is not a function tool, so it cannot be guarded. List it in \`exclude\`.`,
    );
  // Strict mode requires every property, so the model sends null for an argument that it omits.
  const removeNulls = (args: unknown): unknown =>
    tool.strict && isObject(args)
      ? Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null))
      : args;
  return {
    // A denial is text, which does not match an output schema. `Object.entries` omits the validator, a symbol key.
    ...(Object.fromEntries(Object.entries(tool)) as typeof tool),
    outputSchema: undefined,
    async needsApproval(context: RunContext, args: string, callId?: string) {
      await promptRecordings.get(context);
      if (await tool.needsApproval(context, args, callId)) return true;
      // The SDK repeats the check on resume, and then executes whatever it returns.
      if (callId && context.isToolApproved({ toolName: tool.name, callId })) return false;
      return (await guard.checkReview({ name: tool.name, args: removeNulls(args), context })) !== undefined;
    },
    async invoke(context, input, details) {
      const invokeTool = (): Promise<unknown> => tool.invoke(context, input, details);
      const reply = await guard.callTool(
        { name: tool.name, args: removeNulls(parseJsonText(input || "{}")), context, signal: details?.signal },
        { execute: (isWrite) => (isWrite ? rethrowHandledError(tool, invokeTool) : invokeTool()) },
      );
      return reply.kind === "value" ? reply.value : reply.text;
    },
  };
}

/**
 * Unless `errorFunction` is null, the SDK converts a tool's exception to a return value, which would be reported as
 * `succeeded`. The only sign of the exception is a call of `setError` on the current span, even with tracing disabled.
 */
function rethrowHandledError(
  { name }: Pick<FunctionTool, "name">,
  invokeTool: () => Promise<unknown>,
): Promise<unknown> {
  return withCustomSpan(
    async (span) => {
      const setError = span.setError.bind(span);
      let hasFailed = false;
      span.setError = (error) => {
        hasFailed = true;
        setError(error);
      };
      const output = await invokeTool();
      if (hasFailed) throw new Error(`The tool "${name}" threw an error, which its \`errorFunction\` handled.`);
      return output;
    },
    { data: { name: "warden.execute", data: {} } },
  );
}
