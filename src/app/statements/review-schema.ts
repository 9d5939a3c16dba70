import { z } from "zod";
import { FINDING_KINDS } from "../../analysis/reconcile/schema.ts";

export const FindingReviewSchema = z.object({
  state: z.enum(["open", "reviewed"]),
  by: z.string(),
  at: z.string(),
  note: z.string(),
});
export type FindingReview = z.infer<typeof FindingReviewSchema>;

export const FindingCountSchema = z.object({
  kind: z.enum(FINDING_KINDS),
  count: z.int(),
  open: z.int().describe("The findings that are not marked as reviewed."),
});
export type FindingCount = z.infer<typeof FindingCountSchema>;
