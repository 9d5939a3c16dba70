import type { ModelMessage, Tool, ToolApprovalStatus, ToolSet } from "ai";
import { AgentGuard, isObject, type GuardOptions } from "./agent-guard.ts";
import type { Prompt } from "./recorder.ts";

interface ApprovalOptions {
  toolCallId: string;
  messages: ModelMessage[];
  toolContext: unknown;
}

type CheckApproval = (input: unknown, options: ApprovalOptions) => Promise<ToolApprovalStatus>;

/** Spread these into the options of `generateText`, `streamText` or `ToolLoopAgent`. */
export interface GuardedSettings<Tools extends ToolSet> {
  tools: Tools;
  toolApproval: { [Name in keyof Tools]?: CheckApproval };
  onStart: (event: { instructions?: unknown }) => Promise<void>;
}

const FENCE_PREFIX = "<untrusted-evidence-";

/** Guards the tools of the Vercel AI SDK. A `review` ends the generation with a tool approval request. */
export function guardTools<Tools extends ToolSet>(tools: Tools, options: GuardOptions): GuardedSettings<Tools> {
  const guard = new AgentGuard(options);
  const entries = Object.entries(tools as Record<string, Tool>).filter(([name]) => !guard.isExcluded(name));
  return {
    tools: { ...tools, ...Object.fromEntries(entries.map(([name, tool]) => [name, guardTool(name, tool, guard)])) },
    toolApproval: Object.fromEntries(
      entries.map(([name, tool]) => [name, createApprovalCheck(name, tool, guard)]),
    ) as GuardedSettings<Tools>["toolApproval"],
    onStart: ({ instructions }) => guard.recordPrompts(undefined, [["system", instructions]]),
  };
}

function createApprovalCheck(name: string, { needsApproval }: Tool, guard: AgentGuard<void>): CheckApproval {
  return async (args, { toolCallId, messages, toolContext: context }) => {
    await guard.recordPrompts(undefined, extractPrompts(messages));
    // The SDK repeats the check on resume, and then executes whatever it returns.
    if (hasApprovalRequest(messages, toolCallId)) return undefined;
    const needsOwnApproval =
      typeof needsApproval === "function"
        ? await needsApproval(args, { toolCallId, messages, context })
        : needsApproval;
    if (needsOwnApproval) return "user-approval";
    const reason = await guard.checkReview({ name, args, context: undefined });
    return reason === undefined ? undefined : { type: "user-approval", reason };
  };
}

function guardTool(name: string, tool: Tool, guard: AgentGuard<void>): Tool {
  const { execute, toModelOutput } = tool;
  if (!execute)
    throw new TypeError(
      `The tool "${name}" has no \`execute\` function, so it cannot be guarded. List it in \`exclude\`.`,
    );
  return {
    ...tool,
    async execute(args, options) {
      await guard.recordPrompts(undefined, extractPrompts(options.messages));
      const reply = await guard.callTool(
        { name, args, context: undefined, signal: options.abortSignal },
        { execute: () => getFinalOutput(execute.call(tool, args, options)) },
      );
      if (reply.kind === "value") return reply.value;
      if (reply.kind === "fenced") return reply.text;
      throw new Error(reply.text);
    },
    toModelOutput:
      toModelOutput &&
      ((options) => {
        const output: unknown = options.output;
        const isFenced = typeof output === "string" && output.startsWith(FENCE_PREFIX);
        return isFenced ? { type: "text", value: output } : toModelOutput(options);
      }),
  };
}

/** A streaming tool runs while it is iterated, so it must be consumed before its result is reported. */
async function getFinalOutput(output: unknown): Promise<unknown> {
  if (!isObject(output) || !(Symbol.asyncIterator in output)) return output;
  let finalOutput;
  for await (finalOutput of output as AsyncIterable<unknown>);
  return finalOutput;
}

/** Only the last assistant message is searched, because some providers reuse tool call ids in later steps. */
function hasApprovalRequest(messages: ModelMessage[], toolCallId: string): boolean {
  const request = messages.findLast(({ role }) => role === "assistant")?.content;
  const response = messages.at(-1)?.content;
  if (!Array.isArray(request) || !Array.isArray(response)) return false;
  const isAnswered = response.some((part) => part.type === "tool-approval-response");
  return isAnswered && request.some((part) => part.type === "tool-approval-request" && part.toolCallId === toolCallId);
}

function extractPrompts(messages: ModelMessage[]): Prompt[] {
  return messages
    .filter(({ role }) => role === "system" || role === "user")
    .map(({ role, content }) => [role, content]);
}
