import { z } from "zod";
import { WardenError } from "../../shared/errors.ts";
import type { Event } from "../../gate/events.ts";
import { toCanonicalAccount, toIdentifierKey } from "../../gate/payments/account.ts";
import { normalizeIdentifier } from "../../shared/text.ts";
import type { Clause } from "../../audit-store/indexes/lookup.ts";
import type { Field } from "../../audit-store/indexes/terms.ts";
import { parsePeriod } from "./time.ts";
import type { AuditView } from "./view.ts";

export const MAX_PAGE_SIZE = 1000;
const MAX_VALUES = 20;

const TYPES = [
  ...["decision", "resend", "refusal", "result", "approval", "stop", "lift", "restore", "clearance", "unresolved"],
  ...["record", "prompt", "evidence", "artifact", "erasure", "policy", "withdrawal", "alert", "heartbeat"],
  ...["revocation", "preview", "acknowledgement", "return", "correction", "all"],
];

/** A parameter that may be repeated, to find events with any of its values. */
function createRepeatableParameter(
  value: z.ZodType<string>,
  description: string,
): z.ZodType<string | string[] | undefined> {
  return z
    .union([value, z.array(value).max(MAX_VALUES)])
    .optional()
    .describe(description);
}

function createChoiceSchema(names: string[]): z.ZodType<string> {
  return z.string().refine((name) => names.includes(name), `must be one of ${names.join(", ")}`);
}

const amount = z
  .string()
  .regex(/^-?\d{1,15}(\.\d{1,12})?$/, "must be a plain decimal such as 1250.00")
  .optional();

export const periodShape = {
  from: z.string().optional().describe("A date, a time, a month, or an age such as 24h."),
  to: z.string().optional().describe("Like `from`. A date or a month is included whole; a time is not included."),
  tz: z.string().default("UTC").describe("The IANA zone of `from` and `to`."),
};

export const searchQuerySchema = z.strictObject({
  ...periodShape,
  type: createRepeatableParameter(
    createChoiceSchema(TYPES),
    "The type of event, or `all`. `return` and `correction` are kinds of result. By default, decisions, or results with `ledger_ref`.",
  ),
  agent: createRepeatableParameter(z.string(), "The agent."),
  person: createRepeatableParameter(
    z.string(),
    "The person whom the agent acted for or, for other events, whoever acted.",
  ),
  run: createRepeatableParameter(z.string(), "The run."),
  tool: createRepeatableParameter(z.string(), "The tool."),
  outcome: createRepeatableParameter(createChoiceSchema(["allow", "deny", "review", "duplicate"]), "The outcome."),
  observed: createRepeatableParameter(
    createChoiceSchema(["deny", "review"]),
    "The outcome that enforcement would have given to a call that observe mode allowed.",
  ),
  reason: createRepeatableParameter(
    z.string(),
    "A reason's code, including the reasons that observe mode did not enforce.",
  ),
  ledger_ref: createRepeatableParameter(z.string(), "A result's ledger reference. Spacing and case do not count."),
  payee: createRepeatableParameter(
    z.string(),
    "The payee's whole account, as an IBAN or a national number, or whole name. Spacing and case do not count.",
  ),
  currency: createRepeatableParameter(z.string(), "The payment's currency."),
  policy_version: createRepeatableParameter(z.string(), "The policy's version."),
  amount: amount.describe("Exactly this, in major units."),
  min_amount: amount.describe("At least this, in major units."),
  max_amount: amount.describe("At most this, in major units."),
  count: z.enum(["true", "false"]).optional().describe("With true, the response has `total`."),
  order: z.enum(["newest", "oldest"]).default("newest"),
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(50),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, "must be the `next` of an earlier page")
    .optional(),
});

export type SearchQuery = z.output<typeof searchQuerySchema>;

export interface Page {
  items: Event[];
  /** The cursor of the next page, or null on the last page. New events never shift a page. */
  next: string | null;
  /** With `count`: the number of matches on all pages. */
  total?: number;
}

function buildClauses(query: SearchQuery): Clause[] {
  const clauses: Clause[] = [];
  const addClause = (
    field: Field,
    parameter: string | string[] | undefined,
    normalizeValue = (value: string): string | string[] => value,
  ): void => {
    if (parameter !== undefined) clauses.push({ field, values: [parameter].flat().flatMap(normalizeValue) });
  };
  const types = [query.type ?? (query.ledger_ref === undefined ? "decision" : "result")].flat();
  if (!types.includes("all")) addClause("type", types);
  for (const field of ["agent", "person", "run", "tool", "outcome", "observed", "reason"] as const)
    addClause(field, query[field]);
  addClause("payee", query.payee, (payee) => [
    ...new Set([normalizeIdentifier(payee), toIdentifierKey(payee), toCanonicalAccount(payee)]),
  ]);
  addClause("ledger_ref", query.ledger_ref, normalizeIdentifier);
  addClause("currency", query.currency, (code) => code.toUpperCase());
  addClause("version", query.policy_version);
  return clauses;
}

export async function searchEvents(view: AuditView, query: SearchQuery, nowMs = Date.now()): Promise<Page> {
  if (query.amount !== undefined && (query.min_amount ?? query.max_amount) !== undefined) {
    throw new WardenError(
      "invalid_query",
      `amount (${query.amount}) cannot be combined with min_amount or max_amount. Give an exact amount or a range, not both.`,
    );
  }
  const [min, max] = [query.min_amount, query.max_amount].map((bound) => {
    const text = bound ?? query.amount;
    return text === undefined ? undefined : Number(text);
  });
  if (min !== undefined && max !== undefined && min > max) {
    throw new WardenError("invalid_query", `min_amount (${min}) is greater than max_amount (${max}).`);
  }
  const { fromMs, toMs } = parsePeriod(query, query.tz, nowMs);
  const periodRange = await view.findRange(fromMs, toMs);
  const range = { ...periodRange };
  const newestFirst = query.order === "newest";
  if (query.cursor !== undefined) {
    if (newestFirst) range.end = Math.min(range.end, Number(query.cursor));
    else range.first = Math.max(range.first, Number(query.cursor) + 1);
  }
  const criteria = { clauses: buildClauses(query), amount: (min ?? max) === undefined ? undefined : { min, max } };
  const events = await view.find({ ...range, ...criteria, newestFirst }, query.limit + 1);
  const items = events.slice(0, query.limit);
  const next = events.length > query.limit ? String(items.at(-1)!.seq) : null;
  if (query.count !== "true") return { items, next };
  const isOnlyPage = next === null && query.cursor === undefined;
  return { items, next, total: isOnlyPage ? items.length : await view.count(criteria, periodRange) };
}
