import { z } from "zod";
import {
  getContextForApproval,
  getDecisionExplanation,
  getObservedReport,
  getOverviewReport,
  getWeeklyDriftReport,
  listAlerts,
  listResultChanges,
  listRevocations,
  REPORT_SCHEMAS,
  searchAuditLog,
} from "../../app/audit/reports.ts";
import { contextSchema, eventSchema, explanationSchema } from "../../audit/explain/schema.ts";
import type { Role } from "../../identity/index.ts";
import { defineRoute, type Route } from "../route.ts";
import { createPageSchema, pagingFields, Payment } from "../schemas.ts";

/** Aggregates contain no payee and no prompt, so admins may read them too. */
const AGGREGATE_READER_ROLES: Role[] = ["auditor", "admin"];

export const routes: Route[] = [
  defineRoute({
    method: "get",
    path: "/v1/audit/search",
    summary: "Search the log, a page at a time",
    roles: ["auditor"],
    query: REPORT_SCHEMAS.search.query,
    responseType: z.object({
      items: z.array(eventSchema),
      next: z.string().nullable().describe("The next page's `cursor`."),
      total: z.int().optional().describe("With `count=true`: the number of matches on all pages."),
    }),
    handle: ({ services, query }) => searchAuditLog(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/why",
    summary: "Explain one decision",
    roles: ["auditor"],
    query: z.strictObject({
      ref: z.string().min(1).describe("A ledger reference, or a decision's or an approval's id."),
    }),
    responseType: explanationSchema,
    handle: ({ services, query }) => getDecisionExplanation(services, query.ref),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/overview",
    summary: "Count outcomes and total their value over time",
    roles: AGGREGATE_READER_ROLES,
    query: REPORT_SCHEMAS.overview.query,
    responseType: REPORT_SCHEMAS.overview.result,
    handle: ({ services, query }) => getOverviewReport(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/drift",
    summary: "Show each tool's deny and review rates week over week",
    roles: AGGREGATE_READER_ROLES,
    query: REPORT_SCHEMAS.drift.query,
    responseType: REPORT_SCHEMAS.drift.result,
    handle: ({ services, query }) => getWeeklyDriftReport(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/observed",
    summary: "Count the calls that observe mode allowed and enforcement would have stopped",
    roles: AGGREGATE_READER_ROLES,
    query: REPORT_SCHEMAS.observed.query,
    responseType: REPORT_SCHEMAS.observed.result,
    handle: ({ services, query }) => getObservedReport(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/alerts",
    summary: "List the latest alerts",
    roles: AGGREGATE_READER_ROLES,
    query: z.strictObject({ limit: REPORT_SCHEMAS.search.query.shape.limit }),
    responseType: z.object({ items: z.array(eventSchema) }),
    handle: async ({ services, query }) => ({ items: await listAlerts(services, query.limit) }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/returns",
    summary: "List returns and corrections with their payments, newest first",
    roles: ["auditor", "admin"],
    query: z.strictObject({ type: z.enum(["return", "correction"]).optional(), ...pagingFields }),
    responseType: createPageSchema(
      z.object({
        event: eventSchema,
        tool: z.string(),
        payments: z.array(z.object({ item: z.int().optional(), payment: Payment, status: z.string() })),
      }),
    ),
    handle: ({ services, query }) => listResultChanges(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/revocations",
    summary: "List revocations, newest first",
    roles: ["auditor", "admin"],
    query: z.strictObject(pagingFields),
    responseType: createPageSchema(eventSchema),
    handle: ({ services, query }) => listRevocations(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/approvals/{id}/context",
    summary: "Show an approval's prompt, evidence, limits and recent payments to the payee",
    roles: ["approver", "auditor"],
    responseType: contextSchema,
    handle: ({ services, params: { id = "" } }) => getContextForApproval(services, id),
  }),
];
