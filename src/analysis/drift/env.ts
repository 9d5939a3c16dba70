import { z } from "zod";

export const driftEnv = {
  WARDEN_DRIFT_EVERY_S: z.coerce
    .number()
    .int()
    .min(1)
    .max(86_400)
    .default(300)
    .describe("How often deny and review rates are tested for a rise."),
};
