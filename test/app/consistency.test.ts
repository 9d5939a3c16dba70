import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { createListCheck, type ListCheck, type ListMatch } from "../../src/app/screening/list-check.ts";
import { readPolicyDirectory } from "../../src/policy/directory.ts";
import { runCli } from "../support/cli.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { getReasonCodes, createTransfer } from "../support/calls.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";

const SEED = 2027;
const LIST_CSV = "id,name,account\nE1,Vostok Shadow Trading,XX01\nE2,Orlo Petrochem,00123456\n";
const SETTINGS = `clearances:
  - { payee: ok-1, list: own, entry: E1, reason: A different company }
  - { payee: xx01, list: own, entry: E1, reason: A clearance does not apply to a listed account }
controls: { split: { action: "off" } }`;
const CLEAN_NAME = "Acme Supplies Ltd";
const LISTED_NAMES = ["Vostok Shadow Trading", "ORLO PETROCHEM", "Vostok Shaddow Trading", "Orlo Petrokem Ltd"];
const LISTED_ACCOUNTS = ["XX01", "0012 3456"];
const CLEARED_ACCOUNT = "OK 1";

let service: TestService;
let policyDirectory: string;
let checkLists: ListCheck;
let agentCount = 0;

beforeAll(async () => {
  const limits = "approval_above: USD 1000.00\n    budgets: [{ per: [agent], window: 1h, value: USD 5000.00 }]";
  policyDirectory = createPolicyDirectory(buildPaymentsYaml({ transfer: limits, top: SETTINGS }));
  mkdirSync(join(policyDirectory, "lists"));
  writeFileSync(join(policyDirectory, "lists/own.csv"), LIST_CSV);
  const { lists, settings } = await readPolicyDirectory(policyDirectory);
  checkLists = await createListCheck(lists, settings.clearances);
  service = await startService({ policy: policyDirectory });
});
afterAll(() => service?.stop());

function toOutcome(matches: ListMatch[]): string {
  return matches.some(({ exact }) => exact) ? "deny" : matches.length > 0 ? "review" : "allow";
}

/** Previews `call`, decides it, asserts that the two results are equal and returns the decision. */
async function previewAndDecide(call: object, agent: string) {
  const identity = { agent, agent_class: "payables", principal: "alice", run: `run-of-${agent}` };
  const preview = await service.callApi("admin", "POST", "/v1/policy/preview", { ...identity, ...call });
  const decision = await service.decide(call, identity);
  expect([preview.outcome, getReasonCodes(preview)]).toEqual([decision.outcome, getReasonCodes(decision)]);
  return decision;
}

test("a preview, lists check, /v1/policy/screen and /v1/decide give a payee the same outcome", async () => {
  const nameArbitrary = fc.constantFrom(CLEAN_NAME, ...LISTED_NAMES, ...LISTED_ACCOUNTS);
  const accountArbitrary = fc.oneof(
    fc.nat().map((suffix) => `ACCT-${suffix}`),
    fc.constant(CLEARED_ACCOUNT),
    fc.constantFrom(...LISTED_ACCOUNTS),
    fc.constantFrom(...LISTED_NAMES),
  );
  const observedOutcomes = new Set<string>();
  const property = fc.asyncProperty(nameArbitrary, accountArbitrary, async (name, account) => {
    // Each call has its own agent and amount, so that no budget or duplicate check applies to it.
    const call = createTransfer((++agentCount / 100).toFixed(2), { to: account });
    call.facts.payee.name = name;
    const decision = await previewAndDecide(call, `agent-${agentCount}`);
    // An account that is paid again under another name gets `payee_changed`, which does not come from the lists.
    const outcome = getReasonCodes(decision).join() === "payee_changed" ? "allow" : decision.outcome;
    const screening = await service.callApi("admin", "POST", "/v1/policy/screen", { name, account });
    const outcomes = { screen: screening.outcome, check: toOutcome(checkLists(name, account)) };
    expect(outcomes).toEqual({ screen: outcome, check: outcome });
    observedOutcomes.add(outcome);
  });
  const examples: [string, string][] = [
    [CLEAN_NAME, LISTED_NAMES[0]!],
    [LISTED_NAMES[0]!, CLEARED_ACCOUNT],
    [LISTED_NAMES[0]!, LISTED_ACCOUNTS[0]!],
  ];
  await fc.assert(property, { seed: SEED, numRuns: 120, examples });
  expect([...observedOutcomes].sort()).toEqual(["allow", "deny", "review"]);
});

test.each([
  ["no account", "", ["allow", "deny", "deny", "review", "review", "deny", "deny"]],
  ["a cleared account", CLEARED_ACCOUNT, ["allow", "allow", "deny", "allow", "review", "allow", "allow"]],
  ["a listed name as the account", "Orlo Petrochem", Array(7).fill("deny")],
])("the lists check command agrees with /v1/policy/screen for %s", async (_, account, expectedOutcomes) => {
  const names = [CLEAN_NAME, ...LISTED_NAMES, ...LISTED_ACCOUNTS];
  const accountFlags = account ? ["--account", account] : [];
  const { stdout } = await runCli(["lists", "check", "--policy", policyDirectory, "--json", ...accountFlags, ...names]);
  const commandOutcomes = stdout
    .trim()
    .split("\n")
    .map((line) => toOutcome(JSON.parse(line).matches));
  const screenings = await Promise.all(
    names.map((name) => service.callApi("admin", "POST", "/v1/policy/screen", { name, account })),
  );
  expect(commandOutcomes).toEqual(expectedOutcomes);
  expect(screenings.map(({ outcome }) => outcome)).toEqual(expectedOutcomes);
});

test("a preview and /v1/decide agree when a call with a secret argument repeats an idempotency key", async () => {
  const property = fc.asyncProperty(fc.string(), fc.constantFrom("", "secret:"), async (password, keyPrefix) => {
    const agent = `agent-${++agentCount}`;
    const call = { tool: "secrets.rotate", args: { password }, idempotency_key: `${keyPrefix}${agent}` };
    const { approval } = await previewAndDecide(call, agent);
    await service.callApi("approver", "POST", `/v1/approvals/${approval.id}/approve`, {});
    expect((await previewAndDecide(call, agent)).outcome).toBe("allow");
    expect((await previewAndDecide(call, agent)).outcome).toBe("duplicate");
    const changedCall = { ...call, args: { password: `${password}x` } };
    expect(getReasonCodes(await previewAndDecide(changedCall, agent))).toContain("idempotency_key_reused");
  });
  await fc.assert(property, { seed: SEED, numRuns: 10 });
});
