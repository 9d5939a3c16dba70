import { join } from "node:path";
import { ROOT } from "../support/root.ts";
import { createPolicyDirectory, createScratchDirectory } from "../support/scratch.ts";
import { startService, type ServiceOptions } from "../support/service.ts";

/** Created by scripts/install-python.sh. */
export const PYTHON = join(ROOT, ".cache/python/bin/python");

const TRANSFER_SCHEMA = `
      type: object
      properties:
        from: { type: string }
        to: { type: string }
        amount: { type: string }
        currency: { type: string }
        invoice: { type: string }
        memo: { type: string }
      required: [from, to, amount, currency, invoice]`;

const POLICY = `
agents:
  payables: [invoices.read, payments.initiate]
principals:
  alice: [invoices.read, payments.initiate]
tools:
  invoices.read:
    surface: payments
    tier: read
    scope: invoices.read
    calls_per_minute: 1000000
    args: { type: object, properties: { id: { type: string } }, required: [id] }
    returns_outside_text: true
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 1000000
    args: ${TRANSFER_SCHEMA}
    payment: { amount: /amount, currency: /currency, account: /from, payee: /to, reference: /invoice }
    approval_above: [USD 1000.00]
  payouts.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 1000000
    args: { type: object, properties: { payouts: { type: array } }, required: [payouts] }
    payment: { items: /payouts, amount: /amount, currency: /currency, account: { value: ops }, payee: /to, reference: /invoice }
    approval_above: [USD 1000.00]
runs: { max_calls: 1000000 }
`;

/** Starts the service for the client tests. `env` configures a client, and disables the frameworks' telemetry. */
export async function startClientEnvironment(options: ServiceOptions = {}) {
  const service = await startService({ policy: createPolicyDirectory(POLICY), ...options });
  const env = {
    WARDEN_URL: service.url,
    WARDEN_TOKEN: await service.getToken("tool-server"),
    WARDEN_ORCHESTRATOR_TOKEN: await service.getToken("orchestrator"),
    WARDEN_OUTBOX: createScratchDirectory(),
    OPENAI_AGENTS_DISABLE_TRACING: "1",
    LANGSMITH_TRACING: "false",
    LANGCHAIN_TRACING_V2: "false",
    PYTHONPATH: join(ROOT, "sdk/python/src"),
  };
  return { service, env };
}
