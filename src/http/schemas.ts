import { z } from "zod";
import type * as wire from "../client/wire.ts";

// Schemas that several routes share.

export const Reason = z.object({
  code: z.string(),
  message: z.string(),
  ref: z.string().optional(),
  item: z.int().optional().describe("The index of the batch item that the reason is about."),
}) satisfies z.ZodType<wire.Reason>;

export const Payment = z.object({
  minor: z.int(),
  currency: z.string(),
  text: z.string(),
  account: z.string(),
  payee: z.string(),
  reference: z.string().optional(),
  exponent: z.int().optional(),
  direction: z.literal("in").optional(),
  funding: z.object({ currency: z.string(), minor: z.int() }).optional(),
}) satisfies z.ZodType<wire.Payment>;

export const Total = Payment.pick({ minor: true, currency: true, text: true, exponent: true });

export const ActionReason = z
  .string()
  .trim()
  .min(1, "must not be empty")
  .max(2000)
  .describe("The reason, which is recorded.");

export const pagingFields = {
  limit: z.coerce.number().int().min(1).max(500).default(50),
  before: z.coerce.number().int().min(0).optional().describe("The `next` value of the previous page."),
};

export function createPageSchema<T extends z.ZodType>(item: T): z.ZodType<wire.Page<z.output<T>>> {
  return z.object({ items: z.array(item), next: z.int().nullable() });
}

export const AgentCredential = z.string().min(1).describe("The agent's credential, from POST /v1/credentials.");

export const BundleUpload = z.string().min(1).describe("The output of `warden policy build`, in base64.");

/** The body limit for a `BundleUpload`. A million list entries take about a third of it. */
export const MAX_UPLOAD_BYTES = 96 * 2 ** 20;

export const Observed = z
  .object({ outcome: z.enum(["deny", "review"]), reasons: z.array(Reason) })
  .describe("In observe mode: the verdict that enforcement would have given.");

export const PolicyEvent = z.object({
  v: z.literal(1),
  type: z.literal("policy"),
  seq: z.int(),
  id: z.string(),
  at: z.string(),
  state: z.enum(["active", "proposed"]).describe("A proposed version waits for a second admin."),
  version: z.string(),
  previous: z.string().nullable(),
  by: z.string(),
  reason: z.string(),
  proposed_by: z.string().optional(),
  engine: z.int().optional(),
  upgrade: z.literal(true).optional().describe("The previous version, with the controls of a new release."),
});
