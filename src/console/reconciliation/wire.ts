import type { ResolutionSummary } from "../../analysis/reconcile/resolve.ts";
import type { Finding, SkippedRow, Summary } from "../../analysis/reconcile/schema.ts";
import type { FindingReview } from "../../app/statements/review-schema.ts";

// The responses of the statement routes. The use cases' own types import server code.

export type StoredReport = Summary & { id: number; uploaded_by: string; uploaded_at: string };
export type UploadReport = StoredReport & { skipped: SkippedRow[]; resolved?: ResolutionSummary };
export type ReviewedFinding = Finding & { key: string; review?: FindingReview };
