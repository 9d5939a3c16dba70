import type pg from "pg";
import type { Finding, Summary } from "../../analysis/reconcile/schema.ts";
import { runTransaction } from "../../db/database.ts";
import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Dependencies } from "../dependencies.ts";
import type { FindingReview } from "./review-schema.ts";
import { JOIN_LATEST_REVIEW_SQL } from "./reviews.ts";

export type KeyedFinding = Finding & { key: string };

export type ReviewedFinding = KeyedFinding & { review?: FindingReview | undefined };

export interface StoredReport extends Summary {
  id: number;
  uploaded_by: string;
  uploaded_at: string;
}

interface Paging {
  limit: number;
  before?: number | undefined;
}

interface ReportRow {
  id: string | number;
  uploaded_by: string;
  uploaded_ms: string | number;
  summary: string;
}

const INSERT_BATCH_LENGTH = 500;

function toStoredReport({ id, uploaded_by, uploaded_ms, summary }: ReportRow): StoredReport {
  return {
    id: Number(id),
    uploaded_by,
    uploaded_at: new Date(Number(uploaded_ms)).toISOString(),
    ...(JSON.parse(summary) as Summary),
  };
}

export function saveReport(
  pool: pg.Pool,
  by: string,
  summary: Summary,
  findings: KeyedFinding[],
): Promise<StoredReport> {
  return runTransaction(pool, async (client) => {
    const { rows } = await client.query<ReportRow>(
      "INSERT INTO reconciliations (uploaded_by, uploaded_ms, summary) VALUES ($1, $2, $3) RETURNING *",
      [by, Date.now(), JSON.stringify(summary)],
    );
    for (let offset = 0; offset < findings.length; offset += INSERT_BATCH_LENGTH) {
      const batch = findings.slice(offset, offset + INSERT_BATCH_LENGTH);
      await client.query(
        `INSERT INTO reconciliation_findings SELECT $1, $2 + position - 1, key, finding
         FROM unnest($3::text[], $4::text[]) WITH ORDINALITY AS batch (key, finding, position)`,
        [rows[0]!.id, offset, batch.map(({ key }) => key), batch.map((finding) => JSON.stringify(finding))],
      );
    }
    return toStoredReport(rows[0]!);
  });
}

/** Lists one page of reports, newest first. */
export async function listReports(
  { pool }: Dependencies<"pool">,
  { limit, before }: Paging,
): Promise<{ items: StoredReport[]; next: number | null }> {
  const { rows } = await pool.query<ReportRow>(
    "SELECT * FROM reconciliations WHERE $1::bigint IS NULL OR id < $1 ORDER BY id DESC LIMIT $2",
    [before ?? null, limit + 1],
  );
  const items = rows.slice(0, limit).map(toStoredReport);
  return { items, next: rows.length > limit ? items.at(-1)!.id : null };
}

export async function getReport({ pool }: Dependencies<"pool">, id: string): Promise<StoredReport> {
  const { rows } = await pool.query<ReportRow>("SELECT * FROM reconciliations WHERE id = $1", [
    /^\d{1,15}$/.test(id) ? id : 0,
  ]);
  if (!rows[0])
    throw new WardenError("statement_not_found", `No statement report has the id ${quoteValue(id)}.`, "not_found");
  return toStoredReport(rows[0]);
}

/** Lists one page of a report's findings, in the report's order. `before` is the `next` of the previous page. */
export async function listFindings(
  dependencies: Dependencies<"pool">,
  id: string,
  { limit, before = 0, kind, state }: Paging & { kind?: string | undefined; state?: string | undefined },
): Promise<{ items: ReviewedFinding[]; next: number | null }> {
  const report = await getReport(dependencies, id);
  const { rows } = await dependencies.pool.query<{ position: number; finding: string; review: string | null }>(
    `SELECT position, finding, review FROM reconciliation_findings AS findings ${JOIN_LATEST_REVIEW_SQL}
     WHERE reconciliation = $1 AND position >= $2::bigint
       AND ($4::text IS NULL OR kind = $4) AND ($5::text IS NULL OR coalesce(state, 'open') = $5)
     ORDER BY position LIMIT $3`,
    [report.id, before, limit + 1, kind, state],
  );
  return {
    items: rows.slice(0, limit).map(({ finding, review }) => ({
      ...(JSON.parse(finding) as KeyedFinding),
      review: review === null ? undefined : (JSON.parse(review) as FindingReview),
    })),
    next: rows[limit]?.position ?? null,
  };
}
