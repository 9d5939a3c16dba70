import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildBundle, loadPolicy, SHIPPED_POLICY, type PolicySource } from "../../src/policy/bundle/index.ts";
import { parseSettings, PolicyError } from "../../src/policy/settings/index.ts";
import { createScratchDirectory } from "../support/scratch.ts";

export const SHIPPED_YAML = readFileSync(join(SHIPPED_POLICY, "policy.yaml"), "utf8");
export const THRESHOLD = "approval_above: [USD 1000.00, JPY 150000]";

/** Applies each replacement to the shipped policy.yaml. Throws if a `from` string does not occur in it. */
export function editShippedYaml(...changes: [from: string, to: string][]): string {
  return changes.reduce((yaml, [from, to]) => {
    if (!yaml.includes(from)) throw new Error(`The shipped policy.yaml does not contain ${JSON.stringify(from)}.`);
    return yaml.replace(from, () => to);
  }, SHIPPED_YAML);
}

export function replaceThreshold(amount: string): string {
  return editShippedYaml([THRESHOLD, `approval_above: [${amount}, JPY 150000]`]);
}

export function writeFiles(dir: string, files: Record<string, string | Buffer>): string {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  return dir;
}

export function createTestPolicyDirectory(files: Record<string, string | Buffer> = {}): string {
  return writeFiles(createScratchDirectory(), { "policy.yaml": SHIPPED_YAML, ...files });
}

export function buildBundleFromYaml(yaml: string, lists: PolicySource["lists"] = {}) {
  return buildBundle({ settings: parseSettings(yaml), yaml, lists, rego: {} });
}

export async function loadPolicyFromYaml(yaml: string, lists: PolicySource["lists"] = {}) {
  return loadPolicy(await buildBundleFromYaml(yaml, lists));
}

export function catchProblems(read: () => unknown) {
  try {
    read();
    return [];
  } catch (error) {
    if (error instanceof PolicyError) return error.problems;
    throw error;
  }
}

export function findLineNumber(text: string, substring: string): number {
  return text.slice(0, text.indexOf(substring)).split("\n").length;
}

export const CASE_DEFAULTS = `defaults:
  agent_class: payables
  principal: alice
  tool: transfers.create
  args: { from: ops, to: ACME-1, amount: "420.00", currency: USD, invoice: INV-7 }
  facts:
    account: { currency: USD, cleared: "25000.00" }
    payee: { exists: true, name: Acme Supplies Ltd }
`;

/** Uses every setting. */
export const FULL_YAML = `
agents: { payables: [invoices.read, payments.initiate, files.write], support: payments.small }
principals: { alice: [invoices.read, payments.initiate, files.write], 007: }
bounded_scopes: { payments.small: { grants: payments.initiate, below: USD 100 } }
tools:
  invoices.read: { surface: payments, tier: read, scope: invoices.read, returns_outside_text: true, returns_private_data: true }
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 30
    args: { type: object, properties: { from: {}, to: {}, amount: {}, currency: {}, invoice: {}, pin: {} } }
    secret: /pin
    payment: { amount: /amount, currency: /currency, account: { value: 0042 }, payee: /to, reference: /invoice }
    unknown_payee: review
    require_reference: true
    approval_above: USD 1,000
    approvers: [{ above: USD 2,000, count: 2, groups: treasury }]
    budgets: [{ per: [payee, agent], window: 60m, count: 20, value: [USD 5,000.00] }]
  files.send:
    surface: files
    tier: high_impact
    scope: files.write
    args: { type: object, properties: { path: { type: string }, url: { type: string }, size: { type: number } } }
    paths: { arg: /path, roots: [/data/../srv/out/] }
    urls: { arg: /url, domains: [Bücher.example, "*.example.com"] }
    figures: { arg: /size, source: store, tolerance: { percent: 0.50 } }
    sends_out: true
    evidence_max_age: 2 hours
budgets: [{ window: 1w, total: EUR 90,000 }]
rates: { EUR: 1.10, USD: 1 }
controls: { split: { action: off, window: 2d }, duplicate: { action: deny } }
clearances: [{ payee: de89 3704, list: ofac, entry: 0036, reason: Another company }]
calendar: { time_zone: Europe/London, business_hours: { from: 8:30, to: 18:00, days: [mon,Sat,7] }, holidays: [2026-12-25] }
approvals: { expire_after: 4h, max_pending_per_agent: 5, groups: { treasury: [bob, carol] }, escalate_after: 30m, escalate_to: board }
runs: { max_calls: 10,000, max_denials: 7, max_duration: 1h30m, max_repeats: 3 }
holds: { unresolved_after: 5m }
retention: { keys: 500d }
publishing: { second_admin: true }
`;
