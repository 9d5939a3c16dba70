import { createTestGate } from "./gate.ts";

/** Returns a policy whose only tool is `pay`. `tool` has its settings after the scope, indented by four spaces. */
export function buildMappingYaml(tool: string, top = ""): string {
  return `
agents: { payables: [payments.initiate, payments.read] }
principals: { alice: [payments.initiate, payments.read] }
tools:
  pay:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    ${tool.trim()}
${top}
`;
}

export const ACCOUNT_FACT = { currency: "USD", cleared: "90000000.00" };
export const PAYEE_FACT = { exists: true, name: "Kestrel Marine" };

export const BATCH_MAPPING = `payment:
      { items: /payouts, amount: /amount, currency: /currency, account: { arg: /from }, payee: /to, reference: /invoice }`;

/** Returns the arguments and facts of a batch with one item for each of `items`, which override the defaults. */
export function createBatch(items: object[], account: object = ACCOUNT_FACT) {
  const payouts = items.map((item, index) => ({
    amount: "100.00",
    currency: "USD",
    to: `ACCT${1000 + index}`,
    invoice: `INV-${1000 + index}`,
    ...item,
  }));
  const itemFacts = payouts.map(({ to }) => ({ payee: { exists: true, name: `Supplier ${to}` } as object }));
  return { args: { from: "ops", payouts }, facts: { account, items: itemFacts } };
}

export function listCodes({ reasons }: { reasons: { code: string; item?: number }[] }): string[] {
  return reasons.map(({ code, item }) => (item === undefined ? code : `${code}@${item}`));
}

/** Creates an in-memory gate whose `pay` sends a call under a new key, unless `key` is given. */
export async function createMappingGate(tool: string, top = "") {
  const gate = await createTestGate(buildMappingYaml(tool, top));
  let keyCount = 0;
  const pay = (args: object, facts: object = {}, key = `key-${++keyCount}`) =>
    gate.decide({
      tool: "pay",
      args,
      facts: { account: ACCOUNT_FACT, payee: PAYEE_FACT, ...facts },
      idempotency_key: key,
    });
  const payBatch = ({ args, facts }: { args: object; facts: object }, key?: string) => pay(args, facts, key);
  const submitResult = (decision: string, fields: object) =>
    gate.runCommand({ type: "result", decision, by: "tools", surface: "payments", ...fields });
  const correctResult = (decision: string, fields: object) =>
    gate.runCommand({ type: "result", decision, by: "admin", reason: "statement", correction: true, ...fields });
  return { ...gate, pay, payBatch, submitResult, correctResult };
}
