import { hash } from "node:crypto";
import type { BatchItem, Call, Payment } from "../call.ts";
import type { ActivePolicy, Agent, HeldPayment, Hold, Run, ReviewBinding } from "../state/entries.ts";
import type { ParsedPath, ParsedUrl } from "../input.ts";
import { toCanonicalJson, computeShortDigest, getOwnProperty, type Json } from "../../shared/json.ts";
import type { CallWindows } from "../budgets/counters.ts";
import { getWindows } from "../budgets/counters.ts";
import { readPayment } from "../payments/read-payment.ts";
import type { PaymentKeys } from "../payments/payment-state.ts";
import { buildPaymentKeys, createHeldPayment } from "../payments/payment-state.ts";
import { parsePaths, parseUrls } from "./locations.ts";
import type { Policy } from "../policy.ts";
import type { Tool } from "../settings.ts";
import type { StateKey } from "../state/entries.ts";
import type { Window } from "../budgets/window.ts";
import { buildAgentKey, buildCallWindowKey, buildHoldKey, buildRunKey } from "../state/keys.ts";
import { createInvalidBatchPayment, getBatchArguments, getItemFacts } from "../payments/batch.ts";
import { resolveTool, type ResolvedTool } from "../variants.ts";
import { canEvaluate } from "./inspect.ts";
import { evaluateField } from "../payments/expression.ts";

/**
 * A call with the values that depend only on the call and the policy. They are computed before it enters the journal.
 */
export interface PreparedCall {
  call: Call;
  policy: Policy;
  /** The settings of the matching variant, or else of the tool. */
  tool: Tool | undefined;
  variant: string | undefined;
  /** The tool exists on this surface, and the arguments match its schema or observe mode tolerates them. */
  isValid: boolean;
  /** A hash of the tool, the principal and the arguments. An idempotency key is bound to one fingerprint. */
  fingerprint: string;
  /**
   * A digest of the agent and the idempotency key. With no key, the run and the fingerprint are used, to locate the
   * approval.
   */
  keyDigest: string;
  payment: Payment | undefined;
  /** Set for a payment of a positive amount with no problem. */
  held: HeldPayment | undefined;
  /** For a batch: each item as a call with one payment, and with the item's own facts and screening. */
  items: PreparedCall[] | undefined;
  paths: ParsedPath[] | undefined;
  urls: ParsedUrl[] | undefined;
  agentKey: StateKey<Agent>;
  runKey: StateKey<Run>;
  holdKey: StateKey<Hold | ReviewBinding>;
  paymentKeys: PaymentKeys | undefined;
  /** The attempts of the last minute, for a tool with a cap. */
  callWindow: Window | undefined;
  /** The cache of `getCallWindows`. */
  cachedWindows: { ids: ActivePolicy["meters"]; windows: CallWindows } | undefined;
}

/** With `recordedPayment`, that payment is used instead of the one that this engine version reads from the arguments. */
export function prepareCall(call: Call, policy: Policy, recordedPayment?: Payment): PreparedCall {
  const { tool, variant } = resolveCallTool(call, policy);
  const isValid =
    !call.omitted && tool?.surface === call.surface && canEvaluate(policy.settings, call.tool, call.problems);
  // The hash is not truncated: with a collision, an agent could get one call approved and redeem the approval with
  // another.
  const fingerprint =
    call.omitted?.fingerprint ??
    call.legacy?.fingerprint ??
    hash("sha256", `${call.principal}\n${call.tool.length}\n${call.tool}${toCanonicalJson(call.args)}`, "base64url");
  const key = call.idempotency_key;
  const keyDigest =
    call.legacy?.key_digest ??
    computeShortDigest(key === undefined ? `${call.agent}\t${call.run}\t${fingerprint}` : `${call.agent}\n${key}`);
  const payment = recordedPayment ?? (isValid ? readSinglePayment(call, tool, policy) : undefined);
  const held = payment && toHeldPayment(call, payment, tool, policy);
  const hasCallCap = tool?.calls_per_minute !== undefined;
  const prepared: PreparedCall = {
    call,
    policy,
    tool,
    variant,
    isValid,
    fingerprint,
    keyDigest,
    payment,
    held,
    items: undefined,
    paths: isValid && tool.paths.length > 0 ? parsePaths(tool, call.args) : undefined,
    urls: isValid && tool.urls.length > 0 ? parseUrls(tool, call.args) : undefined,
    agentKey: buildAgentKey(call.agent),
    runKey: buildRunKey(call.run),
    holdKey: buildHoldKey(keyDigest),
    paymentKeys: held && buildPaymentKeys(held, call),
    callWindow: hasCallCap ? { key: buildCallWindowKey(call.agent, call.tool), ms: 60_000 } : undefined,
    cachedWindows: undefined,
  };
  if (!call.items) return prepared;
  const itemArguments = getBatchArguments(call.args, tool?.payment);
  prepared.items = call.items.map((item, index) => prepareItem(prepared, item, index, itemArguments?.[index]));
  return prepared;
}

function resolveCallTool({ tool: name, args, omitted }: Call, { settings }: Policy): ResolvedTool {
  if (!omitted) return resolveTool(settings, name, args);
  const { variant } = omitted;
  const variantTool = variant === undefined ? undefined : getOwnProperty(settings.tools, variant);
  if (variantTool) return { tool: variantTool, variant };
  const tool = getOwnProperty(settings.tools, name);
  return { tool: tool?.when ? undefined : tool, variant: undefined };
}

function readSinglePayment(call: Call, tool: Tool, { settings }: Policy): Payment | undefined {
  if (!tool.payment || call.items) return undefined;
  const { items } = tool.payment;
  return items === undefined ? readPayment(call, tool.payment, tool, settings) : createInvalidBatchPayment(items);
}

function toHeldPayment(
  call: Call,
  payment: Payment,
  tool: Tool | undefined,
  policy: Policy,
  item?: Json,
): HeldPayment | undefined {
  if (payment.minor <= 0) return undefined;
  const field = tool?.payment?.reference;
  const reference =
    field === undefined ? undefined : evaluateField(field, item === undefined ? call : { ...call, item });
  return createHeldPayment(call, payment, policy, typeof reference === "string" ? reference : undefined);
}

function prepareItem(
  batch: PreparedCall,
  { payment, screening }: BatchItem,
  index: number,
  itemArgument?: Json,
): PreparedCall {
  const call = { ...batch.call, facts: getItemFacts(batch.call.facts, index), screening, items: undefined };
  const held = toHeldPayment(call, payment, batch.tool, batch.policy, itemArgument);
  return { ...batch, call, payment, held, paymentKeys: held && buildPaymentKeys(held, call) };
}

export function getCallWindows(prepared: PreparedCall, counterIds: ActivePolicy["meters"]): CallWindows {
  if (prepared.cachedWindows?.ids !== counterIds) {
    const { agent, principal, tool } = prepared.call;
    const windows = getWindows(prepared.policy.settings, counterIds, {
      agent,
      principal,
      tool,
      variant: prepared.variant,
      payment: prepared.held,
    });
    prepared.cachedWindows = { ids: counterIds, windows };
  }
  return prepared.cachedWindows.windows;
}
