import type { ActivePolicy, HeldPayment, Hold } from "../state/entries.ts";
import { toCanonicalJson, getOwnProperty } from "../../shared/json.ts";
import { getAliasesDigest } from "../people/person.ts";
import type { Budget, Dimension, Settings } from "../settings.ts";
import type { Context } from "../state/state.ts";
import { readEntry } from "../state/state.ts";
import type { Window } from "./window.ts";
import { addToWindow, releaseFromWindow } from "./window.ts";
import { SINGLETON_KEYS, parseBudgetWindowKey } from "../state/keys.ts";
import { splitHold } from "../payments/batch-hold.ts";
import { createBudgetWindow } from "./subjects.ts";

// A budget counter defines what a budget counts: the tools, the dimensions and the window length. It excludes the
// limit, so a changed limit applies to the existing usage. A counter that a policy adds is backfilled from the holds.

/** The fields of a call that budget counters read. */
export type CountedCall = Pick<Hold, "agent" | "principal" | "tool" | "variant" | "payment" | "approved">;

interface BudgetCounter {
  signature: string;
  per: Dimension[];
  ms: number;
}

interface BudgetCounters {
  /** In the order of each tool's budgets. Two budgets can share a counter. */
  byTool: Map<string, BudgetCounter[]>;
  /** Counters that count every payment, including those of tools that have since been removed. */
  shared: BudgetCounter[];
  /** Unapproved payments by payee. */
  split: BudgetCounter;
}

const countersBySettings = new WeakMap<Settings, BudgetCounters>();

function createCounter(settings: Settings, toolKey: string, budget: Budget): BudgetCounter {
  const { all_tools, tool = toolKey, per, window } = budget;
  // Changed aliases give a counter per principal a new signature, so that it is backfilled under the new keys.
  const aliases = per.includes("principal") ? getAliasesDigest(settings) : "";
  const signature = `${all_tools ? "*" : `tool ${tool}`} ${per.join()} ${window.ms}${aliases && ` ${aliases}`}`;
  return { signature, per, ms: window.ms };
}

function getCounters(settings: Settings): BudgetCounters {
  let counters = countersBySettings.get(settings);
  if (!counters) {
    const tools = Object.entries(settings.tools);
    const byTool = new Map(
      tools.map(([name, tool]) => [name, tool.budgets.map((budget) => createCounter(settings, name, budget))]),
    );
    const { ms } = settings.controls.split.window;
    const shared = [...byTool.values()].flat().filter(({ signature }) => signature.startsWith("*"));
    counters = { byTool, shared, split: { signature: `unapproved ${ms}`, per: ["payee"], ms } };
    countersBySettings.set(settings, counters);
  }
  return counters;
}

function listCounters(settings: Settings): BudgetCounter[] {
  const { byTool, split } = getCounters(settings);
  return [split, ...[...byTool.values()].flat()];
}

/** Lists each distinct budget with its counter's signature. `tool` is null for a budget over all payment tools. */
export function listBudgetCounters(settings: Settings): { tool: string | null; budget: Budget; signature: string }[] {
  const budgetCounters = Object.entries(settings.tools).flatMap(([name, { budgets }]) =>
    budgets.map((budget) => ({
      tool: budget.all_tools ? null : (budget.tool ?? name),
      budget,
      signature: createCounter(settings, name, budget).signature,
    })),
  );
  return [...new Map(budgetCounters.map((counter) => [toCanonicalJson(counter), counter])).values()];
}

function getWindow(settings: Settings, counter: BudgetCounter, ids: ActivePolicy["meters"], call: CountedCall): Window {
  const id = getOwnProperty(ids, counter.signature);
  if (id === undefined) {
    throw new Error(
      `The active policy has no budget counter with the signature "${counter.signature}". Activate the policy before deciding calls.`,
    );
  }
  const subjects = counter.per.map((dimension) => {
    if (dimension === "agent" || dimension === "principal") return call[dimension];
    return call.payment?.[dimension] ?? (dimension === "direction" ? "out" : "");
  });
  // A charge and its refund are not parts of one payment.
  if (call.payment?.direction && counter === getCounters(settings).split) subjects.push("IN");
  return createBudgetWindow(settings, id, counter.per, subjects, counter.ms);
}

export interface CallWindows {
  budgets: Window[];
  split?: Window;
}

export function getWindows(settings: Settings, ids: ActivePolicy["meters"], call: CountedCall): CallWindows {
  const { byTool, shared, split } = getCounters(settings);
  const toolKey = call.variant !== undefined && byTool.has(call.variant) ? call.variant : call.tool;
  const counters = byTool.get(toolKey) ?? [];
  const isToolRemoved = call.payment && !getOwnProperty(settings.tools, toolKey)?.payment;
  return {
    budgets: (isToolRemoved ? [...counters, ...shared] : counters).map((counter) =>
      getWindow(settings, counter, ids, call),
    ),
    split: call.payment && getWindow(settings, split, ids, call),
  };
}

export function readCounterIds(context: Context): ActivePolicy["meters"] {
  return readEntry(context, SINGLETON_KEYS.policy)?.meters ?? {};
}

function selectCountingWindows({ budgets, split }: CallWindows, approved: boolean): Window[] {
  const distinct = budgets.filter((window, index) => budgets.findIndex(({ key }) => key === window.key) === index);
  if (split && !approved) distinct.push(split);
  return distinct;
}

export function addToCounters(context: Context, windows: CallWindows, approved: boolean, payment?: HeldPayment): void {
  for (const window of selectCountingWindows(windows, approved))
    addToWindow(context, window, payment?.minor, payment?.currency);
}

/** A returned payment keeps its budget, but is not part of a split: paying the invoice again does not raise the total. */
function isOutsideSplitWindow({ approved, state }: Hold): boolean {
  return approved === true || state === "returned";
}

/** Lists the windows that count `hold`, which must have at most one payment, in its current state. */
function listHoldWindows(context: Context, hold: Hold): Window[] {
  if (hold.state === "failed") return [];
  return selectCountingWindows(
    getWindows(context.policy.settings, readCounterIds(context), hold),
    isOutsideSplitWindow(hold),
  );
}

/** Removes `hold` from the windows that do not count it in the state `nextState`. */
export function releaseFromCounters(context: Context, hold: Hold, nextState: Hold["state"]): void {
  const remainingKeys = listHoldWindows(context, { ...hold, state: nextState }).map(({ key }) => key);
  for (const window of listHoldWindows(context, hold)) {
    if (!remainingKeys.includes(window.key))
      releaseFromWindow(context, window, hold.at, hold.payment?.minor, hold.payment?.currency);
  }
}

/**
 * Counts `hold` again in the windows that still reach back to `allowedAtMs`. A window is ordered by time, so the entries
 * are added at the current time.
 */
export function restoreToCounters(context: Context, hold: Hold, allowedAtMs: number): void {
  for (const window of listHoldWindows(context, hold)) {
    if (allowedAtMs > context.now - window.ms)
      addToWindow(context, window, hold.payment?.minor, hold.payment?.currency);
  }
}

/** Assigns an id to each budget counter in `settings`, and backfills the new counters from the stored holds. */
export function initializeCounters(
  context: Context,
  settings: Settings,
  previousPolicy?: ActivePolicy,
  addEntry: typeof addToWindow = addToWindow,
): ActivePolicy["meters"] {
  const ids: ActivePolicy["meters"] = {};
  const newCounterIds = new Set<string>();
  let longestWindowMs = 0;
  for (const { signature, ms } of listCounters(settings)) {
    if (Object.hasOwn(ids, signature)) continue;
    const existingId = getOwnProperty({ ...context.filledCounterIds, ...previousPolicy?.meters }, signature);
    // A counter that was removed and added again gets a new id, so that it does not read its outdated windows.
    ids[signature] = existingId ?? `${context.seq}.${newCounterIds.size}`;
    if (existingId !== undefined) continue;
    newCounterIds.add(ids[signature]);
    longestWindowMs = Math.max(longestWindowMs, ms);
  }
  if (!previousPolicy || longestWindowMs === 0) return ids;

  const sinceMs = context.now - longestWindowMs;
  const holds = [...context.state.listHolds(sinceMs)]
    .flatMap(splitHold)
    .filter((hold) => hold.at > sinceMs && hold.state !== "failed");
  // Nothing is stored under a new id, so the store need not fetch a window that has not been written here.
  const writtenKeys = new Set<string>();
  const state: Context["state"] = {
    get: (key) => (writtenKeys.has(key) ? context.state.get(key) : undefined),
    set: (key, entry) => {
      writtenKeys.add(key);
      context.state.set(key, entry);
    },
    listHolds: () => [],
  };
  for (const hold of holds.sort((a, b) => a.at - b.at)) {
    for (const window of selectCountingWindows(getWindows(settings, ids, hold), isOutsideSplitWindow(hold))) {
      if (!newCounterIds.has(parseBudgetWindowKey(window.key).counterId) || hold.at <= context.now - window.ms)
        continue;
      addEntry({ ...context, state, now: hold.at }, window, hold.payment?.minor, hold.payment?.currency);
    }
  }
  return ids;
}
