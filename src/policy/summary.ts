import { z } from "zod";

// The console imports this type, so this file must not import server code.

export const Summary = z.object({
  version: z.string(),
  proposal: z.object({ version: z.string(), by: z.string() }).nullable(),
  caller: z.string().describe("The name under which your changes are recorded."),
  settings: z.array(
    z.object({
      subject: z.string(),
      statements: z.array(z.string()),
      terms: z
        .array(z.object({ label: z.string(), values: z.array(z.string()) }))
        .describe("The same statements, with the values of each label together."),
    }),
  ),
  observing: z
    .array(z.object({ tool: z.string().nullable().describe("Null for the whole policy."), until: z.string() }))
    .describe("The observe_until settings that have not ended."),
  lists: z.array(z.object({ name: z.string(), rows: z.int() })),
  rules: z.array(z.string()).describe("The custom Rego files."),
  yaml: z.string(),
});

export type PolicySummary = z.infer<typeof Summary>;
