import type { Payment } from "../../gate/call.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import { toCanonicalAccount } from "../../gate/payments/account.ts";
import { listPayments } from "../../gate/payments/decision-payments.ts";
import { convertCurrency } from "../../gate/payments/money.ts";
import { isWrite, type Budget, type Settings, type Tool } from "../../gate/settings.ts";
import { resolveTool } from "../../gate/variants.ts";
import { createDuration } from "../../shared/duration.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { PeakTracker } from "./peak.ts";

/** The budget that is suggested for a write that has none. */
export const DEFAULT_BUDGET: Budget = { per: ["agent"], window: createDuration(86_400_000), all_tools: false };
const MAX_UNKNOWN_TOOLS = 1000;

/** The peaks of what one budget counts. */
export class BudgetPeaks {
  readonly budget: Budget;
  readonly count: PeakTracker;
  readonly total: PeakTracker;
  readonly values = new Map<string, PeakTracker>();

  constructor(budget: Budget) {
    this.budget = budget;
    this.count = new PeakTracker(budget.window.ms);
    this.total = new PeakTracker(budget.window.ms);
  }

  addCall(event: DecisionEvent, payment: Payment | undefined, settings: Settings): void {
    const { per, window, total } = this.budget;
    const subject = per
      .map((name) =>
        name === "agent" || name === "principal" ? event[name] : toCanonicalAccount(payment?.[name] ?? ""),
      )
      .join("\t");
    const atMs = Date.parse(event.at);
    this.count.add(subject, atMs, 1);
    if (!payment) return;
    const { minor, currency } = payment;
    this.values.getOrInsertComputed(currency, () => new PeakTracker(window.ms)).add(subject, atMs, minor);
    if (total) this.total.add(subject, atMs, convertCurrency(minor, currency, total.currency, settings) ?? 0);
  }
}

/** The permitted calls of one tool or variant. */
export interface OperationTraffic {
  callCount: number;
  /** The amounts of its payments in minor units, by currency. */
  amounts: Map<string, number[]>;
  /** For each of its own budgets in order, or for `DEFAULT_BUDGET`. */
  budgets: BudgetPeaks[];
}

/** The number of calls for each scope. */
type ScopeCounts = Map<string, number>;

/** Aggregates recorded decisions into the figures from which a policy is suggested. */
export class Traffic {
  /** The calls that were allowed or held for review. A call that was really denied is no evidence of a need. */
  callCount = 0;
  readonly scopes = { agents: new Map<string, ScopeCounts>(), principals: new Map<string, ScopeCounts>() };
  /** By tool. A call cap counts denied calls too. */
  readonly callsPerMinute = new Map<string, PeakTracker>();
  /** By key in `Settings.tools`. */
  readonly operations = new Map<string, OperationTraffic>();
  /** For each top-level budget, in order. */
  readonly sharedBudgets: BudgetPeaks[];
  /** The tools that observe mode allowed although the policy does not list them. */
  readonly unknownTools = new Map<string, { surface: string; callCount: number }>();
  readonly #settings: Settings;

  /** `settings` are those of the live policy. */
  constructor(settings: Settings) {
    this.#settings = settings;
    const paymentTool = Object.values(settings.tools).find(({ payment, variants }) => payment && !variants);
    this.sharedBudgets = (paymentTool?.budgets ?? [])
      .filter(({ all_tools }) => all_tools)
      .map((budget) => new BudgetPeaks(budget));
  }

  addDecision(event: DecisionEvent): void {
    const { tool, variant } = resolveTool(this.#settings, event.tool, event.args);
    if (tool) {
      const tracker = this.callsPerMinute.getOrInsertComputed(event.tool, () => new PeakTracker(60_000));
      tracker.add(event.agent, Date.parse(event.at), 1);
    }
    if (event.type === "resend" || (event.outcome !== "allow" && event.outcome !== "review")) return;
    // The call matches no variant, so its scope and tier are unknown.
    if (tool?.variants) return;
    this.callCount++;
    if (tool) this.#addOperationCall(event, variant ?? event.tool, tool);
    else if (!this.#addUnknownToolCall(event)) return;
    this.#addScope("agents", event.agent_class, tool?.scope ?? event.tool, event);
    if (!event.entitlements) this.#addScope("principals", event.principal, tool?.scope ?? event.tool, event);
  }

  #addUnknownToolCall({ tool, surface }: DecisionEvent): boolean {
    if (!this.unknownTools.has(tool) && this.unknownTools.size === MAX_UNKNOWN_TOOLS) return false;
    this.unknownTools.getOrInsert(tool, { surface, callCount: 0 }).callCount++;
    return true;
  }

  #addOperationCall(event: DecisionEvent, key: string, tool: Tool): void {
    const operation = this.operations.getOrInsertComputed(key, () => {
      const ownBudgets = tool.budgets.filter((budget) => !budget.all_tools && budget.tool === undefined);
      const budgets = ownBudgets.length === 0 && isWrite(tool) ? [DEFAULT_BUDGET] : ownBudgets;
      return { callCount: 0, amounts: new Map(), budgets: budgets.map((budget) => new BudgetPeaks(budget)) };
    });
    operation.callCount++;
    // A held call counts toward budgets when it is redeemed, which is another event.
    if (event.outcome !== "allow") return;
    if (!tool.payment) for (const peaks of operation.budgets) peaks.addCall(event, undefined, this.#settings);
    for (const { payment } of listPayments(event)) {
      if (payment.minor <= 0) continue;
      operation.amounts.getOrInsert(payment.currency, []).push(payment.minor);
      for (const peaks of [...operation.budgets, ...this.sharedBudgets]) peaks.addCall(event, payment, this.#settings);
    }
  }

  /** Counts the narrowest scope that permits the call: a bounded one that `holder` already has, or else `scope`. */
  #addScope(section: keyof Traffic["scopes"], holder: string, scope: string, event: DecisionEvent): void {
    const payments = listPayments(event);
    const boundedScope = Object.keys(getOwnProperty(this.#settings[section], holder) ?? {}).find((name) => {
      const { grants, below = {} } = getOwnProperty(this.#settings.bounded_scopes, name) ?? {};
      const isBelow = ({ payment }: { payment: Payment }): boolean =>
        payment.minor < (getOwnProperty(below, payment.currency)?.minor ?? 0);
      return grants === scope && payments.length > 0 && payments.every(isBelow);
    });
    const counts = this.scopes[section].getOrInsertComputed(holder, () => new Map());
    counts.set(boundedScope ?? scope, (counts.get(boundedScope ?? scope) ?? 0) + 1);
  }
}
