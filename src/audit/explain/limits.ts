import type { DecisionEvent } from "../../gate/events.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { formatMoney, getDecimalPlaces } from "../../gate/payments/money.ts";
import type { Settings } from "../../gate/settings.ts";
import { describeSettings } from "../../policy/describe.ts";
import type { Limits, Scope } from "./schema.ts";

/** Returns the limits of the call's tool, with the usage recorded in the decision. */
export function describeLimits(call: DecisionEvent, settings: Settings): Limits | null {
  const name = call.variant ?? call.tool;
  // The usage of a batch's first item is the usage before the batch.
  const [payment, usage] = [call.items?.[0]?.payment ?? call.payment, { ...call.usage, ...call.usage.items?.[0] }];
  const tool = getOwnProperty(settings.tools, name);
  if (!tool) return null;
  const currency = payment?.currency ?? "";
  const formatOptionalMoney = (minor: number | undefined, code: string): string | null =>
    minor === undefined ? null : formatMoney(minor, code, getDecimalPlaces(code, settings.currencies));
  const described = describeSettings({
    ...settings,
    tools: { [name]: tool },
    agents: {},
    principals: {},
    clearances: [],
  });
  return {
    tier: tool.tier,
    approval_above: getOwnProperty(tool.approval_above ?? {}, currency)?.text ?? null,
    calls_per_minute: tool.calls_per_minute === undefined ? null : { limit: tool.calls_per_minute, used: usage.calls },
    budgets: tool.budgets.map(({ per, window, all_tools, count, value, total }, index) => {
      const used = usage.budgets?.[index];
      const totalWithCall = (usage.items?.at(-1) ?? usage).budgets?.[index]?.total_with_call;
      return {
        per,
        window: window.text,
        all_tools,
        count: count === undefined ? null : { limit: count, used: used?.count ?? null },
        value: value
          ? { limit: getOwnProperty(value, currency)?.text ?? null, used: formatOptionalMoney(used?.minor, currency) }
          : null,
        total: total ? { limit: total.text, with_call: formatOptionalMoney(totalWithCall, total.currency) } : null,
      };
    }),
    statements: described.find(({ subject }) => subject === name)?.statements ?? [],
  };
}

/** Lists the scopes of the agent's class and of its principal that grant the tool's required scope. */
export function describeScopeGrants(
  { scope, agent_class, principal, entitlements }: DecisionEvent,
  settings: Settings,
): Scope | null {
  if (scope === null) return null;
  const listGrantingScopes = (heldScopes: string[]): string[] =>
    heldScopes.flatMap((name) => {
      if (name === scope) return [name];
      const bounded = getOwnProperty(settings.bounded_scopes, name);
      if (bounded?.grants !== scope) return [];
      return [
        `${name} (below ${Object.values(bounded.below)
          .map(({ text }) => text)
          .join(" or ")})`,
      ];
    });
  return {
    needed: scope,
    agent_class: listGrantingScopes(Object.keys(getOwnProperty(settings.agents, agent_class) ?? {})),
    person: listGrantingScopes(entitlements ?? Object.keys(getOwnProperty(settings.principals, principal) ?? {})),
    person_from: entitlements ? "authorization_service" : "policy",
  };
}
