import type { DecisionEvent, Event } from "../../gate/events.ts";
import { getOwnProperty, resolveJsonPointer } from "../../shared/json.ts";
import { formatMoney, toDecimal } from "../../gate/payments/money.ts";
import { sumPayments } from "../../gate/payments/batch.ts";
import { getPayeeName, listPayments, type DecisionPayment } from "../../gate/payments/decision-payments.ts";
import type { Policy } from "../../gate/policy.ts";
import type { Difference, DifferenceGroup, ChangeKind, Report } from "./report.ts";
import type { AssumedVote, SimulationResult } from "./simulation.ts";

const MAX_PAYEES = 10_000;
const MAX_CODES = 1000;
const MAX_LISTED = 100;
const MAX_LISTED_DIFFERENCES = 1000;
const DAY_MS = 86_400_000;

const CHANGE_KIND_BY_OUTCOME = {
  deny: "newly_denied",
  duplicate: "newly_denied",
  review: "newly_reviewed",
  allow: "newly_allowed",
} as const;

class PaymentTotals {
  calls = 0;
  readonly #totals = new Map<string, { minor: bigint; exponent: number | undefined }>();

  /** Adds one call with its payments. */
  add(payments: DecisionPayment[]): void {
    this.calls++;
    for (const { payment } of payments) {
      const { minor, currency, exponent } = payment;
      this.#totals.getOrInsert(currency, { minor: 0n, exponent }).minor += BigInt(minor);
    }
  }

  getTotals(): DifferenceGroup["totals"] {
    return [...this.#totals]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([currency, { minor, exponent }]) => ({
        currency,
        amount: toDecimal(minor, currency, exponent),
        text: formatMoney(minor, currency, exponent),
      }));
  }
}

class GroupAggregator {
  readonly #totals = new PaymentTotals();
  readonly #codes = new Map<string, number>();
  readonly #payees = new Map<string, { name: string | undefined; sum: PaymentTotals }>();

  add({ reasons }: Difference, payments: DecisionPayment[]): void {
    this.#totals.add(payments);
    for (const code of new Set(reasons.map((reason) => reason.code))) {
      const calls = this.#codes.get(code) ?? 0;
      if (calls > 0 || this.#codes.size < MAX_CODES) this.#codes.set(code, calls + 1);
    }
    for (const [payee, payeePayments] of Map.groupBy(payments, ({ payment }) => payment.payee)) {
      if (!this.#payees.has(payee) && this.#payees.size < MAX_PAYEES)
        this.#payees.set(payee, { name: getPayeeName(payeePayments[0]!), sum: new PaymentTotals() });
      this.#payees.get(payee)?.sum.add(payeePayments);
    }
  }

  toGroup(): DifferenceGroup {
    const topPayees = [...this.#payees].sort(([, a], [, b]) => b.sum.calls - a.sum.calls).slice(0, MAX_LISTED);
    return {
      calls: this.#totals.calls,
      totals: this.#totals.getTotals(),
      reasons: [...this.#codes].sort(([, a], [, b]) => b - a).map(([code, calls]) => ({ code, calls })),
      payee_count: this.#payees.size,
      payees: topPayees.map(([payee, { name, sum }]) => ({ payee, name, calls: sum.calls, totals: sum.getTotals() })),
    };
  }
}

function listValidPayments(decision: DecisionEvent): DecisionPayment[] {
  return listPayments(decision).filter(({ payment }) => payment.minor > 0);
}

function opensApproval(decision: DecisionEvent | undefined): boolean {
  return decision?.outcome === "review" && decision.approval?.id !== decision.standing?.approval?.id;
}

/** Facts were fetched for the policy that was active at the time, and the draft may require others. */
function lacksFacts(recorded: DecisionEvent, draft: DecisionEvent, { settings }: Policy): boolean {
  if (draft.reasons.some(({ code }) => code === "missing_fact" || code === "figure_unverified")) return true;
  if (recorded.entitlements && recorded.scope !== draft.scope) return true;
  const { secret = [] } = getOwnProperty(settings.tools, draft.variant ?? recorded.tool) ?? {};
  return (
    secret.some((pointer) => resolveJsonPointer(recorded.args, pointer) !== undefined) && draft.problems !== undefined
  );
}

function formatCount(count: number, singular: string, pluralForm = `${singular}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : pluralForm}`;
}

/** Aggregates the simulated outcomes of events. Memory use does not grow with the number of events. */
export class ReportAggregator {
  readonly #draft: Policy;
  readonly #assumption: AssumedVote;
  readonly #groups: Record<ChangeKind, GroupAggregator> = {
    newly_denied: new GroupAggregator(),
    newly_reviewed: new GroupAggregator(),
    newly_allowed: new GroupAggregator(),
  };
  readonly #counts = {
    decisions: 0,
    differences: 0,
    alreadyLive: 0,
    baselineApprovals: 0,
    assumedApprovals: 0,
    assumedResults: 0,
    overruled: 0,
    uncertain: 0,
    unevaluated: 0,
  };
  readonly #approvalsByDay = new Map<string, number>();
  readonly #degraded = new Map<string, string>();
  readonly #listedDifferences: Difference[] = [];
  #firstAt: string | null = null;
  #lastAt: string | null = null;

  constructor(draft: Policy, assume: AssumedVote) {
    this.#draft = draft;
    this.#assumption = assume;
  }

  /** `live` is the simulation of the event under the live policy. Pass it if that can differ from `recorded`. */
  add(recorded: Event, simulated: SimulationResult, live?: SimulationResult): Difference | undefined {
    const counts = this.#counts;
    if (simulated.overruled && !live?.overruled) counts.overruled++;
    if (recorded.type !== "decision" && recorded.type !== "resend") return undefined;
    counts.decisions++;
    this.#firstAt ??= recorded.at;
    this.#lastAt = recorded.at;
    const before = live ? live.decision : recorded;
    const { decision } = simulated;
    if (opensApproval(before)) counts.baselineApprovals++;
    if (opensApproval(decision)) {
      const day = recorded.at.slice(0, 10);
      this.#approvalsByDay.set(day, (this.#approvalsByDay.get(day) ?? 0) + 1);
    }
    if (simulated.voteCount) counts.assumedApprovals++;
    if (simulated.unevaluated) counts.unevaluated++;
    if (simulated.settled) counts.assumedResults++;
    if (decision?.degraded_agent && !before?.degraded_agent && !recorded.degraded_agent) {
      if (this.#degraded.size < MAX_LISTED && !this.#degraded.has(recorded.agent))
        this.#degraded.set(recorded.agent, recorded.at);
    }
    if (!simulated.differs || !decision) return undefined;
    if (before?.outcome !== decision.outcome) return this.#recordDifference(recorded, decision);
    counts.alreadyLive++;
    return undefined;
  }

  #recordDifference(recorded: DecisionEvent, draft: DecisionEvent): Difference {
    const { seq, id, at, agent, principal, tool } = recorded;
    const draftPayments = listValidPayments(draft);
    const payments = draftPayments.length > 0 ? draftPayments : listValidPayments(recorded);
    const totals = sumPayments(payments);
    const [total, single] = [
      totals.length === 1 ? totals[0] : undefined,
      payments.length === 1 ? payments[0] : undefined,
    ];
    const difference: Difference = {
      change: CHANGE_KIND_BY_OUTCOME[draft.outcome],
      ...{ seq, id, at, agent, principal, tool },
      recorded: recorded.outcome,
      draft: draft.outcome,
      amount: total && toDecimal(total.minor, total.currency, total.exponent),
      currency: total?.currency,
      payee: single?.payment.payee,
      payee_name: single && getPayeeName(single),
      item_count: (draft.items ?? recorded.items)?.length,
      reasons: (draft.outcome === "allow" ? recorded : draft).reasons.map(({ code, message }) => ({ code, message })),
      uncertain: lacksFacts(recorded, draft, this.#draft),
    };
    this.#groups[difference.change].add(difference, payments);
    if (difference.uncertain) this.#counts.uncertain++;
    if (++this.#counts.differences <= MAX_LISTED_DIFFERENCES) this.#listedDifferences.push(difference);
    return difference;
  }

  #listAssumptions(): string[] {
    const { assumedApprovals, assumedResults, overruled, uncertain, unevaluated } = this.#counts;
    const assumedOutcome =
      this.#assumption === "granted"
        ? "granted at once, and the call as sent again"
        : "rejected, unless a person did approve the call";
    return [
      "Agents make the calls that they made, whatever the answer. People's approvals, results and stops are as recorded.",
      `An approval that never happened is taken as ${assumedOutcome}: ${formatCount(assumedApprovals, "approval")}.`,
      `A call that never ran, and so has no result, is taken to succeed at once: ${formatCount(assumedResults, "call")}.`,
      "Facts are those recorded with each call, so balances do not move with the draft's decisions.",
      `A fact that was never recorded counts as missing: ${formatCount(uncertain, "difference rests", "differences rest")} on that.`,
      ...(this.#degraded.size > 0 ? ["An agent that the draft degrades stays so until a recorded restore."] : []),
      ...(unevaluated > 0
        ? [
            `The draft might allow ${formatCount(unevaluated, "call")} that a stop or a call cap denied. Their arguments were not logged, so they are not listed.`,
          ]
        : []),
      ...(overruled > 0
        ? [`A person rejected ${formatCount(overruled, "call")} that the draft allows with no review.`]
        : []),
    ];
  }

  buildReport(): Report {
    const { decisions, differences, alreadyLive, baselineApprovals: before } = this.#counts;
    const days = [...this.#approvalsByDay].sort(([, a], [, b]) => b - a);
    const draft = days.reduce((sum, [, approvals]) => sum + approvals, 0);
    const spanDays = Math.max(1, (Date.parse(this.#lastAt ?? "") - Date.parse(this.#firstAt ?? "")) / DAY_MS || 1);
    return {
      version: this.#draft.version,
      first_at: this.#firstAt,
      last_at: this.#lastAt,
      decisions,
      difference_count: differences,
      newly_denied: this.#groups.newly_denied.toGroup(),
      newly_reviewed: this.#groups.newly_reviewed.toGroup(),
      newly_allowed: this.#groups.newly_allowed.toGroup(),
      already_live: alreadyLive,
      approvals: {
        before,
        draft,
        added: draft - before,
        added_per_day: Math.round((10 * (draft - before)) / spanDays) / 10,
        busiest_day: days[0] ? { date: days[0][0], approvals: days[0][1] } : null,
      },
      degraded_agents: [...this.#degraded].map(([agent, at]) => ({ agent, at })),
      assumptions: this.#listAssumptions(),
      differences: [...this.#listedDifferences],
    };
  }
}
