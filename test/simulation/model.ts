// An independent model of promises 1 to 5. It imports nothing from src/, and derives its state from the events alone.
import type { Budget, Limits } from "./policies.ts";

/** The seven promises in the README's order, then recovery after the faults end. */
export type Invariant = "record" | "key" | "budget" | "fail closed" | "approval" | "verify" | "replay" | "recovery";
export type Violation = [Invariant, string];

interface Payment {
  cents: number;
  isFailed: boolean;
}

interface Hold {
  event: any;
  atMs: number;
  payments: Payment[];
  hasResult: boolean;
}

interface Approval {
  /** The call that the approver saw. */
  call: string;
  expiresAt: string;
  voters: string[];
  isClosed: boolean;
}

const listPayments = ({ args }: any): Payment[] =>
  (args.payouts ?? [args]).map(({ amount }: any) => ({ cents: Math.round(amount * 100), isFailed: false }));
const sumCents = (payments: Payment[]) => payments.reduce((total, { cents }) => total + cents, 0);
const getKey = ({ agent, idempotency_key }: any) => `${agent} ${idempotency_key}`;
const describeCall = (event: any) => JSON.stringify([getKey(event), event.tool, event.args]);
const getBudgetKey = (per: Budget["per"], { tool, agent, args }: any) =>
  `${tool} ${per} ${per === "agent" ? agent : args.from}`;

class Model {
  readonly #limitsByVersion: Map<string, Limits>;
  readonly #holdsById = new Map<string, Hold>();
  readonly #holdsByKey = new Map<string, Hold>();
  readonly #holdsByBudgetKey = new Map<string, Hold[]>();
  readonly #approvals = new Map<string, Approval>();
  readonly #revokedNames = new Set<string>();
  /** The stopped agents, by the id of the stop. */
  readonly #stops = new Map<string, string>();
  #policyVersion = "";
  hasUnacknowledgedLoss = false;

  constructor(limitsByVersion: Map<string, Limits>) {
    this.#limitsByVersion = limitsByVersion;
  }

  get #limits(): Limits {
    return this.#limitsByVersion.get(this.#policyVersion)!;
  }

  *applyEvent(event: any): Iterable<Violation> {
    const { type } = event;
    if (type === "decision" || type === "resend") yield* this.#applyDecision(event);
    else if (type === "policy") this.#policyVersion = event.version;
    else if (type === "revocation") this.#revokedNames.add(event.subject);
    else if (type === "stop") this.#stops.set(event.id, event.target);
    else if (type === "lift") this.#stops.delete(event.stop);
    else if (type === "acknowledgement" && event.subject === "lost_commits") this.hasUnacknowledgedLoss = false;
    else if (type === "approval") yield* this.#applyVote(event);
    else if (type === "result") yield* this.#applyResult(event);
  }

  *#applyVote({ id, act, by, approval: approvalId }: any): Iterable<Violation> {
    const approval = this.#approvals.get(approvalId);
    if (!approval) return yield ["approval", `${id} names ${approvalId}, which no decision requested`];
    if (act === "approve") approval.voters.push(by);
    else if (act !== "escalate") approval.isClosed = true;
  }

  *#applyResult({ id, decision, status, items }: any): Iterable<Violation> {
    const hold = this.#holdsById.get(decision);
    if (!hold) return yield ["record", `${id} is the result of ${decision}, which was not allowed`];
    hold.hasResult ||= !items || items.every(Boolean);
    for (const [index, payment] of hold.payments.entries())
      payment.isFailed ||= (items ? items[index]?.status : status) === "failed";
  }

  *#applyDecision(event: any): Iterable<Violation> {
    const { id, outcome } = event;
    if (event.policy_version !== this.#policyVersion) yield ["fail closed", `${id} used a policy that is not active`];
    if (this.#revokedNames.has(event.caller)) yield ["fail closed", `${id} was decided for a revoked token`];
    if (outcome === "allow") yield* this.#checkFailClosed(event);

    const latestHold = this.#holdsByKey.get(getKey(event));
    const keyHolder = latestHold?.payments.some(({ isFailed }) => !isFailed) ? latestHold : undefined;
    if (event.type === "resend" || outcome === "duplicate") {
      if (event.original.id !== keyHolder?.event.id)
        yield ["key", `${id} cites ${event.original.id}, which does not hold its key`];
      else if (event.type === "resend" && (keyHolder!.hasResult || event.attempt !== keyHolder!.event.attempt))
        yield ["key", `${id} repeats ${event.original.id} after its result, or for another attempt`];
      return;
    }
    if (keyHolder && outcome !== "deny")
      yield ["key", `${id} is a new ${outcome}, but ${keyHolder.event.id} has its key`];

    const hold = { event, atMs: Date.parse(event.at), payments: listPayments(event), hasResult: false };
    yield* this.#checkBudgets(hold);
    if (outcome === "review") {
      const approval = { call: describeCall(event), expiresAt: event.approval.expires_at, voters: [], isClosed: false };
      this.#approvals.getOrInsert(event.approval.id, approval);
    }
    if (outcome !== "allow") return;
    yield* this.#redeemApproval(hold);
    this.#holdsById.set(id, hold);
    this.#holdsByKey.set(getKey(event), hold);
    for (const per of ["agent", "account"] as const)
      this.#holdsByBudgetKey.getOrInsert(getBudgetKey(per, event), []).push(hold);
  }

  *#checkFailClosed({ id, agent, facts }: any): Iterable<Violation> {
    if (!facts.account) yield ["fail closed", `${id} was allowed without the fact "account"`];
    if (this.#stops.values().some((target) => target === agent))
      yield ["fail closed", `${id} was allowed while ${agent} was stopped`];
    if (this.hasUnacknowledgedLoss) yield ["fail closed", `${id} was allowed before lost commits were acknowledged`];
  }

  *#checkBudgets({ event, atMs, payments }: Hold): Iterable<Violation> {
    const recordedUsage = (event.usage.items?.[0] ?? event.usage).budgets;
    let isExceeded = false;
    for (const [index, { per, windowS, count, cents }] of this.#limits.budgets.entries()) {
      const used = (this.#holdsByBudgetKey.get(getBudgetKey(per, event)) ?? [])
        .filter((hold) => hold.atMs > atMs - windowS * 1000)
        .flatMap((hold) => hold.payments.filter(({ isFailed }) => !isFailed));
      isExceeded ||= used.length + payments.length > count || sumCents(used) + sumCents(payments) > cents;
      // An inexact counter shows here even while the usage is far below the limit.
      const recorded = recordedUsage?.[index];
      if (recorded && (recorded.count !== used.length || recorded.minor !== sumCents(used))) {
        const expected = JSON.stringify({ count: used.length, minor: sumCents(used) });
        yield ["budget", `${event.id} records the ${per} usage ${JSON.stringify(recorded)}, expected ${expected}`];
      }
    }
    if (isExceeded && event.outcome === "allow") yield ["budget", `${event.id} exceeds a budget`];
    if (!isExceeded && event.reasons.some(({ code }: any) => code === "budget_exceeded"))
      yield ["budget", `${event.id} was denied for a budget that it does not exceed`];
  }

  *#redeemApproval({ event, payments }: Hold): Iterable<Violation> {
    if (!event.approval && sumCents(payments) <= this.#limits.approvalAboveCents) return;
    const approval = this.#approvals.get(event.approval?.id);
    if (!approval || approval.isClosed) return yield ["approval", `${event.id} has no open approval`];
    approval.isClosed = true;
    if (approval.call !== describeCall(event)) yield ["approval", `${event.id} used the approval of another call`];
    if (approval.expiresAt <= event.at) yield ["approval", `${event.id} used an expired approval`];
    if (approval.voters.every((voter) => this.#revokedNames.has(voter)))
      yield ["approval", `${event.id} used an approval that has no valid vote`];
  }
}

/** `lossSizes` has the size to which the log was cut by each failover that lost an allow that was already returned. */
export function* checkEvents(
  events: any[],
  limitsByVersion: Map<string, Limits>,
  lossSizes: number[],
): Iterable<Violation> {
  const model = new Model(limitsByVersion);
  for (const [index, event] of events.entries()) {
    if (event.seq !== index || event.at < events[index - 1]?.at)
      yield ["record", `event ${index} is out of sequence or goes back in time`];
    model.hasUnacknowledgedLoss ||= lossSizes.includes(index);
    yield* model.applyEvent(event);
  }
}
