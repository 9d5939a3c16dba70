import { z } from "zod";

export const PAYMENT_FINDING_KINDS = [
  "no_decision",
  "double_execution",
  "amount_changed",
  "payee_changed",
  "paid_but_failed",
  "never_settled",
  "returned",
  "unconfirmed",
] as const;
export const FINDING_KINDS = [...PAYMENT_FINDING_KINDS, "balance_mismatch", "statement_gap"] as const;
export type FindingKind = (typeof FINDING_KINDS)[number];
export type MatchMethod = "decision_id" | "ledger_ref" | "invoice" | "payee_amount_time" | "batch_total";

const money = { amount: z.string(), currency: z.string() };

export const FindingSchema = z.object({
  kind: z.enum(FINDING_KINDS),
  message: z.string(),
  row: z
    .object({
      file: z.string().optional().describe("Present if the run has several files."),
      line: z.number(),
      sheet: z.string().optional(),
      account: z.string().optional().describe("The statement's own account."),
      reference: z.string(),
      date: z.string(),
      payee: z.string(),
      ...money,
      return_code: z.string().optional(),
    })
    .nullable(),
  decision: z
    .object({
      id: z.string(),
      item: z.number().optional().describe("The index in a batch."),
      at: z.string(),
      agent: z.string(),
      payee: z.string(),
      ...money,
      state: z.string(),
      ledger_ref: z.string().nullable(),
    })
    .nullable(),
});
export type Finding = z.infer<typeof FindingSchema>;

/** A report without its two lists, which can be as long as the statement. */
export const SummarySchema = z.object({
  ok: z.boolean(),
  payments: z.number().describe("The rows that are payments."),
  matched: z.number(),
  matched_by: z.record(z.string(), z.number()),
  period: z
    .object({ from: z.string().nullable(), to: z.string().nullable() })
    .describe("Allows in this period were expected."),
  totals: z
    .record(z.string(), z.record(z.string(), z.object({ count: z.number(), amount: z.string() })))
    .describe("By currency and kind. A row with two findings counts under both."),
  notes: z.array(z.string()),
  files: z.array(z.object({ name: z.string(), format: z.string(), sha256: z.string() })),
  finding_count: z.number(),
});
export type Summary = z.infer<typeof SummarySchema>;

export interface SkippedRow {
  file?: string | undefined;
  line: number;
  why: string;
}

/** A result that a statement proves and that the log lacks. */
export interface Resolution {
  decision: string;
  /** For an item of a batch: its index, and the number of items. */
  batch?: [item: number, size: number] | undefined;
  status: "succeeded" | "returned";
  /** The SHA-256 hash of the file. */
  statement: string;
  reason: string;
}
