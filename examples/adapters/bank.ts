// The payment system and the agent identity that the TypeScript examples share.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { getCurrentDecision, Warden } from "../../src/client/index.ts";

export const Transfer = z.object({
  from: z.string(),
  to: z.string(),
  amount: z.string(),
  currency: z.string(),
  invoice: z.string(),
});

export const transfer = {
  from: "ops",
  to: `ACCT-${randomUUID()}`,
  amount: "75.00",
  currency: "USD",
  invoice: `INV-${randomUUID()}`,
};

export function sendPayment({ amount, currency }: z.infer<typeof Transfer>): string {
  console.log(`Paid ${amount} ${currency} with the idempotency key ${getCurrentDecision().id}`);
  return "Paid.";
}

/** Facts come from your own records, never from the model. */
export function getFacts({ to }: z.infer<typeof Transfer>): Record<string, unknown> {
  return {
    account: { currency: "USD", cleared: "25000.00" },
    payee: to === transfer.to ? { exists: true, name: "Acme Supplies Ltd" } : { exists: false },
  };
}

export const credential = new Warden({ token: process.env.WARDEN_ORCHESTRATOR_TOKEN }).createCredentialProvider({
  agent: "payer",
  agent_class: "payables",
  principal: "alice",
  surface: "payments",
  run: randomUUID(),
});
