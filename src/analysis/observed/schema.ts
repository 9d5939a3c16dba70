import { z } from "zod";
import { Summary } from "../../policy/summary.ts";

// The console imports these types, so this file must not import server code.

const countsSchema = z.object({
  calls: z.int(),
  deny: z.int().describe("The calls that enforcement would have denied."),
  review: z.int().describe("The calls that enforcement would have held for a person."),
  value: z.array(z.object({ currency: z.string(), amount: z.string(), text: z.string() })),
});

export const observedReportSchema = countsSchema.extend({
  observing: Summary.shape.observing,
  tools: z.array(countsSchema.extend({ tool: z.string() })),
  reasons: z
    .array(countsSchema.extend({ tool: z.string(), code: z.string(), example: z.string().describe("A decision id.") }))
    .describe("A call with several reasons counts under each."),
});

export type ObservedCounts = z.infer<typeof countsSchema>;
export type ObservedReport = z.infer<typeof observedReportSchema>;
