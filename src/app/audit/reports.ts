import { LRUCache } from "lru-cache";
import { z } from "zod";
import { computeDriftReport } from "../../analysis/drift/report.ts";
import { driftResponseSchema, driftQuerySchema } from "../../analysis/drift/schema.ts";
import { computeObservedReport } from "../../analysis/observed/report.ts";
import { observedReportSchema, type ObservedReport } from "../../analysis/observed/schema.ts";
import { loadApprovalContext } from "../../audit/explain/context.ts";
import { explainDecision, type ExplanationSources } from "../../audit/explain/explain-decision.ts";
import { computeOverview, overviewResponseSchema, overviewQuerySchema } from "../../audit/query/overview.ts";
import { describeResultChanges, type ResultChange } from "../../audit/query/result-changes.ts";
import { periodShape, searchEvents, searchQuerySchema } from "../../audit/query/search.ts";
import { parsePeriod } from "../../audit/query/time.ts";
import { AuditView } from "../../audit/query/view.ts";
import type { Event } from "../../gate/events.ts";
import { listObservePeriods } from "../../gate/observe-mode.ts";
import type { Settings } from "../../gate/settings.ts";
import { parseBundleJson, SETTINGS_PATH } from "../../policy/bundle/format.ts";
import type { Dependencies } from "../dependencies.ts";

/** The query and result schemas of the reports below. */
export const REPORT_SCHEMAS = {
  search: { query: searchQuerySchema },
  overview: { query: overviewQuerySchema, result: overviewResponseSchema },
  drift: { query: driftQuerySchema, result: driftResponseSchema },
  observed: { query: z.strictObject(periodShape), result: observedReportSchema },
};

type ViewDependencies = Dependencies<"pipeline" | "audit">;
type ExplanationDependencies = ViewDependencies & Dependencies<"pool" | "bundles">;

/** A version is a content hash, so a cached entry never becomes stale. */
const settingsByVersion = new LRUCache<string, Settings>({ max: 64 });

/** Opens a view of the audit store that includes every event committed before this call. */
async function openCurrentView({ pipeline, audit }: ViewDependencies): Promise<AuditView> {
  await pipeline.waitUntilArchived();
  return AuditView.create(audit);
}

async function openExplanationSources(dependencies: ExplanationDependencies): Promise<ExplanationSources> {
  return {
    view: await openCurrentView(dependencies),
    texts: dependencies.pool,
    async loadSettings(version) {
      const settings =
        settingsByVersion.get(version) ??
        parseBundleJson<Settings>(await dependencies.bundles.fetch(version), SETTINGS_PATH);
      settingsByVersion.set(version, settings);
      return settings;
    },
  };
}

export async function searchAuditLog(
  dependencies: ViewDependencies,
  query: z.output<typeof searchQuerySchema>,
): ReturnType<typeof searchEvents> {
  return searchEvents(await openCurrentView(dependencies), query);
}

/** `ref` is a ledger reference, a decision id or an approval id. */
export async function getDecisionExplanation(
  dependencies: ExplanationDependencies,
  ref: string,
): ReturnType<typeof explainDecision> {
  return explainDecision(await openExplanationSources(dependencies), ref);
}

export async function getContextForApproval(
  dependencies: ExplanationDependencies,
  approvalId: string,
): ReturnType<typeof loadApprovalContext> {
  return loadApprovalContext(await openExplanationSources(dependencies), approvalId);
}

export async function getOverviewReport(
  dependencies: ViewDependencies,
  query: z.output<typeof overviewQuerySchema>,
): ReturnType<typeof computeOverview> {
  return computeOverview(await openCurrentView(dependencies), query);
}

/** `query.tz` defaults to the time zone of the active policy's calendar. */
export async function getWeeklyDriftReport(
  dependencies: ViewDependencies & Dependencies<"journal">,
  query: z.output<typeof driftQuerySchema>,
): ReturnType<typeof computeDriftReport> {
  const tz = query.tz ?? dependencies.journal.policy.settings.calendar.time_zone;
  return computeDriftReport(await openCurrentView(dependencies), { ...query, tz });
}

/** Reports the calls that observe mode allowed and enforcement would have stopped. */
export async function getObservedReport(
  dependencies: ViewDependencies & Dependencies<"journal">,
  query: z.output<typeof REPORT_SCHEMAS.observed.query>,
): Promise<ObservedReport> {
  const period = parsePeriod(query, query.tz, Date.now());
  const report = await computeObservedReport(await openCurrentView(dependencies), period);
  const { settings } = await dependencies.journal.readActivePolicy();
  return { observing: listObservePeriods(settings, Date.now()), ...report };
}

/** Lists up to `limit` alert events, newest first. */
export async function listAlerts(dependencies: ViewDependencies, limit: number): Promise<Event[]> {
  const view = await openCurrentView(dependencies);
  return view.find({ clauses: [{ field: "type", values: ["alert"], isSelective: true }], newestFirst: true }, limit);
}

interface Paging {
  limit: number;
  before?: number | undefined;
}

async function findEventPage(
  view: AuditView,
  types: string[],
  { limit, before }: Paging,
): Promise<{ items: Event[]; next: number | null }> {
  const clauses = [{ field: "type" as const, values: types, isSelective: true }];
  const events = await view.find({ clauses, end: before, newestFirst: true }, limit + 1);
  const items = events.slice(0, limit);
  return { items, next: events.length > limit ? items.at(-1)!.seq : null };
}

/** Lists one page of revocation events, newest first. */
export async function listRevocations(
  dependencies: ViewDependencies,
  paging: Paging,
): ReturnType<typeof findEventPage> {
  return findEventPage(await openCurrentView(dependencies), ["revocation"], paging);
}

/** Lists one page of returns and corrections, newest first. */
export async function listResultChanges(
  dependencies: ViewDependencies,
  { type, ...paging }: Paging & { type?: "return" | "correction" | undefined },
): Promise<{ items: ResultChange[]; next: number | null }> {
  const view = await openCurrentView(dependencies);
  const { items, next } = await findEventPage(view, type ? [type] : ["return", "correction"], paging);
  return { items: await describeResultChanges(view, items as ResultChange["event"][]), next };
}
