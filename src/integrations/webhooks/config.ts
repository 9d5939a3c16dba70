import { z } from "zod";
import { TOPICS } from "../../gate/events.ts";
import { headers, httpUrl, readConfigFile, createTimeoutSchema, interpolatedString } from "../outbound/config-file.ts";
import { createSectionSchema } from "../../shared/yaml-file.ts";
import { createListSchema, nameSchema, defaultToEmpty } from "../../shared/yaml-values.ts";

export const MAX_TIMEOUT_MS = 30_000;

/** Standard Webhooks requires at least 24 bytes, which is 32 base64 characters. */
const secret = interpolatedString.pipe(
  z
    .string()
    .regex(
      /^(whsec_)?([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
      'must be whsec_ and 24 or more bytes in base64. This makes one: echo "whsec_$(openssl rand -base64 32)"',
    ),
);

function createNonEmptyListSchema<T>(item: z.ZodType<T>): z.ZodOptional<z.ZodType<T[]>> {
  return createListSchema(item)
    .refine((items) => items.length > 0, "is empty. Fill it, or leave it out.")
    .optional();
}

const Webhook = createSectionSchema({
  url: httpUrl,
  format: z.enum(["json", "slack"]).default("json"),
  secret: createNonEmptyListSchema(secret),
  headers,
  topics: createNonEmptyListSchema(z.enum(TOPICS)),
  groups: createNonEmptyListSchema(nameSchema),
  timeout: createTimeoutSchema(MAX_TIMEOUT_MS).default(10_000),
}).refine(({ format, secret }) => format === "slack" || secret, 'needs a "secret" to sign with, or "format: slack".');

const WebhooksFile = createSectionSchema({ webhooks: defaultToEmpty(z.record(nameSchema, Webhook)) });

export type Webhook = z.infer<typeof Webhook> & { name: string };

export function readWebhooks(path: string | undefined): Webhook[] {
  if (!path) return [];
  const { webhooks } = readConfigFile(path, WebhooksFile);
  return Object.entries(webhooks).map(([name, webhook]) => ({ ...webhook, name }));
}
