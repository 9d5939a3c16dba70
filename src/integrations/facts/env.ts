import { z } from "zod";

export const factsEnv = {
  WARDEN_SOURCES: z
    .string()
    .min(1)
    .optional()
    .describe("A YAML file of fact sources and the authorization service. Unset: facts come from each request."),
};

export type FactsConfig = z.infer<z.ZodObject<typeof factsEnv>>;
