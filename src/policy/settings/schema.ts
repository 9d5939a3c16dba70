import { posix } from "node:path";
import { domainToASCII } from "node:url";
import { z } from "zod";
import type { JsonObject } from "../../shared/json.ts";
import { getDecimalPlaces, MAX_PRECISION } from "../../gate/payments/money.ts";
import { exponentSchema, paymentSchema } from "../mapping/schema.ts";
import { createSectionSchema } from "../../shared/yaml-file.ts";
import { amount, createCountSchema, currency, decimal, limits } from "./values.ts";
import { createListSchema, createPatternSchema, nameSchema } from "../../shared/yaml-values.ts";
import {
  defaultToEmpty,
  createDurationSchema,
  textSchema,
  toolNameSchema,
  createParsedSchema,
} from "../../shared/yaml-values.ts";
import { pointer } from "./values.ts";
import { aliasesSchema, delegationsSchema } from "./people.ts";

// The schema of policy.yaml, with its defaults. Editors display the descriptions.

const scopes = defaultToEmpty(createListSchema(textSchema), []);

const budget = createSectionSchema({
  per: createListSchema(z.enum(["agent", "principal", "payee", "account", "direction"]))
    .prefault([])
    .describe("The dimensions that each get a separate budget. Omit it for one shared budget."),
  window: createDurationSchema().describe("A rolling window, such as 1h or 30d. At most 366d."),
  count: createCountSchema(0).optional().describe("The maximum number of calls in the window."),
  value: limits.optional().describe("The maximum amount for each currency. A currency that is not listed is denied."),
  total: amount.optional().describe("The maximum amount over all currencies, converted by `rates`."),
});

const root = createPatternSchema(/^\/[^*\0]*$/, "an absolute path without wildcards").transform(
  (path) => posix.normalize(path).replace(/(?<=.)\/$/, ""), // prettier-ignore
);

const domain = createPatternSchema(
  /^(?:\*\.)?[^\s*/:@?#\\]+$|^\[[\da-f:.]+\]$/i,
  "a host such as example.com or *.example.com",
)
  .transform((host) => (host.startsWith("*.") ? "*." : "") + domainToASCII(host.replace(/^\*\.|\.$/g, "")))
  .refine((host) => !/^(?:\*\.[^.]*)?$/.test(host), "has a host that is not valid, or a whole top-level domain.");

const createFlagSchema = (description: string): z.ZodType<boolean> => z.boolean().default(false).describe(description);

const optionalLocation = z
  .boolean()
  .optional()
  .describe("A call may omit the argument. Set it only if the tool then uses no default location.");

const observeUntil = z.iso
  .date("is not a real date written as YYYY-MM-DD.")
  .optional()
  .describe("Until this day, calls that would be denied or held are allowed and recorded. At most 90 days ahead.");

export const toolSchema = createSectionSchema({
  surface: toolNameSchema.describe("The tool server that provides the tool. A credential is valid for one surface."),
  tier: z.enum(["read", "draft", "write", "high_impact"]).describe("high_impact always needs a person."),
  scope: textSchema.describe("The scope that both the agent class and the principal must have, as resource.verb."),
  pin: createPatternSchema(/^sha256:[\da-f]{64}$/, 'a hash as "warden policy pin" writes it')
    .optional()
    .describe("The hash of the tool's MCP definition. The proxy withholds a tool whose definition differs."),
  calls_per_minute: createCountSchema().optional().describe("The cap for each agent. Denied calls count too."),
  args: (z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>)
    .default({ type: "object", properties: {} })
    .describe("A JSON Schema. Where it lists properties, others are refused."),
  secret: createListSchema(pointer).prefault([]).describe("Arguments that are logged only as keyed hashes."),
  payment: paymentSchema.optional().describe("How the payment is read from the arguments and the facts."),
  unknown_payee: z.enum(["deny", "review"]).optional().describe("When the payee does not exist. Default: deny."),
  require_reference: createFlagSchema("Deny a payment that comes without the reference fact."),
  approval_above: limits.optional().describe("Above this, or in a currency not listed, a person must approve."),
  approvers: createListSchema(
    createSectionSchema({
      above: limits.optional().describe("Leave it out for every call."),
      count: createCountSchema().default(1).describe("How many different people."),
      groups: createListSchema(nameSchema).prefault([]).describe("Each approver must be in one of these."),
    }),
  )
    .prefault([])
    .describe("Who must approve a call that goes to review. Every rule that applies must be met."),
  budgets: createListSchema(budget).prefault([]).describe("A breach is denied and degrades the agent."),
  figures: createListSchema(
    createSectionSchema({
      arg: pointer,
      source: nameSchema,
      tolerance: defaultToEmpty(createSectionSchema({ absolute: decimal.default("0"), percent: decimal.default("0") })),
    }),
  )
    .prefault([])
    .describe("Arguments that the agent computed, and the fact source that recomputes each."),
  paths: createListSchema(
    createSectionSchema({ arg: pointer, roots: createListSchema(root), optional: optionalLocation }),
  )
    .prefault([])
    .describe("Path arguments and the directories that they must stay within."),
  urls: createListSchema(
    createSectionSchema({
      arg: pointer,
      domains: createListSchema(domain),
      schemes: createListSchema(createPatternSchema(/^[a-z][a-z\d+.-]*$/, "a scheme such as https")).prefault([
        "https",
      ]),
      optional: optionalLocation,
    }),
  )
    .prefault([])
    .describe("URL arguments and the hosts that they may name."),
  returns_outside_text: createFlagSchema("The tool's response contains text from untrusted parties."),
  returns_private_data: createFlagSchema("The tool's response contains private data."),
  sends_out: createFlagSchema("The tool can send data to external parties."),
  evidence_max_age: createDurationSchema()
    .optional()
    .describe("The call must cite evidence from its run, none older than this."),
  observe_until: observeUntil,
  variants: z.array(z.unknown()).optional(),
});

const TOOL_LEVEL_KEYS = ["surface", "calls_per_minute", "observe_until", "pin", "variants"];

/** The settings that a variant may give. */
export const VARIANT_KEYS = Object.keys(toolSchema.shape).filter((key) => !TOOL_LEVEL_KEYS.includes(key));

const conditionValue = z
  .union([z.string(), z.boolean().transform(String), z.null()], "must be a single value, or a list of them.")
  .meta({ type: ["string", "number", "boolean", "null"] });

export const conditionSchema = z
  .record(
    pointer,
    z.preprocess((value) => [value].flat(), z.array(conditionValue).min(1, "is empty.")).meta({ orItem: true }),
  )
  .describe("The values that select the variant, by JSON pointer. null selects an absent argument.");

/** Decimal places beyond these would leave too few of the 15 digits of an amount for whole units. */
const DEFAULT_MAX_PRECISION = 8;

const assetSchema = createSectionSchema({
  exponent: exponentSchema.describe("The decimal places of the asset's smallest unit, such as 18 for ETH."),
  precision: createCountSchema(0)
    .refine((places) => places <= MAX_PRECISION, `is more than ${MAX_PRECISION}.`)
    .optional()
    .describe("The decimal places that are counted. A finer amount is rounded up. Default: `exponent`, at most 8."),
}).transform(({ exponent, precision = Math.min(exponent, DEFAULT_MAX_PRECISION) }) => ({ exponent, precision }));

const assetCode = createPatternSchema(
  /^[A-Z][A-Z\d.]{1,11}$/,
  "a code of 2 to 12 capital letters, digits and points",
).refine(
  (code) => getDecimalPlaces(code) === undefined,
  "is an ISO 4217 currency already. For a provider's own minor unit, use \"exponents\" in the tool's payment.",
);

export type ToolSection = z.output<typeof toolSchema>;
export type BudgetSection = z.output<typeof budget>;

const actions = z.enum(["deny", "review", "off"]);
const review = actions.default("review");

const minutes = createParsedSchema((time) => {
  const [, hour, minute] = /^([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)$/.exec(time) ?? [];
  return hour ? Number(hour) * 60 + Number(minute) : `has "${time}", which is not a time of day such as 17:30.`;
});

export const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const weekday = createParsedSchema((day) => {
  const dayIndex = WEEKDAYS.findIndex((fullName, index) =>
    [fullName, fullName.slice(0, 3), String(index + 1)].some(
      (spelling) => spelling.toLowerCase() === day.toLowerCase(),
    ),
  );
  return dayIndex < 0 ? `has "${day}", which is not a day such as mon.` : dayIndex + 1;
}).meta({ type: ["string", "number"] });

function isTimeZone(timeZone: string): boolean {
  try {
    // Reject UTC offsets: only some JavaScript engines accept them, and a policy must load on every replica.
    return /^[a-z]/i.test(timeZone) && Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

/** Each section is validated separately, so that an error in one does not hide errors in another. */
export const SECTIONS = {
  observe_until: observeUntil,
  agents: defaultToEmpty(z.record(nameSchema, scopes)).describe("Each agent class and its scopes."),
  principals: defaultToEmpty(z.record(nameSchema, scopes)).describe(
    "People's scopes, when no authorization service is set.",
  ),
  aliases: aliasesSchema,
  bounded_scopes: defaultToEmpty(
    z.record(textSchema, createSectionSchema({ grants: textSchema, below: limits })),
  ).describe("Scopes that grant another scope for payments below an amount."),
  budgets: defaultToEmpty(createListSchema(budget), []).describe(
    "Budgets that count the calls of every payment tool together.",
  ),
  currencies: z
    .record(assetCode, assetSchema)
    .nullish()
    .transform((assets) => assets ?? undefined)
    .describe("Assets outside ISO 4217."),
  recurring: createListSchema(createSectionSchema({ payee: textSchema, amount, every: createDurationSchema() }))
    .nullish()
    .transform((rules) => rules?.map(({ payee, amount: limit, every }) => ({ payee, ...limit, every })))
    .describe("Payments that are not duplicates once `every` has passed since the last one."),
  rates: defaultToEmpty(
    z.record(
      currency,
      decimal.refine((rate) => Number(rate) !== 0, "cannot be zero."),
    ),
  ).describe("The value of each currency in one common unit, for budgets with a total."),
  controls: defaultToEmpty(
    createSectionSchema({
      duplicate: defaultToEmpty(
        createSectionSchema({
          action: review,
          window: createDurationSchema().prefault("90d"),
          window_without_reference: createDurationSchema().prefault("24h"),
        }),
      ).describe("The same payee, amount and reference under a new key."),
      split: defaultToEmpty(
        createSectionSchema({ action: review, window: createDurationSchema().prefault("24h") }),
      ).describe("The threshold applies to the unapproved total to one payee."),
      payee_changed: defaultToEmpty(createSectionSchema({ action: review })).describe(
        "The first payment after the details changed.",
      ),
      cleared_funds: defaultToEmpty(createSectionSchema({ action: actions.default("deny") })).describe(
        "Funds must cover the payment.",
      ),
      instructions: defaultToEmpty(createSectionSchema({ action: review })).describe(
        "A write in a run that read injected instructions.",
      ),
      exfiltration: defaultToEmpty(createSectionSchema({ action: review })).describe(
        "Sending out after private and untrusted reads.",
      ),
    }),
  ).describe("The payment and evidence controls. All are on by default."),
  clearances: defaultToEmpty(
    createListSchema(
      createSectionSchema({ payee: textSchema, list: textSchema, entry: textSchema, reason: textSchema }),
    ),
    [],
  ).describe("Payees whose name compliance has cleared against one list entry."),
  calendar: defaultToEmpty(
    createSectionSchema({
      time_zone: z.string().refine(isTimeZone, "is not an IANA time zone such as Europe/London.").default("UTC"),
      business_hours: defaultToEmpty(
        createSectionSchema({
          from: minutes.prefault("09:00"),
          to: minutes.prefault("17:00"),
          days: createListSchema(weekday).default([1, 2, 3, 4, 5]),
        }),
      ),
      holidays: defaultToEmpty(
        createListSchema(z.iso.date("has a date that is not a real one written as YYYY-MM-DD.")),
        [],
      ),
    }),
  ).describe("The calendar facts that rules get."),
  approvals: defaultToEmpty(
    createSectionSchema({
      expire_after: createDurationSchema().prefault("24h"),
      max_pending_per_agent: createCountSchema().default(100),
      groups: defaultToEmpty(z.record(nameSchema, createListSchema(nameSchema))).describe(
        "Members, beside the groups that a token names.",
      ),
      delegations: delegationsSchema,
      escalate_after: createDurationSchema().prefault("1h"),
      escalate_to: createListSchema(nameSchema)
        .prefault([])
        .describe("The groups that a waiting approval passes to, in turn."),
    }),
  ).describe("How long approvals wait, and who gives them."),
  runs: defaultToEmpty(
    createSectionSchema({
      max_calls: createCountSchema().default(5000),
      max_denials: createCountSchema().default(100),
      max_duration: createDurationSchema().prefault("24h"),
      max_repeats: createCountSchema().default(50),
    }),
  ).describe("The limits that end a run."),
  holds: defaultToEmpty(createSectionSchema({ unresolved_after: createDurationSchema().prefault("15m") })).describe(
    "When a missing result is reported.",
  ),
  retention: defaultToEmpty(createSectionSchema({ keys: createDurationSchema(3660).prefault("400d") })).describe(
    "How long a settled key is retained.",
  ),
  publishing: defaultToEmpty(
    createSectionSchema({ second_admin: createFlagSchema("Two different admins must publish a version.") }),
  ),
};

export type Sections = { [Key in keyof typeof SECTIONS]: z.output<(typeof SECTIONS)[Key]> };

/** The JSON Schema that editors use to complete and check policy.yaml. */
export function buildEditorSchema(): object {
  const variantSettings = Object.entries(toolSchema.partial().shape).filter(([key]) => VARIANT_KEYS.includes(key));
  const variantSchema = createSectionSchema({ when: conditionSchema, ...Object.fromEntries(variantSettings) });
  const editorToolSchema = toolSchema.partial({ tier: true, scope: true }).extend({
    variants: z.array(variantSchema).optional().describe("The tool's operations. The first that matches applies."),
  });
  const policySchema = createSectionSchema({
    ...SECTIONS,
    tools: z.record(toolNameSchema, editorToolSchema).describe("The tools that exist."),
  });
  return z.toJSONSchema(policySchema.meta({ title: "Warden policy.yaml" }), {
    io: "input",
    target: "draft-7",
    override({ jsonSchema }) {
      if (!jsonSchema.orItem || !jsonSchema.items) return;
      jsonSchema.anyOf = [{ type: "array", items: jsonSchema.items }, jsonSchema.items as z.core.JSONSchema.JSONSchema];
      delete jsonSchema.orItem;
      delete jsonSchema.type;
      delete jsonSchema.items;
    },
  });
}
