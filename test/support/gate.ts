import type { Call } from "../../src/gate/call.ts";
import type { Event } from "../../src/gate/events.ts";
import { executeCommand, type Command } from "../../src/gate/commands/execute.ts";
import { inspectCall } from "../../src/gate/decision/inspect.ts";
import { MemoryState } from "../../src/gate/state/memory-state.ts";
import { prepareCall } from "../../src/gate/decision/prepare.ts";
import { buildBundle, loadPolicy } from "../../src/policy/bundle/index.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";

export function buildBundleFromYaml(yaml: string) {
  return buildBundle({ settings: parseSettings(yaml), yaml, lists: {}, rego: {} });
}

/**
 * The two tools of the contract tests and two more. `transfer` replaces the payment tool's limits, and `top` adds
 * settings.
 */
export function buildPaymentsYaml({ transfer = "", top = "" } = {}): string {
  const limits =
    transfer ||
    `approval_above: [USD 1000.00, JPY 150000]
    budgets: [{ per: [agent], window: 1h, count: 20, value: [USD 5000.00, JPY 750000] }]`;
  return `
agents:
  payables: [invoices.read, payments.initiate, payments.draft, secrets.rotate]
principals:
  alice: [invoices.read, payments.initiate, payments.draft, secrets.rotate]
  bruno: [invoices.read, payments.initiate]
tools:
  invoices.read:
    { surface: payments, tier: read, scope: invoices.read, args: { type: object, properties: { id: { type: string } }, required: [id] } }
  transfers.draft: { surface: payments, tier: draft, scope: payments.draft, args: { type: object } }
  secrets.rotate:
    surface: payments
    tier: high_impact
    scope: secrets.rotate
    args: { type: object, properties: { password: { type: string } }, required: [password] }
    secret: [/password]
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    args:
      type: object
      properties:
        { from: { type: string }, to: { type: string }, amount: { type: [string, number] },
          currency: { type: string }, invoice: { type: string }, memo: { type: string } }
      required: [from, to, amount, currency]
    payment: { amount: /amount, unit: major, currency: /currency, account: /from, payee: /to, reference: /invoice }
    ${limits}
${top}
`;
}

export function createTestCall(call: object): Call {
  const identity = { agent: "agent-1", agent_class: "payables", principal: "alice", run: "run-1", surface: "payments" };
  return { ...identity, caller: "tools", tool: "invoices.read", args: {}, facts: {}, ...call };
}

/** Creates an in-memory gate with a clock that the test advances. */
export async function createTestGate(yaml: string) {
  const policy = await loadPolicy(await buildBundleFromYaml(yaml));
  const context = { state: new MemoryState(), policy, seq: 0, now: Date.UTC(2026, 2, 2, 12) };
  const events: Event[] = [];
  function runCommand(command: Command): any {
    const { event, result, error } = executeCommand(command, context);
    if (event) context.seq = events.push(event);
    return error ?? result;
  }
  async function publishYaml(nextYaml: string, by = "admin") {
    const loaded = await loadPolicy(await buildBundleFromYaml(nextYaml));
    const result = runCommand({ type: "activate", policy: loaded, by, reason: "test" });
    if (result.state === "active") context.policy = loaded;
    return result;
  }
  await publishYaml(yaml);
  const computeFakeHash = (text: string) => `h${Buffer.from(text).reduce((sum, byte) => (sum * 31 + byte) % 1e9, 7)}`;
  return {
    context,
    events,
    runCommand,
    publishYaml,
    advanceClock: (ms: number) => (context.now += ms),
    decide: (call: object, identity = {}) =>
      runCommand({
        type: "decide",
        prepared: prepareCall(
          inspectCall(createTestCall({ ...call, ...identity }), context.policy, computeFakeHash),
          context.policy,
        ),
      }),
    reportResult: (decision: string, status: any, ledger_ref?: string) =>
      runCommand({ type: "result", decision, status, ledger_ref, by: "tools", surface: "payments" }),
    approve: (approval: string, by = "carol", groups: string[] = []) =>
      runCommand({ type: "approve", approval, by, groups }),
  };
}
