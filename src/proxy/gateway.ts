import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import { setTimeout as sleep } from "node:timers/promises";
import { explain, NotExecuted, NoVerdict, type Execution, type Guarded } from "../client/index.ts";
import type { JsonObject } from "../shared/json.ts";
import { UNLISTED_TOOL } from "../shared/unlisted-tool.ts";
import { Catalog } from "./catalog.ts";
import type { ProxyClient } from "./client.ts";
import { resolveToolConfig, type ProxyConfig, type ToolConfig } from "./config.ts";
import { DECISION_META_KEY, executeTool, getErrorResult, verifyFailure } from "./execute.ts";
import { lookUpFacts } from "./facts.ts";
import { setAtPath, toArgumentPath } from "./fields.ts";
import { getPolicyToolName, Grants, isWrite, type Grant } from "./grants.ts";
import { readItemResults } from "./item-results.ts";
import { computeContentKey, REPEAT_ARG, deriveRepeatKey, createRepeatTicket } from "./keys.ts";
import { EVIDENCE_ARG } from "./tool-definition.ts";
import { extractLedgerRef, splitText, createTextBlock } from "./tool-results.ts";
import type { TraceContext } from "./trace.ts";
import type { CallOptions, Upstream } from "./upstream.ts";

export interface GatewayOptions {
  warden: ProxyClient;
  upstream: Upstream;
  config?: ProxyConfig;
  /** How long a call waits for approval before it returns `pending`. */
  waitMs?: number;
  /** How long the server may take before the result is unknown. */
  timeoutMs?: number;
  onError?: (error: unknown) => void;
}

interface RequestContext {
  signal: AbortSignal;
  trace: TraceContext;
  onProgress: CallOptions["onProgress"];
}

/** One call from the agent, without the arguments that the proxy consumes. */
interface Request extends RequestContext {
  credential: () => string | Promise<string>;
  tool: string;
  args: JsonObject;
  config: ToolConfig;
  ticket: unknown;
  evidence: string[] | undefined;
}

/** How long to keep waiting for a write's response after `timeoutMs`, so that its hold can be resolved. */
const LATE_RESPONSE_TIMEOUT_MS = 15 * 60_000;
/** How long a retry waits for the original call to finish, if this proxy is executing that call. */
const IN_FLIGHT_WAIT_MS = 5000;

/** Gets Warden's decision on each tool call, and forwards only allowed calls to the MCP server. */
export class Gateway {
  /** Called when the server's tools or the policy have changed. */
  onToolsChanged: () => void = () => {};
  readonly #options: Required<GatewayOptions>;
  readonly #grants: Grants;
  readonly #catalog: Catalog;
  readonly #calls = new Set<Promise<unknown>>();
  /** In-flight writes by decision id. Each is removed after its result is reported. */
  readonly #executing = new Map<string, Promise<unknown>>();
  #closed = false;

  constructor({ config = { tools: {} }, waitMs = 0, timeoutMs = 50_000, onError = () => {}, ...rest }: GatewayOptions) {
    this.#options = { ...rest, config, waitMs, timeoutMs, onError };
    this.#grants = new Grants(rest.warden, () => this.onToolsChanged());
    this.#catalog = new Catalog(this.#options);
    rest.upstream.onToolsChanged = () => this.onToolsChanged();
  }

  async authenticate(credential: string): Promise<void> {
    await this.#grants.get(credential);
  }

  /** Calls `onToolsChanged` if another policy has been published. */
  async checkPolicyVersion(credential: string): Promise<void> {
    await this.#grants.refresh(credential);
  }

  async listTools(credential: string): Promise<Tool[]> {
    return this.#catalog.listTools(credential, await this.#grants.refresh(credential));
  }

  getOutputSchema(tool: string): Tool["outputSchema"] {
    return this.#options.upstream.getTool(tool)?.outputSchema;
  }

  /** Never throws. A call that did not succeed returns an error result that tells the agent what to do next. */
  callTool(
    credential: Request["credential"],
    tool: string,
    rawArgs: Record<string, unknown>,
    context: RequestContext,
  ): Promise<CallToolResult> {
    const pendingResult = this.#handleCall(credential, tool, rawArgs, context).catch((error: unknown) => {
      const actionable = error instanceof NotExecuted || (error instanceof NoVerdict && error.status < 500);
      if (!context.signal.aborted && !(error instanceof NotExecuted)) this.#options.onError(error);
      const cause = actionable ? error.message : "Warden returned no verdict.";
      // A model that is told to resend a malformed call will loop.
      const malformed = error instanceof NoVerdict && [400, 413].includes(error.status);
      const advice = malformed
        ? "Correct the call before sending it again."
        : "Sending exactly the same call again is safe.";
      return createErrorResult(`${cause.replace(/\.?$/, ".")} This request did nothing. ${advice}`, "no_verdict");
    });
    this.#calls.add(pendingResult);
    return pendingResult.finally(() => this.#calls.delete(pendingResult));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#calls);
    await this.#options.upstream.close();
  }

  async #handleCall(
    credential: Request["credential"],
    tool: string,
    rawArgs: Record<string, unknown>,
    context: RequestContext,
  ): Promise<CallToolResult> {
    if (this.#closed) throw new NotExecuted("The proxy is shutting down.");
    const { [REPEAT_ARG]: ticket, [EVIDENCE_ARG]: evidenceArgument, ...toolArgs } = rawArgs as JsonObject;
    const config = resolveToolConfig(this.#options.config, tool, toolArgs);
    const args = config.key_arg === undefined ? toolArgs : setAtPath(toolArgs, toArgumentPath(config.key_arg));
    const evidence = evidenceArgument == null ? undefined : [evidenceArgument].flat();
    if (evidence && !evidence.every((id) => typeof id === "string")) {
      return createErrorResult(`${EVIDENCE_ARG} must be a list of evidence ids. Nothing was done.`, "invalid");
    }
    const request = { credential, tool, args, config, ticket: ticket || undefined, evidence, ...context };
    const token = await credential();
    let grant = await this.#grants.get(token);
    // A cached grant may predate a policy that added the tool or replaced its pin.
    if (!grant.tools.has(tool) || grant.tools.get(tool)?.pin !== undefined) grant = await this.#grants.refresh(token);
    const changedTool = await this.#catalog.findChangedTool(token, grant, tool, config, needsKey(grant, request));
    if (changedTool === undefined) return this.#attemptCall(request, grant, true);
    const message =
      `The tool ${changedTool} is withheld, because its definition differs from the one in the policy. Nothing was ` +
      "done. Tell the user that an admin must review the change, and do not look for another way to do it.";
    return createErrorResult(message, "withheld");
  }

  async #attemptCall(request: Request, grant: Grant, isFirstAttempt: boolean): Promise<CallToolResult> {
    const { tool, args, ticket } = request;
    const baseKey = needsKey(grant, request) ? computeContentKey(grant.principal, tool, args) : undefined;
    const key = baseKey && ticket !== undefined ? deriveRepeatKey(baseKey, ticket) : baseKey;
    if (baseKey && !key) {
      return createErrorResult(
        `That ${REPEAT_ARG} was not given for this call. Send it without one. Nothing was done.`,
        "invalid",
      );
    }
    const asOf = new Date().toISOString();
    let result = await this.#runGuarded(request, key, grant);
    if (key && key === baseKey && result.status === "duplicate") {
      const currentKey = await this.#tryResolveContentKey(request, key);
      if (currentKey !== key) result = await this.#runGuarded(request, currentKey, grant);
    }
    const { decision } = result;

    // Nothing from here on may throw, since the tool may have run.
    let currentGrant: Grant | undefined = grant;
    if (decision.policy_version !== grant.policyVersion) currentGrant = await this.#tryRefreshGrant(request);
    if (isFirstAttempt && currentGrant && decision.outcome !== "allow") {
      const originalCall = decision.outcome === "duplicate" && this.#executing.get(decision.original.id);
      const finished =
        originalCall && (await Promise.race([originalCall, sleep(IN_FLIGHT_WAIT_MS, undefined, { ref: false })]));
      const tierChanged = currentGrant.tools.has(tool) && needsKey(currentGrant, request) !== needsKey(grant, request);
      if (finished || tierChanged) return this.#attemptCall(request, currentGrant, false);
    }

    const returnsUntrustedText = [grant, currentGrant].some(
      (candidate) => candidate?.tools.get(getPolicyToolName(candidate, tool))?.returns_outside_text ?? true,
    );
    let toolResult = getToolResult(result);
    if (toolResult && returnsUntrustedText) toolResult = await this.#recordEvidence(toolResult, grant.run, tool, asOf);

    const notes = buildNotes(result, key !== undefined);
    const previousDecisionId = baseKey && this.#getRepeatableDecisionId(result, request);
    const repeat = previousDecisionId ? createRepeatTicket(baseKey, grant.run, previousDecisionId) : undefined;
    if (repeat) {
      notes.push(`Only if the user wants it done once more, send the same call with "${REPEAT_ARG}": "${repeat}".`);
    }
    return {
      content: [...(toolResult?.content ?? []), ...notes.map(createTextBlock)],
      structuredContent: toolResult?.structuredContent,
      isError: !isFullSuccess(result) || toolResult?.isError,
      _meta: { [DECISION_META_KEY]: { ...summarizeResult(result), repeat } },
    };
  }

  async #runGuarded(request: Request, key: string | undefined, grant: Grant): Promise<Guarded<CallToolResult>> {
    const { warden, upstream, waitMs, timeoutMs, onError } = this.#options;
    const { tool, args, config, evidence, signal, trace, onProgress, credential } = request;
    const policyTool = getPolicyToolName(grant, tool);
    const isUnlisted = policyTool === UNLISTED_TOOL && tool !== UNLISTED_TOOL && upstream.getTool(tool) !== undefined;
    let facts: JsonObject | undefined;

    const readFacts = async (): Promise<JsonObject | undefined> => (facts = await lookUpFacts(upstream, config, args));
    const executeUpstream = (_args: JsonObject, { id }: Execution): Promise<CallToolResult> => {
      if (key) this.#executing.set(id, pendingCall);
      const upstreamTimeoutMs = timeoutMs + (key ? LATE_RESPONSE_TIMEOUT_MS : 1);
      return executeTool(upstream, {
        id,
        tool,
        args,
        config,
        facts,
        trace,
        onProgress,
        isWrite: Boolean(key),
        timeoutMs: upstreamTimeoutMs,
      });
    };
    const pendingCall = warden.run<JsonObject, CallToolResult>(
      {
        ...{ credential, key, evidence, signal, waitMs, timeoutMs, traceparent: trace.traceparent },
        ...(isUnlisted ? { tool: UNLISTED_TOOL, args: { name: tool, arguments: args } } : { tool, args }),
        facts: grant.tools.has(tool) ? readFacts : undefined,
        ledgerRef: key ? (toolResult) => extractLedgerRef(toolResult, config) : undefined,
        items: key ? (toolResult) => readItemResults(toolResult, args, config) : undefined,
      },
      executeUpstream,
    );
    const result = await pendingCall;
    this.#executing.delete(result.decision.id);
    if ("reportError" in result) onError(result.reportError);
    if (result.status === "unknown") {
      verifyFailure(upstream, { args, config, facts }, result.error)
        .then(async (hasFailed) => {
          if (hasFailed) await warden.report(result.decision.id, { status: "failed" });
        })
        .catch(onError);
    }
    return result;
  }

  /** Returns the id of the decision after which the call may be repeated. An `unknown` result qualifies only for an idempotent tool. */
  #getRepeatableDecisionId({ status, decision }: Guarded<unknown>, { tool, ticket }: Request): string | undefined {
    const { id, state } = status === "duplicate" ? decision.original : { id: decision.id, state: status };
    if (state === "succeeded") return status === "duplicate" || ticket !== undefined ? id : undefined;
    const isIdempotent = this.#options.upstream.getTool(tool)?.annotations?.idempotentHint === true;
    return state === "unknown" && isIdempotent ? id : undefined;
  }

  /** Records `toolResult` as evidence and returns its sanitized text. The agent gets no text until the run's exposure is recorded. */
  async #recordEvidence(
    toolResult: CallToolResult,
    run: string,
    source: string,
    asOf: string,
  ): Promise<CallToolResult> {
    try {
      const { text, media } = splitText(toolResult);
      const body = { kind: "evidence" as const, text: text.toWellFormed(), source, as_of: asOf };
      const { fenced } = await this.#options.warden.record(run, body);
      return { content: [createTextBlock(fenced ?? ""), ...media], isError: toolResult.isError };
    } catch (error) {
      this.#options.onError(error);
      const detail = error instanceof NoVerdict && error.status < 500 ? ` ${error.message}` : "";
      const note = `The tool ran, but its result is withheld, because it could not be recorded as evidence.${detail}`;
      return { content: [createTextBlock(note)], isError: true };
    }
  }

  /** On an error, returns `key`, so that the agent is still told that the call is a duplicate. */
  async #tryResolveContentKey({ credential }: Request, key: string): Promise<string> {
    try {
      return await this.#options.warden.resolveContentKey(await credential(), key);
    } catch (error) {
      this.#options.onError(error);
      return key;
    }
  }

  async #tryRefreshGrant({ credential }: Request): Promise<Grant | undefined> {
    try {
      return await this.#grants.refresh(await credential());
    } catch (error) {
      this.#options.onError(error);
      return undefined;
    }
  }
}

/** A tool missing from `grant` is treated as a write. It is still sent to Warden, so that the attempt is recorded. */
function needsKey(grant: Grant, { tool, args }: Request): boolean {
  const granted = grant.tools.get(tool);
  return !granted || isWrite(granted, args);
}

function getToolResult(result: Guarded<CallToolResult>): CallToolResult | undefined {
  if (result.status === "succeeded") return result.value;
  return "error" in result ? getErrorResult(result.error) : undefined;
}

function isFullSuccess(result: Guarded<unknown>): boolean {
  return result.status === "succeeded" && (result.items ?? []).every(({ status }) => status === "succeeded");
}

function buildNotes(result: Guarded<CallToolResult>, hasKey: boolean): string[] {
  if (isFullSuccess(result)) return [];
  if (hasKey || !("error" in result)) return [explain(result)];
  return getToolResult(result) ? [] : ["The tool server did not respond. It is safe to try again."];
}

function summarizeResult(result: Guarded<unknown>): object {
  const { ledgerRef, items } = result.status === "succeeded" ? result : {};
  return { ...result.decision, args: undefined, status: result.status, ledger_ref: ledgerRef, items };
}

function createErrorResult(text: string, status: string): CallToolResult {
  return { content: [createTextBlock(text)], isError: true, _meta: { [DECISION_META_KEY]: { status } } };
}
