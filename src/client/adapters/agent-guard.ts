// The logic that all framework adapters share: tool names, idempotency keys, records and replies to the model.
import { AsyncLocalStorage } from "node:async_hooks";
import { hash } from "node:crypto";
import { decodeClaims } from "../claims.ts";
import { NotExecuted, NoVerdict } from "../errors.ts";
import { explain } from "../explain.ts";
import type { Call } from "../guard.ts";
import { GUARD, Warden } from "../warden.ts";
import type { Allow, Decision, Review, ToolListing, ToolsAnswer } from "../wire.ts";
import { formatText, Recorder, type Prompt } from "./recorder.ts";
import { Reservations } from "./reservations.ts";

// Options are given by tool name, so their callbacks declare their own parameter types.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type Untyped = any;

export interface AgentToolOptions extends Pick<
  Call<Untyped, Untyped>,
  "facts" | "ledgerRef" | "items" | "waitMs" | "timeoutMs"
> {
  /** The tool's name in the policy. Default: the policy's tool with the same name, where `_` also matches `.`. */
  name?: string;
  /** Returns the idempotency key of a write. Default: a hash of the run, principal, tool and arguments. */
  key?: (args: Untyped) => string;
}

export interface GuardOptions<Context = void> {
  /** A client with a tool-server token. Default: `new Warden()`. */
  warden?: Warden;
  /** The agent's credential, or a function that returns the current one from the framework's run context. */
  credential: string | ((context: Context) => string | Promise<string>);
  /** Options by the tool's name in the framework. A tool without an entry is guarded too. */
  tools?: Record<string, AgentToolOptions>;
  /** Names of tools that run without a decision. */
  exclude?: string[];
  /** Whether to record prompts and tool output for `warden audit why`. Default true. Evidence is always recorded. */
  record?: boolean;
  /** Called with each `review` decision. */
  onReview?: (decision: Review) => unknown;
  /** Receives the errors that the model does not see. Default: a process warning. */
  onError?: (error: unknown) => void;
}

export interface ToolRequest<Context> {
  name: string;
  args: unknown;
  context: Context;
  signal?: AbortSignal;
}

export interface ToolRunner<Value> {
  execute: (isWrite: boolean) => Promise<Value>;
  /** Converts the return value to the text that is recorded. */
  formatOutput?: (value: Value) => string;
  /** Converts the return value to the input of `ledgerRef` and `items`. */
  parseOutput?: (value: Value) => unknown;
}

/** What the adapter returns to the framework. Where `text` is present, the model may read nothing else. */
export type Reply<Value> =
  | { kind: "value"; value: Value }
  | { kind: "fenced"; text: string; value: Value }
  | { kind: "error"; text: string; error?: unknown }
  | { kind: "pending"; text: string; decision: Review };

interface PreparedCall {
  call: Call<unknown, unknown> & { credential: () => string | Promise<string> };
  toolList: ToolsAnswer;
  listing: ToolListing | undefined;
  fingerprint: string;
}

const EVIDENCE_ARG = "warden_evidence";
let currentDecision: AsyncLocalStorage<Allow> | undefined;

/** Returns the allow of the tool that an adapter is executing. Pass its `id` to the provider as idempotency key. */
export function getCurrentDecision(): Allow {
  const decision = currentDecision?.getStore();
  if (!decision) throw new NotExecuted("getCurrentDecision() was called outside a tool that a Warden adapter guards.");
  return decision;
}

export class AgentGuard<Context> {
  readonly #options: GuardOptions<Context>;
  readonly #warden: Warden;
  readonly #recorder: Recorder;
  readonly #reservations = new Reservations();
  readonly #onError: (error: unknown) => void;

  constructor(options: GuardOptions<Context>) {
    if (!options.credential) throw new TypeError("The adapter needs the agent's `credential`.");
    if (typeof options.exclude === "string") throw new TypeError("`exclude` must be an array of tool names.");
    this.#options = options;
    this.#warden = options.warden ?? new Warden();
    this.#recorder = new Recorder(this.#warden);
    this.#onError = options.onError ?? ((error) => process.emitWarning(String(error), "WardenWarning"));
  }

  isExcluded(name: string): boolean {
    return this.#options.exclude?.includes(name) ?? false;
  }

  /** Never throws. */
  async recordPrompts(context: Context, prompts: Prompt[]): Promise<void> {
    if (this.#options.record === false) return;
    try {
      await this.#recorder.recordPrompts(decodeClaims(await this.#getCredential(context)).run ?? "", prompts);
    } catch (error) {
      this.#onError(error);
    }
  }

  /** For a framework that asks whether to pause before it executes. On `review`, returns the explanation. */
  async checkReview(request: ToolRequest<Context>): Promise<string | undefined> {
    try {
      const prepared = await this.#prepareCall(request);
      if (this.#reservations.hasDecision(prepared.fingerprint)) return undefined;
      const decision = await this.#takeDecision(prepared);
      this.#reservations.reserveDecision(prepared.fingerprint, decision, () =>
        this.#warden[GUARD].releaseHold(prepared.call, decision),
      );
      return decision.outcome === "review" ? explain({ status: "pending", decision }) : undefined;
    } catch {
      // `callTool` tries again, and describes the error to the model.
      return undefined;
    }
  }

  /** Calls `runner.execute` on an allow. The error of a read or a draft is thrown, for the framework to handle. */
  async callTool<Value>(request: ToolRequest<Context>, runner: ToolRunner<Value>): Promise<Reply<Value>> {
    const { execute, formatOutput = formatText, parseOutput = (value) => value } = runner;
    const asOf = new Date().toISOString();
    let prepared: PreparedCall, decision: Decision;
    try {
      prepared = await this.#prepareCall(request);
      decision = await this.#takeDecision(prepared);
    } catch (error) {
      request.signal?.throwIfAborted();
      this.#onError(error);
      return { kind: "error", text: explainNoVerdict(error) };
    }

    const isWrite = prepared.call.key !== undefined;
    let value!: Value;
    const result = await this.#warden[GUARD].completeCall(prepared.call, decision, async () => {
      currentDecision ??= new AsyncLocalStorage();
      value = await currentDecision.run(decision as Allow, () => execute(isWrite));
      return parseOutput(value);
    });
    if (result.status === "succeeded") return this.#recordOutput(prepared, decision, value, formatOutput, asOf);
    if (result.status === "pending") return { kind: "pending", text: explain(result), decision: result.decision };
    if (!("error" in result)) return { kind: "error", text: explain(result) };
    const { error } = result;
    if (!isWrite) throw error;
    this.#onError(error);
    // The message of any other error may contain secrets or untrusted text.
    const isMessageSafe = error instanceof NotExecuted && !prepared.listing?.returns_outside_text;
    const cause = isMessageSafe && error.message ? `\nCause: ${error.message}` : "";
    return { kind: "error", text: explain(result) + cause, error };
  }

  #getCredential(context: Context): string | Promise<string> {
    const { credential } = this.#options;
    return typeof credential === "function" ? credential(context) : credential;
  }

  async #prepareCall({ name, args: rawArgs, context, signal }: ToolRequest<Context>): Promise<PreparedCall> {
    if (!isObject(rawArgs)) throw new NoVerdict("invalid_request", "The arguments must be a JSON object.", 400);
    const { [EVIDENCE_ARG]: evidence, ...args } = rawArgs;
    const { tools = {} } = this.#options;
    const { name: policyName, key: getKey, ...options } = (Object.hasOwn(tools, name) && tools[name]) || {};
    const credential = await this.#getCredential(context);
    const toolList = await this.#warden.tools(credential);
    const tool = policyName ?? matchToolName(name, toolList);
    const listing = findListing(tool, toolList);
    // Warden has just verified these claims.
    const { act, sub } = decodeClaims(credential);
    const fingerprint = hash("sha256", JSON.stringify([act?.sub, toolList.run, sub, tool, args], sortKeys)).slice(
      0,
      40,
    );
    // An unlisted tool is treated as a write. It is still sent to Warden, so that the attempt is recorded.
    const isWrite = listing?.tier !== "read" && listing?.tier !== "draft";
    const call = {
      // The frameworks have their own tool timeouts.
      timeoutMs: Infinity,
      ...options,
      credential: () => this.#getCredential(context),
      tool,
      args,
      // Warden logs a `secret:` key only as a keyed hash, so a secret argument cannot be guessed from it.
      key: isWrite ? (getKey?.(args) ?? `secret:agent-${fingerprint}`) : undefined,
      evidence: evidence as string[] | undefined,
      signal,
    };
    return { call, toolList, listing, fingerprint };
  }

  async #takeDecision({ call, fingerprint }: PreparedCall): Promise<Decision> {
    const decision =
      (await this.#reservations.takeDecision(fingerprint)) ?? (await this.#warden[GUARD].decideCall(call));
    if (decision.outcome === "review") await Promise.try(() => this.#options.onReview?.(decision)).catch(this.#onError);
    return decision;
  }

  async #recordOutput<Value>(
    { call, toolList, listing }: PreparedCall,
    decision: Decision,
    value: Value,
    formatOutput: (value: Value) => string,
    asOf: string,
  ): Promise<Reply<Value>> {
    let isEvidence = true;
    try {
      if (listing?.returns_outside_text === false && decision.policy_version !== toolList.policy_version)
        listing = findListing(call.tool, await this.#warden.tools(await call.credential()));
      isEvidence = listing?.returns_outside_text ?? true;
      if (isEvidence) {
        const text = await this.#recorder.recordEvidence(toolList.run, call.tool, formatOutput(value), asOf);
        return { kind: "fenced", text, value };
      }
      // A tool with secret arguments may echo them.
      if (this.#options.record !== false && !listing?.has_secrets)
        await this.#recorder.recordArtifact(toolList.run, call.tool, formatOutput(value));
    } catch (error) {
      this.#onError(error);
      const text = "The tool ran, but its result is withheld, because it could not be recorded as evidence.";
      if (isEvidence) return { kind: "error", text };
    }
    return { kind: "value", value };
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A `JSON.stringify` replacer that makes the text independent of the order of keys. */
function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

function findListing(tool: string, { tools }: ToolsAnswer): ToolListing | undefined {
  return tools.find(({ name }) => name === tool);
}

/** Model providers reject `.` in a tool name, so `transfers_create` matches the policy's `transfers.create`. */
function matchToolName(name: string, { tools }: ToolsAnswer): string {
  const [match, ...otherMatches] = tools.filter((listing) => listing.name.replaceAll(".", "_") === name);
  return match && otherMatches.length === 0 ? match.name : name;
}

function explainNoVerdict(error: unknown): string {
  const refusal = error instanceof NoVerdict && error.status < 500 ? error : undefined;
  const cause = refusal?.message.replace(/\.$/, "") ?? "Warden returned no verdict";
  // A model that is told to resend a malformed call will loop.
  const isMalformed = refusal?.status === 400 || refusal?.status === 413;
  const advice = isMalformed
    ? "Correct the call before sending it again."
    : "Sending exactly the same call again is safe.";
  return `${cause}. This request did nothing. ${advice}`;
}
