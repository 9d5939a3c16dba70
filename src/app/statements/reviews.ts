import type { FindingCount, FindingReview } from "./review-schema.ts";
import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Dependencies } from "../dependencies.ts";

/** Joins each row of `reconciliation_findings AS findings` to the `state` and `review` of its latest review. */
export const JOIN_LATEST_REVIEW_SQL = `LEFT JOIN LATERAL (
  SELECT state, review FROM finding_reviews WHERE key = findings.key ORDER BY id DESC LIMIT 1
) AS latest ON true`;

/** Counts the stored findings of the report `reportId` by kind, in the report's order. */
export async function countFindings({ pool }: Dependencies<"pool">, reportId: number): Promise<FindingCount[]> {
  const { rows } = await pool.query<FindingCount>(
    `SELECT kind, count(*)::integer AS count, count(*) FILTER (WHERE state IS DISTINCT FROM 'reviewed')::integer AS open
     FROM reconciliation_findings AS findings ${JOIN_LATEST_REVIEW_SQL}
     WHERE reconciliation = $1 GROUP BY kind ORDER BY min(position)`,
    [reportId],
  );
  return rows;
}

/** Marks the finding `key` of the report `reportId` as reviewed, or opens it again. */
export async function reviewFinding(
  { pool }: Dependencies<"pool">,
  reportId: number,
  key: string,
  request: Omit<FindingReview, "at">,
): Promise<FindingReview> {
  const review = { ...request, at: new Date().toISOString() };
  const { rowCount } = await pool.query(
    `INSERT INTO finding_reviews (key, state, review)
     SELECT key, $3, $4 FROM reconciliation_findings WHERE reconciliation = $1 AND key = $2 LIMIT 1`,
    // Postgres rejects a parameter that contains NUL.
    [reportId, key.includes("\0") ? "" : key, review.state, JSON.stringify(review)],
  );
  if (rowCount) return review;
  const message = `Statement report ${reportId} has no finding with the key ${quoteValue(key)}.`;
  throw new WardenError("finding_not_found", message, "not_found");
}
