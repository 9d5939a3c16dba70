import { z } from "zod";
import { FINDING_KINDS, FindingSchema, SummarySchema } from "../../analysis/reconcile/schema.ts";
import { getReport, listFindings, listReports } from "../../app/statements/reports.ts";
import { FindingCountSchema, FindingReviewSchema } from "../../app/statements/review-schema.ts";
import { countFindings, reviewFinding } from "../../app/statements/reviews.ts";
import { reconcileUpload } from "../../app/statements/upload.ts";
import { defineRoute, type Route } from "../route.ts";
import { ActionReason, createPageSchema, pagingFields } from "../schemas.ts";

const roles = ["auditor", "admin"] as const;
const optionalText = z.string().min(1).max(255).optional();

const Report = SummarySchema.extend({ id: z.int(), uploaded_by: z.string(), uploaded_at: z.string() });
const KeyedFinding = FindingSchema.extend({ key: z.string().describe("The key of the finding's alert.") });

const UploadQuery = z.strictObject({
  name: optionalText.default("statement").describe("The file's name, for messages."),
  from: optionalText,
  to: optionalText,
  tz: optionalText,
  days: z.coerce.number().int().min(1).max(3660).default(5),
  account: optionalText,
  currency: optionalText,
  payments: z.enum(["debit", "credit", "negative", "positive"]).optional(),
  decimal: z.enum(["point", "comma"]).optional(),
  date_order: z.enum(["dmy", "mdy"]).optional(),
  encoding: optionalText,
  column: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .describe("COLUMN=HEADING. It may be repeated."),
  resolve_holds: z.enum(["true", "false"]).default("false").describe("Needs the role admin."),
});

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/statements",
    summary: "Reconcile a statement. The body is the file's bytes, up to 1 GiB",
    roles,
    rawBodyType: "application/octet-stream",
    query: UploadQuery,
    responseType: Report.extend({
      findings: z.array(KeyedFinding),
      skipped: z.array(z.object({ line: z.int(), why: z.string() })),
      alerts_raised: z.int(),
      resolved: z
        .object({
          succeeded: z.int(),
          returned: z.int(),
          refused: z.array(z.object({ decision: z.string(), message: z.string() })),
        })
        .optional(),
    }),
    handle: ({ services, caller, request, query: { name, date_order, column = [], resolve_holds, ...parameters } }) =>
      reconcileUpload(services, {
        name,
        content: request.iterator({ destroyOnReturn: false }),
        byteCount: Number(request.headers["content-length"]) || undefined,
        parameters: { ...parameters, dateOrder: date_order, column: [column].flat() },
        resolveHolds: resolve_holds === "true",
        caller,
        signal: services.shutdownSignal,
      }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/statements",
    summary: "List the reports of uploaded statements, newest first",
    roles,
    query: z.object(pagingFields),
    responseType: createPageSchema(Report),
    handle: ({ services, query }) => listReports(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/statements/{id}",
    summary: "The report of one uploaded statement, without its findings",
    roles,
    responseType: Report,
    handle: ({ services, params: { id = "" } }) => getReport(services, id),
  }),
  defineRoute({
    method: "get",
    path: "/v1/statements/{id}/findings",
    summary: "List the findings of one uploaded statement",
    roles,
    query: z.object({
      ...pagingFields,
      kind: z.enum(FINDING_KINDS).optional(),
      state: FindingReviewSchema.shape.state.optional(),
    }),
    responseType: createPageSchema(KeyedFinding.extend({ review: FindingReviewSchema.optional() })),
    handle: ({ services, params: { id = "" }, query }) => listFindings(services, id, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/statements/{id}/counts",
    summary: "Count the findings of one uploaded statement, and those still open, by kind",
    roles,
    responseType: z.object({ items: z.array(FindingCountSchema) }),
    handle: async ({ services, params: { id = "" } }) => ({
      items: await countFindings(services, (await getReport(services, id)).id),
    }),
  }),
  defineRoute({
    method: "post",
    path: "/v1/statements/{id}/findings/{key}/review",
    summary: "Mark a finding as reviewed, or open it again",
    roles,
    body: z.strictObject({ state: FindingReviewSchema.shape.state, note: ActionReason }),
    responseType: FindingReviewSchema,
    handle: async ({ services, caller, params: { id = "", key = "" }, body }) =>
      reviewFinding(services, (await getReport(services, id)).id, key, { ...body, by: caller.subject }),
  }),
];
