import type { RuleInput } from "../../gate/input.ts";
import { isObject, type Json, type JsonObject } from "../../shared/json.ts";
import type { Settings, Tool } from "../../gate/settings.ts";

// The types of the data that Rego can read, for opa's type checker. `Shape` makes tsc check them against the gate's types.

type Shape<T> = string extends keyof T
  ? "any"
  : [T] extends [string]
    ? "string"
    : [T] extends [number]
      ? "number"
      : [T] extends [boolean]
        ? "boolean"
        : [T] extends [(infer Item)[]]
          ? [Shape<Item>]
          : [T] extends [object]
            ? { [Key in keyof T]-?: Shape<Exclude<T[Key], undefined>> }
            : "any";

const [string, number, boolean, any] = ["string", "number", "boolean", "any"] as const;

const INPUT: Shape<RuleInput> = {
  agent: string,
  agent_class: string,
  principal: string,
  run: string,
  tool: string,
  variant: string,
  args: any,
  facts: any,
  entitlements: [string],
  payment: {
    minor: number,
    currency: string,
    text: string,
    account: string,
    payee: string,
    reference: string,
    exponent: number,
    direction: string,
    funding: { currency: string, minor: number },
    problem: string,
    identifiers: [string],
    matches: [
      {
        list: string,
        id: string,
        name: string,
        score: number,
        exact: boolean,
        agreements: [string],
        conflicts: [string],
      },
    ],
    cleared: number,
    reference_total: number,
    reference_payee: string,
  },
  batch: {
    index: number,
    count: number,
    item: any,
    total: { minor: number, currency: string, text: string, exponent: number },
  },
  claimed: [string],
  figures: [{ arg: string, source: string, claimed: string, actual: string, as_of: string }],
  paths: [{ rule: number, path: string, problem: string }],
  urls: [{ rule: number, scheme: string, host: string, problem: string }],
  usage: {
    calls: number,
    degraded: boolean,
    exposure: { untrusted: boolean, private: boolean, instructions: boolean },
    budgets: [{ count: number, minor: number, total_with_call: number }],
    payment: {
      in_flight: number,
      reference_paid: number,
      unapproved: number,
      duplicate_of: string,
      payee_changed: boolean,
      reference_unapproved: number,
      reference_conflict: string,
      reference_payee_matches: boolean,
    },
    overflow: boolean,
    evidence: { invalid: number, oldest_ms: number },
  },
  approved: boolean,
  calendar: {
    date: string,
    hour: number,
    minute: number,
    weekday: number,
    business_hours: boolean,
    month_end: boolean,
    quarter_end: boolean,
  },
};

const duration = { ms: number, text: string };
const action = { action: string };

const TOOL: Shape<Tool> = {
  observe_until: "string",
  surface: string,
  tier: string,
  scope: string,
  pin: string,
  calls_per_minute: number,
  args: any,
  secret: [string],
  payment: {
    amount: any,
    unit: string,
    currency: any,
    account: any,
    payee: any,
    reference: any,
    items: string,
    exponents: any,
    direction: string,
    convert: boolean,
  },
  unknown_payee: string,
  require_reference: boolean,
  approval_above: any,
  approvers: [{ above: any, count: number, groups: [string] }],
  budgets: [
    {
      per: [string],
      window: duration,
      all_tools: boolean,
      tool: string,
      count: number,
      value: any,
      total: { minor: number, text: string, currency: string },
    },
  ],
  figures: [{ arg: string, source: string, tolerance: { absolute: string, percent: string } }],
  paths: [{ arg: string, roots: [string], optional: boolean }],
  urls: [{ arg: string, domains: [string], schemes: [string], optional: boolean }],
  returns_outside_text: boolean,
  returns_private_data: boolean,
  sends_out: boolean,
  evidence_max_age: duration,
  variants: [string],
  when: any,
};

const SETTINGS: Shape<Settings> = {
  observe_until: "string",
  agents: any,
  principals: any,
  aliases: any,
  bounded_scopes: any,
  tools: any,
  rates: any,
  currencies: any,
  recurring: [{ payee: string, minor: number, currency: string, text: string, every: duration }],
  controls: {
    duplicate: { ...action, window: duration, window_without_reference: duration },
    split: { ...action, window: duration },
    payee_changed: action,
    cleared_funds: action,
    instructions: action,
    exfiltration: action,
  },
  clearances: [{ payee: string, list: string, entry: string, reason: string }],
  calendar: { time_zone: string, business_hours: { from: number, to: number, days: [number] }, holidays: [string] },
  approvals: {
    expire_after: duration,
    max_pending_per_agent: number,
    groups: any,
    escalate_after: duration,
    escalate_to: [string],
    delegations: [{ from: string, to: string, until: string }],
  },
  runs: { max_calls: number, max_denials: number, max_duration: duration, max_repeats: number },
  holds: { unresolved_after: duration },
  retention: { keys: duration },
  publishing: { second_admin: boolean },
};

function toJsonSchema(shape: Json | undefined): JsonObject {
  if (Array.isArray(shape)) return { type: "array", items: toJsonSchema(shape[0]) };
  if (!isObject(shape)) return shape === any ? {} : { type: shape };
  const properties = Object.entries(shape).map(([key, child]) => [key, toJsonSchema(child)] as const);
  return { type: "object", properties: Object.fromEntries(properties) };
}

/** Returns the union of the argument names of all `tools`, or "any" if a tool may accept unlisted arguments. */
function getArgsShape(tools: Tool[]): Json {
  const extensionKeywords = [
    "additionalProperties",
    "patternProperties",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "if",
    "dependentSchemas",
  ];
  const listed = tools.map(({ args }) =>
    extensionKeywords.some((keyword) => args[keyword]) ? undefined : args.properties,
  );
  if (!listed.every(isObject)) return any;
  return Object.fromEntries(listed.flatMap((properties) => Object.keys(properties).map((name) => [name, any])));
}

/** opa cannot type the values of a map, so the currencies are listed. Arithmetic on a rate is then a compile error. */
function getRatesShape({ rates }: Settings): Json {
  const currencies = Object.keys(rates);
  return currencies.length === 0 ? any : Object.fromEntries(currencies.map((currency) => [currency, string]));
}

/** Returns the JSON Schemas, keyed by the name that follows `schema.` in an annotation. */
export function buildTypeSchemas(settings: Settings): Record<"input" | "settings" | "tool", JsonObject> {
  return {
    input: toJsonSchema({ ...INPUT, args: getArgsShape(Object.values(settings.tools)) }),
    settings: toJsonSchema({ ...SETTINGS, rates: getRatesShape(settings) }),
    tool: toJsonSchema(TOOL),
  };
}
