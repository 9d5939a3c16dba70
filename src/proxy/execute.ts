import type { CallToolResult } from "@modelcontextprotocol/server";
import { setTimeout as sleep } from "node:timers/promises";
import { NotExecuted } from "../client/index.ts";
import { resolveJsonPointer, toCanonicalJson, type JsonObject } from "../shared/json.ts";
import type { ToolConfig } from "./config.ts";
import { lookUpFacts } from "./facts.ts";
import { setAtPath, toArgumentPath } from "./fields.ts";
import { readItemResults } from "./item-results.ts";
import { classifyWriteResult, getMatchableText } from "./result-status.ts";
import { createTextBlock } from "./tool-results.ts";
import type { TraceContext } from "./trace.ts";
import { CallRejected, type CallOptions, type Upstream } from "./upstream.ts";

export const DECISION_META_KEY = "warden/decision";
/** A slower error may be a timeout, after which the provider can still execute the write. */
const MAX_REFUSAL_LATENCY_MS = 5000;

export interface AllowedCall {
  /** The decision's id. */
  id: string;
  tool: string;
  args: JsonObject;
  config: ToolConfig;
  /** The facts on which the call was allowed. */
  facts: JsonObject | undefined;
  trace: TraceContext;
  onProgress: CallOptions["onProgress"];
  isWrite: boolean;
  timeoutMs: number;
}

/** Returns the tool's response to a call that `executeTool` rejected with `error`, if there was a response. */
export function getErrorResult(error: unknown): CallToolResult | undefined {
  if (error instanceof CallRejected) return { content: [createTextBlock(error.message)], isError: true };
  return (error as { toolResult?: CallToolResult }).toolResult;
}

/** Calls the tool. Throws `NotExecuted` if it certainly had no effect, and another error if its effect is unknown. */
export async function executeTool(upstream: Upstream, call: AllowedCall): Promise<CallToolResult> {
  const { id, tool, args, config, isWrite, timeoutMs } = call;
  const upstreamArgs = config.key_arg === undefined ? args : setAtPath(args, toArgumentPath(config.key_arg), id);
  const startedAtMs = performance.now();
  const toolResult = await upstream.call(tool, upstreamArgs, timeoutMs, {
    meta: { ...call.trace, [DECISION_META_KEY]: id },
    onProgress: call.onProgress,
  });
  // If the response has a result for each item, a failure of one item says nothing about the others.
  if (isWrite ? readItemResults(toolResult, args, config) : !toolResult.isError) return toolResult;
  const status = classifyWriteResult(toolResult, tool, args, config);
  if (status === "succeeded") return toolResult;
  const mayBeRefusal = isWrite && performance.now() - startedAtMs <= MAX_REFUSAL_LATENCY_MS;
  throw Object.assign(new (status === "failed" ? NotExecuted : Error)("The tool returned an error."), {
    toolResult,
    mayBeRefusal,
  });
}

/**
 * For a server that words a refusal and an outage alike: waits for a write that may still take effect, and resolves to
 * whether the facts that it would change are unchanged. `error` is from `executeTool`. The wait does not keep the process
 * alive, so the result stays unknown if the proxy exits.
 */
export async function verifyFailure(
  upstream: Upstream,
  { args, config, facts }: Pick<AllowedCall, "args" | "config" | "facts">,
  error: unknown,
): Promise<boolean> {
  const { toolResult, mayBeRefusal } = error as { toolResult?: CallToolResult; mayBeRefusal?: boolean };
  if (!toolResult || !mayBeRefusal || !config.verify_failure?.when.test(getMatchableText(toolResult))) return false;
  await sleep(config.verify_failure.after.ms, undefined, { ref: false });
  const currentFacts = await lookUpFacts(upstream, config, args).catch(() => undefined);
  return config.verify_failure.unchanged.every((pointer) => {
    const previousValue = resolveJsonPointer(facts, pointer);
    const currentValue = resolveJsonPointer(currentFacts, pointer);
    return previousValue != null && toCanonicalJson(previousValue) === toCanonicalJson(currentValue);
  });
}
