import { randomUUID } from "node:crypto";
import type { Api } from "./api.ts";
import { decodeClaims } from "./claims.ts";
import { NotExecuted, NoVerdict } from "./errors.ts";
import type { Outbox } from "./outbox.ts";
import type { Allow, Decision, Deny, Duplicate, ItemResult, ResultRequest, Review } from "./wire.ts";

export type Facts = Record<string, unknown>;

export interface Call<Args, Value> {
  /** The agent's credential, or a function that returns the current one, because it may expire during `waitMs`. */
  credential: string | (() => string | Promise<string>);
  tool: string;
  args: Args;
  /** The idempotency key, such as `pay-INV-7`. It must be the same on every retry, and is required for a write. */
  key?: string;
  /** Ids of the run's evidence records that the call relies on. */
  evidence?: string[];
  /** Called before each decision, so that an approved call is evaluated with current facts. */
  facts?: (args: Args) => Facts | undefined | Promise<Facts | undefined>;
  ledgerRef?: (value: Value) => string | undefined;
  /** For a batch: extracts the result of each item, in order, from the tool's return value. */
  items?: (value: Value) => ItemResult[] | undefined;
  /** A W3C trace context header. Default: that of the active OpenTelemetry span. */
  traceparent?: string;
  /** How long to wait for an approval. Default 0: return `pending` immediately. */
  waitMs?: number;
  /** After this timeout the result is `unknown`, until the tool finishes. Default 60 s. */
  timeoutMs?: number;
  /** Cancels the call before the tool starts. It has no effect on a tool that has started. */
  signal?: AbortSignal;
}

export interface Execution {
  /** The decision's id. Pass it to the provider as its idempotency key. */
  id: string;
  /** Aborts when `timeoutMs` elapses. */
  signal: AbortSignal;
}

export type Execute<Args, Value> = (args: Args, execution: Execution) => Value | Promise<Value>;

type ExecutionResult<Value> =
  | { status: "succeeded"; value: Value; ledgerRef?: string; items?: ItemResult[] }
  | { status: "failed"; error: unknown }
  | { status: "unknown"; error: unknown };

export type Guarded<Value> =
  | (ExecutionResult<Value> & {
      decision: Allow;
      /** The error from reporting the result. The client retries in the background. */
      reportError?: unknown;
    })
  | { status: "denied"; decision: Deny }
  | { status: "pending"; decision: Review }
  | { status: "duplicate"; decision: Duplicate };

const LONG_POLL_S = 25;
const MAX_UNCONFIRMED_ATTEMPTS = 10_000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Decides, executes at most once, and reports. */
export class Guard {
  readonly #api: Api;
  readonly #outbox: Outbox;
  /**
   * Attempt ids of requests that got no verdict, by agent and key. Warden may have allowed one whose response was
   * lost. Only the same attempt id gets that allow again; any other would see the key as in flight indefinitely.
   */
  readonly #unconfirmedAttempts = new Map<string, string>();

  constructor(api: Api, outbox: Outbox) {
    this.#outbox = outbox;
    this.#api = api;
  }

  /** Pass an allow to `completeCall` or `releaseHold`. */
  async decideCall<Args, Value>(call: Call<Args, Value>): Promise<Decision> {
    this.#outbox.resumeDelivery();
    const deadline = performance.now() + (call.waitMs ?? 0);
    let decision = await this.#decide(call);
    for (let awaitedApprovalId; decision.outcome === "review" && decision.approval.id !== awaitedApprovalId;) {
      awaitedApprovalId = decision.approval.id;
      if (await this.#waitForApproval(awaitedApprovalId, deadline, call.signal)) decision = await this.#decide(call);
    }
    return decision;
  }

  /** Reports that an allowed call will not be executed. */
  async releaseHold({ key }: Pick<Call<never, never>, "key">, { id, outcome }: Decision): Promise<void> {
    if (outcome === "allow" && key !== undefined) await this.#outbox.deliverResult(id, { status: "failed" });
  }

  async completeCall<Args, Value>(
    call: Call<Args, Value>,
    decision: Decision,
    execute: Execute<Args, Value>,
  ): Promise<Guarded<Value>> {
    if (decision.outcome === "allow") return this.#execute(call, decision, execute);
    if (decision.outcome === "review") return { status: "pending", decision };
    return decision.outcome === "duplicate" ? { status: "duplicate", decision } : { status: "denied", decision };
  }

  async #execute<Args, Value>(
    call: Call<Args, Value>,
    decision: Allow,
    execute: Execute<Args, Value>,
  ): Promise<Guarded<Value>> {
    const timeoutMs = Math.min(call.timeoutMs ?? 60_000, MAX_TIMER_MS);
    const timeoutController = new AbortController();
    const pendingResult = captureResult(call, () => {
      if (call.signal?.aborted)
        throw new NotExecuted("The call was aborted before the tool started.", { cause: call.signal.reason });
      return execute(decision.args as Args, { id: decision.id, signal: timeoutController.signal });
    });
    const executionResult = await new Promise<ExecutionResult<Value>>((resolve) => {
      const timer = setTimeout(() => {
        const error = new DOMException(`The tool did not finish in ${timeoutMs} ms.`, "TimeoutError");
        resolve({ status: "unknown", error });
        timeoutController.abort(error);
      }, timeoutMs);
      void pendingResult.then(resolve).finally(() => clearTimeout(timer));
    });
    // Only a call with an idempotency key has a hold to report on.
    if (call.key === undefined) return { ...executionResult, decision };

    const reportError = await this.#report(decision.id, executionResult);
    if (timeoutController.signal.aborted) {
      void pendingResult.then((lateResult) => lateResult.status !== "unknown" && this.#report(decision.id, lateResult));
    }
    return { ...executionResult, decision, ...(reportError === undefined ? {} : { reportError }) };
  }

  async #decide<Args, Value>(call: Call<Args, Value>): Promise<Decision> {
    const { tool, args, key, evidence, traceparent } = call;
    const credential = typeof call.credential === "function" ? await call.credential() : call.credential;
    if (!credential) throw new NoVerdict("no_credential", "The call needs the agent's credential.", 401);
    const request = { credential, tool, args, evidence, facts: await call.facts?.(args) };
    // The signal is ignored after this point: aborting an in-flight request could leave a hold with no result.
    call.signal?.throwIfAborted();
    if (key === undefined) return this.#api.decide(request, traceparent);
    // Remove the attempt id while it is in use, because two calls that shared it would both be allowed.
    const scope = this.#unconfirmedAttempts.size > 0 ? getAttemptScope(credential, key) : "";
    const attempt = this.#unconfirmedAttempts.get(scope) ?? randomUUID();
    this.#unconfirmedAttempts.delete(scope);
    try {
      return await this.#api.decide({ ...request, idempotency_key: key, attempt }, traceparent);
    } catch (error) {
      if (this.#unconfirmedAttempts.size >= MAX_UNCONFIRMED_ATTEMPTS)
        this.#unconfirmedAttempts.delete(this.#unconfirmedAttempts.keys().next().value!);
      this.#unconfirmedAttempts.set(getAttemptScope(credential, key), attempt);
      throw error;
    }
  }

  async #waitForApproval(approval: string, deadline: number, signal?: AbortSignal): Promise<boolean> {
    while (performance.now() < deadline) {
      const waitS = Math.min(Math.ceil((deadline - performance.now()) / 1000), LONG_POLL_S);
      if ((await this.#api.approval(approval, waitS, signal)).state !== "pending") return true;
    }
    return false;
  }

  #report(id: string, executionResult: ExecutionResult<unknown>): Promise<unknown> {
    if (executionResult.status !== "succeeded")
      return this.#outbox.deliverResult(id, { status: executionResult.status });
    const { status, items, ledgerRef } = executionResult;
    const result: ResultRequest = items ? { items, ledger_ref: ledgerRef } : { status, ledger_ref: ledgerRef };
    return this.#outbox.deliverResult(id, result);
  }
}

/** Each agent has its own idempotency keys. */
function getAttemptScope(credential: string, key: string): string {
  return JSON.stringify([decodeClaims(credential).act?.sub, key]);
}

async function captureResult<Value>(
  call: Pick<Call<never, Value>, "ledgerRef" | "items">,
  runTool: () => Value | Promise<Value>,
): Promise<ExecutionResult<Value>> {
  let value: Value;
  try {
    value = await runTool();
  } catch (error) {
    return error instanceof NotExecuted ? { status: "failed", error } : { status: "unknown", error };
  }
  try {
    const items = call
      .items?.(value)
      ?.map(({ status, ledger_ref }) => ({ status, ledger_ref: ledger_ref?.toString() || undefined }));
    return {
      status: "succeeded",
      value,
      ledgerRef: call.ledgerRef?.(value)?.toString() || undefined,
      ...(items && { items }),
    };
  } catch (error) {
    // `call.ledgerRef` or `call.items` threw, so `value` does not have the shape of a successful result.
    return { status: "unknown", error };
  }
}
