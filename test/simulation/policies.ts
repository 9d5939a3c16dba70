// The policies that a run switches between. The model reads these limits, and not the settings that Warden parsed.

export interface Budget {
  per: "agent" | "account";
  windowS: number;
  count: number;
  cents: number;
}

export interface Limits {
  approvalAboveCents: number;
  /** Each tool has its own usage. */
  budgets: Budget[];
}

const AGENT_BUDGET: Budget = { per: "agent", windowS: 2, count: 5, cents: 25_000 };
const ACCOUNT_BUDGET: Budget = { per: "account", windowS: 86_400, count: 12, cents: 50_000 };

/** The second changes only limits. The others change a window, which needs a counter fill. */
export const LIMITS: Limits[] = [
  { approvalAboveCents: 8000, budgets: [AGENT_BUDGET, ACCOUNT_BUDGET] },
  { approvalAboveCents: 6000, budgets: [{ ...AGENT_BUDGET, count: 3 }, ACCOUNT_BUDGET] },
  { approvalAboveCents: 8000, budgets: [{ ...AGENT_BUDGET, windowS: 9, count: 9 }, ACCOUNT_BUDGET] },
  { approvalAboveCents: 9000, budgets: [AGENT_BUDGET, { ...ACCOUNT_BUDGET, windowS: 20 }] },
];

export const formatDollars = (cents: number) => (cents / 100).toFixed(2);

export function buildPolicyYaml({ approvalAboveCents, budgets }: Limits): string {
  const payment = { amount: "/amount", currency: "/currency", account: "/from", payee: "/to", reference: "/invoice" };
  const tool = {
    surface: "payments",
    tier: "write",
    scope: "payments.initiate",
    args: { type: "object" },
    approval_above: [`USD ${formatDollars(approvalAboveCents)}`],
    budgets: budgets.map(({ per, windowS, count, cents }) => ({
      per: [per],
      window: `${windowS}s`,
      count,
      value: [`USD ${formatDollars(cents)}`],
    })),
  };
  return JSON.stringify({
    agents: { payables: ["payments.initiate"] },
    principals: { alice: ["payments.initiate"] },
    tools: {
      pay: { ...tool, payment },
      pay_batch: { ...tool, payment: { ...payment, items: "/payouts", account: { arg: "/from" } } },
    },
    approvals: { max_pending_per_agent: 1000, expire_after: "8s", escalate_after: "3s" },
    controls: { split: { window: "1s" } },
    holds: { unresolved_after: "10s" },
    runs: { max_calls: 1e8, max_denials: 1e8, max_repeats: 1e8 },
  });
}
