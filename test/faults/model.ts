// A model of the ledger. It shares no code with the gate, and reads no usage that Warden recorded.

export interface Budget {
  per: "agent" | "account";
  ms: number;
  count: number;
  cents: number;
}

/** Short, so that entries expire throughout a run. */
export const SHORT_WINDOW_BUDGET: Budget = { per: "agent", ms: 2000, count: 5, cents: 25_000 };
/** Longer than any run, so that the responses alone can show an exceeded budget. */
export const LONG_WINDOW_BUDGET: Budget = { per: "account", ms: 30 * 86_400_000, count: 12, cents: 45_000 };
export const BUDGETS = [SHORT_WINDOW_BUDGET, LONG_WINDOW_BUDGET];
export const APPROVAL_ABOVE_CENTS = 9000;

export interface Payment {
  agent: string;
  key: string;
  account: string;
  cents: number;
}

/** The responses that the callers received. */
export interface ObservedResponses {
  decisions: { payment: Payment; attempt: string; replica: number; response: any }[];
  /** `confirmed` is set on a 200 response. An unconfirmed result may or may not have been recorded. */
  results: { decision: string; status: string; confirmed: boolean }[];
  /** The ids of approvals whose vote received a 200 response. */
  votes: string[];
}

export type Invariant = "record" | "key" | "budget" | "approval" | "service";
export type Violation = [Invariant, string];

export const getPaymentKey = ({ agent, key }: Payment) => `${agent} ${key}`;
const sumCents = (payments: Payment[]) => payments.reduce((total, { cents }) => total + cents, 0);
const exceedsBudget = (budget: Budget, payments: Payment[]) =>
  payments.length > budget.count || sumCents(payments) > budget.cents;

/** Checks the payments that a bank would have executed, using only the responses and not the log. */
export function* checkResponseInvariants({ decisions, results }: ObservedResponses): Iterable<Violation> {
  const failed = new Set(results.filter(({ status }) => status === "failed").map(({ decision }) => decision));
  const allows = decisions.filter(({ response }) => response.outcome === "allow");
  const paid: Payment[] = [];
  for (const [id, responses] of Map.groupBy(allows, ({ response }) => response.id)) {
    if (new Set(responses.map(({ attempt }) => attempt)).size > 1) yield ["key", `${id} was given to two attempts`];
    if (!failed.has(id)) paid.push(responses[0]!.payment);
  }
  for (const [key, payments] of Map.groupBy(paid, getPaymentKey)) {
    if (payments.length > 1) yield ["key", `${key} was paid ${payments.length} times`];
  }
  for (const [account, payments] of Map.groupBy(paid, (payment) => payment.account)) {
    if (exceedsBudget(LONG_WINDOW_BUDGET, payments))
      yield ["budget", `${account} paid ${sumCents(payments)} cents in ${payments.length} payments`];
  }
}

function eventToPayment({ agent, idempotency_key, args }: any): Payment {
  return { agent, key: idempotency_key, account: args.from, cents: Math.round(Number(args.amount) * 100) };
}

/** Checks that every response has exactly one matching event in the audit store. */
export function* checkRecordInvariants(
  { decisions, results, votes }: ObservedResponses,
  events: any[],
): Iterable<Violation> {
  const outOfOrderIndex = events.findIndex(({ seq, at }, index) => seq !== index || at < events[index - 1]?.at);
  if (outOfOrderIndex >= 0)
    yield ["record", `the store's event ${outOfOrderIndex} is out of sequence or goes back in time`];

  const resends = Map.groupBy(
    events.filter(({ type }) => type === "resend"),
    ({ original }) => original.id,
  );
  for (const [id, responses] of Map.groupBy(decisions, ({ response }) => response.id)) {
    const matches = responses.every(({ payment, attempt, response }) => {
      const event = events[response.seq];
      if (event?.type !== "decision" || event.id !== id) return false;
      const [recorded, returned] = [event, response].map(({ outcome, reasons }) => JSON.stringify([outcome, reasons]));
      const isSamePayment = Object.entries(eventToPayment(event)).every(
        ([field, value]) => payment[field as "key"] === value,
      );
      return isSamePayment && recorded === returned && event.attempt === attempt;
    });
    if (!matches) yield ["record", `the response ${id} has no matching event`];
    else if (responses.length > 1 + (resends.get(id)?.length ?? 0)) {
      yield ["record", `${id} was returned ${responses.length} times, but has fewer events`];
    }
  }

  const reported = Map.groupBy(
    events.filter(({ type, repeat }) => type === "result" && !repeat),
    ({ decision, status }) => `${decision} ${status}`,
  );
  for (const { decision, status, confirmed } of results) {
    const count = reported.get(`${decision} ${status}`)?.length ?? 0;
    if (count > 1 || (confirmed && count === 0))
      yield ["record", `the result of ${decision} is recorded ${count} times`];
  }
  const approved = new Set(events.filter(({ act }) => act === "approve").map(({ approval }) => approval));
  for (const [id, { length }] of Map.groupBy(votes, (vote) => vote)) {
    if (!approved.has(id) || length > 1) yield ["record", `the votes on ${id} are not all recorded`];
  }
}

/** Checks each decision in the log against the calls that were allowed before it. */
export function* checkLogInvariants(events: any[]): Iterable<Violation> {
  type Hold = Payment & { id: string; ms: number; failed?: true };
  const [byKey, byId] = [new Map<string, Hold>(), new Map<string, Hold>()];
  const windows = new Map<string, Hold[]>();
  /** Each open approval's key, and whether a person has granted it. */
  const approvals = new Map<string, { key: string; granted: boolean }>();

  for (const event of events) {
    const { type, id, outcome } = event;
    if (type === "result" && event.status === "failed" && byId.has(event.decision)) {
      byId.get(event.decision)!.failed = true;
    }
    if (event.act === "approve" && approvals.has(event.approval)) approvals.get(event.approval)!.granted = true;
    if (type !== "decision" && type !== "resend") continue;

    const call: Hold = { ...eventToPayment(event), id, ms: Date.parse(event.at) };
    const key = getPaymentKey(call);
    const activeHold = byKey.get(key)?.failed ? undefined : byKey.get(key);
    if (type === "resend" || outcome === "duplicate") {
      if (event.original.id !== activeHold?.id)
        yield ["key", `${id} cites ${event.original.id}, which does not hold its key`];
      continue;
    }
    if (activeHold) yield ["key", `${id} is a new ${outcome}, while ${activeHold.id} holds its key`];

    const exceededBudgets = BUDGETS.filter((budget) => {
      const name = `${budget.per} ${call[budget.per]}`;
      const windowHolds = (windows.get(name) ?? []).filter(({ ms, failed }) => !failed && ms > call.ms - budget.ms);
      windows.set(name, outcome === "allow" ? [...windowHolds, call] : windowHolds);
      return exceedsBudget(budget, [...windowHolds, call]);
    });
    if (outcome === "review" && !approvals.has(event.approval.id)) {
      approvals.set(event.approval.id, { key, granted: false });
    }
    if (outcome === "deny" && exceededBudgets.length === 0) yield ["budget", `${id} was denied, but exceeds no budget`];
    if (outcome !== "allow") continue;

    for (const { per } of exceededBudgets) yield ["budget", `${id} exceeds the budget of ${per} ${call[per]}`];
    const approval = approvals.get(event.approval?.id);
    if ((event.approval || call.cents > APPROVAL_ABOVE_CENTS) && !(approval?.granted && approval.key === key)) {
      yield ["approval", `${id} has no unused approval of its own`];
    }
    approvals.delete(event.approval?.id);
    byKey.set(key, call);
    byId.set(id, call);
  }
}
