import { writeFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import type { RuleInput, RuleResult } from "../../../src/gate/input.ts";
import type { Policy } from "../../../src/gate/policy.ts";
import {
  buildBundle,
  loadPolicy,
  packBundle,
  type Bundle,
  type PolicySource,
} from "../../../src/policy/bundle/index.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { createScratchDirectory } from "../../support/scratch.ts";

export const YAML = `
agents:
  payables: [invoices.read, payments.initiate]
  support: [invoices.read, payments.initiate_below_1000]
principals:
  alice: [invoices.read, payments.initiate]
bounded_scopes:
  payments.initiate_below_1000: { grants: payments.initiate, below: [USD 1000.00] }
tools:
  invoices.read:
    surface: payments
    tier: read
    scope: invoices.read
    calls_per_minute: 600
    args: { type: object, properties: { id: { type: string } }, required: [id] }
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 30
    args:
      type: object
      properties:
        { from: { type: string }, to: { type: string }, amount: { type: [string, number] },
          currency: { type: string }, invoice: { type: string }, memo: { type: string } }
      required: [from, to, amount, currency, invoice]
    payment: { amount: /amount, unit: major, currency: /currency, account: /from, payee: /to, reference: /invoice }
    approval_above: [USD 1000.00, JPY 150000]
    budgets:
      - { per: [agent], window: 1h, count: 20, value: [USD 5000.00, JPY 750000] }
`;

export const PAYEE = "DE89370400440532013000";

export function createPolicySource(changes: Partial<PolicySource> = {}): PolicySource {
  const yaml = changes.yaml ?? YAML;
  return { settings: parseSettings(yaml), yaml, lists: {}, rego: {}, ...changes };
}

export async function loadTestPolicy(changes: Partial<PolicySource> = {}): Promise<Policy> {
  return loadPolicy(await buildBundle(createPolicySource(changes)));
}

export function createReadInput(): RuleInput {
  return {
    agent: "payables-7",
    agent_class: "payables",
    principal: "alice",
    run: "run-0192",
    tool: "invoices.read",
    args: { id: "INV-7" },
    facts: {},
    usage: { calls: 3, degraded: false },
    approved: false,
    calendar: {
      date: "2026-03-31",
      hour: 10,
      minute: 5,
      weekday: 2,
      business_hours: true,
      month_end: true,
      quarter_end: true,
    },
  };
}

export function createPaymentInput(memo = "March"): RuleInput {
  return {
    ...createReadInput(),
    tool: "transfers.create",
    args: { from: "ops", to: PAYEE, amount: "420.00", currency: "USD", invoice: "INV-7", memo },
    facts: {
      account: { currency: "USD", cleared: "25000.00" },
      payee: { exists: true, name: "Acme Supplies Ltd" },
      reference: { payee: PAYEE, total: "420.00" },
    },
    payment: {
      minor: 42_000,
      currency: "USD",
      text: "USD 420.00",
      account: "OPS",
      payee: PAYEE,
      reference: "INV-7",
      identifiers: [PAYEE],
      matches: [],
      cleared: 2_500_000,
      reference_total: 42_000,
      reference_payee: PAYEE,
    },
    usage: {
      calls: 3,
      degraded: false,
      budgets: [{ count: 3, minor: 90_000 }],
      payment: { in_flight: 90_000, reference_paid: 0, unapproved: 0, duplicate_of: "", payee_changed: false },
    },
  };
}

export const GRANTED: RuleResult = { grant: true, deny: [], review: [] };

export function listRulingCodes({ deny, review }: RuleResult): string[] {
  return [...deny.map(({ code }) => `deny ${code}`), ...review.map(({ code }) => `review ${code}`)].sort();
}

/** Spawn options that put the opa and regal binaries from scripts/install-tools.sh on PATH. */
export const SPAWN_OPTIONS = {
  encoding: "utf8",
  maxBuffer: 2 ** 28,
  env: { ...process.env, PATH: [resolve(".cache/bin"), process.env.PATH].join(delimiter) },
} as const;

export async function saveBundle(bundle: Bundle): Promise<string> {
  const file = join(createScratchDirectory(), "bundle.tar.gz");
  await writeFile(file, await packBundle(bundle));
  return file;
}

export const LISTS: PolicySource["lists"] = {
  internal: [
    { id: "7", name: "Viktor Baranov", account: "gb33 bukb 2020", kind: "person" },
    { id: "8", name: 'Line\u2028"Break"\n \u{20000}', account: "\u{20000}1", kind: "" },
    { id: "9", name: "", account: "\ufa0e2", kind: "organisation" },
    { id: "10", name: "No Account Ltd", account: "", kind: "organisation" },
  ],
};
