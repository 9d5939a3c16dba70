import { z } from "zod";

export const webhooksEnv = {
  WARDEN_WEBHOOKS: z.string().min(1).optional().describe("A YAML file of the webhooks to call. Unset: none."),
};

export type WebhooksConfig = z.infer<z.ZodObject<typeof webhooksEnv>>;
