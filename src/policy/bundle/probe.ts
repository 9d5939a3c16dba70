import type { RuleInput } from "../../gate/input.ts";
import type { Policy } from "../../gate/policy.ts";
import { createBundleError } from "./format.ts";
import { POLICY_ERROR } from "../runtime/evaluator.ts";
import type { BlockedIndex } from "./lists.ts";

/** Contains a control character, so it cannot match a name in a real call or in the settings. */
const PROBE_NAME = "\u0001probe";

function createProbeInput(tool: string, identifier?: string): RuleInput {
  return {
    agent: PROBE_NAME,
    agent_class: PROBE_NAME,
    principal: PROBE_NAME,
    run: PROBE_NAME,
    tool,
    args: {},
    facts: {},
    usage: { calls: 0, degraded: false },
    approved: false,
    calendar: {
      date: "2000-01-03",
      hour: 12,
      minute: 0,
      weekday: 1,
      business_hours: true,
      month_end: false,
      quarter_end: false,
    },
    payment:
      identifier === undefined
        ? undefined
        : {
            minor: 1,
            currency: "USD",
            text: "USD 0.01",
            account: PROBE_NAME,
            payee: identifier,
            identifiers: [identifier],
            matches: [],
          },
  };
}

/** Checks that the rules run, can read the settings and lists, and deny the calls that every policy must deny. */
export function probePolicy(policy: Policy, blocked: BlockedIndex): void {
  const assertDenied = (input: RuleInput, code: string, description: string): void => {
    const { grant, deny } = policy.evaluate(input);
    if (!grant && deny.some((reason) => reason.code === code)) return;
    const policyError = deny.find((reason) => reason.code === POLICY_ERROR);
    throw createBundleError(
      policyError
        ? `on a test call with ${description}. ${policyError.message.replace(/\.$/, "")}`
        : `it does not deny ${description}`,
    );
  };
  assertDenied(createProbeInput(PROBE_NAME), "unknown_tool", "an unknown tool");
  const [blockedIdentifier] = blocked.keys();
  for (const [name, tool] of Object.entries(policy.settings.tools)) {
    assertDenied(createProbeInput(name), "agent_scope_missing", `an unknown agent class calling ${name}`);
    if (tool.payment && blockedIdentifier)
      assertDenied(createProbeInput(name, blockedIdentifier), "payee_blocked", `a listed payee paid by ${name}`);
  }
}
