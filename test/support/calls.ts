import { randomUUID } from "node:crypto";

/** A call to the shipped transfers.create with valid facts. By default, the payee and the invoice are new. */
export function createTransfer(
  amount: string | number,
  args: Record<string, unknown> = {},
  call: Record<string, unknown> = {},
) {
  const unique = randomUUID().slice(0, 18);
  const allArgs = { from: "ops", to: `ACCT-${unique}`, amount, currency: "USD", invoice: `INV-${unique}`, ...args };
  const facts = {
    account: { currency: allArgs.currency, cleared: "100000000" },
    payee: { exists: true, name: "Acme Supplies Ltd" },
  };
  return { tool: "transfers.create", args: allArgs, idempotency_key: `key-${unique}`, facts, ...call };
}

export function getReasonCodes(decision: { reasons: { code: string }[] }): string[] {
  return decision.reasons.map(({ code }) => code);
}
