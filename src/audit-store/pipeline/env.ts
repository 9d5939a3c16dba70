import { z } from "zod";
import { kafkaEnv } from "../../kafka/env.ts";

export const pipelineEnv = {
  ...kafkaEnv,
  WARDEN_AUDIT_DATABASE_URL: z
    .url({ protocol: /^postgres(ql)?$/ })
    .optional()
    .describe("The audit store's database. Unset: the journal's."),
  WARDEN_PIPELINE: z
    .enum(["all", "relay", "archiver", "none"])
    .default("all")
    .describe("What runs inside the server: all, relay, archiver or none. Run the rest as their own commands."),
  WARDEN_LOG_KEY: z
    .string()
    .optional()
    .describe("The log's verifier key, or a file of them, for an archiver or an auditor that has no private keys."),
  WARDEN_CHECKPOINT_DIR: z
    .string()
    .min(1)
    .optional()
    .describe(
      "The directory that the archiver copies checkpoints to. If possible, operators should have no write access.",
    ),
  WARDEN_CHECKPOINT_EVERY_S: z.coerce.number().int().min(1).default(600).describe("Seconds between those copies."),
};

export type PipelineEnv = z.infer<z.ZodObject<typeof pipelineEnv>>;
