import { z } from "zod";

const optionalText = z.string().min(1).optional();

export const kafkaEnv = {
  KAFKA_BROKERS: z
    .string()
    .regex(/^\s*[^\s,:/]+:\d{1,5}(\s*,\s*[^\s,:/]+:\d{1,5})*\s*$/, "must be HOST:PORT, or several with commas between")
    .optional()
    .describe("Kafka brokers, as HOST:PORT with commas between. Unset: the archiver reads the outbox."),
  KAFKA_TOPIC: z
    .string()
    .regex(/^[\w.-]{1,249}$/, "may hold only letters, digits, '.', '_' and '-'")
    .default("warden.decisions")
    .describe("The topic of events. It is created if missing."),
  KAFKA_TLS: z.stringbool().optional().describe("Use TLS. Unset: yes if any TLS file or SASL is set."),
  KAFKA_TLS_CA_FILE: optionalText.describe("A PEM file of the authorities that the brokers' certificates come from."),
  KAFKA_TLS_CERT_FILE: optionalText.describe("A PEM client certificate."),
  KAFKA_TLS_KEY_FILE: optionalText.describe("The client certificate's private key, in PEM."),
  KAFKA_SASL_MECHANISM: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["plain", "scram-sha-256", "scram-sha-512"]))
    .optional()
    .describe("plain, scram-sha-256 or scram-sha-512."),
  KAFKA_SASL_USERNAME: optionalText.describe("The SASL user."),
  KAFKA_SASL_PASSWORD: optionalText.describe("The SASL password."),
};

export type KafkaEnv = z.infer<z.ZodObject<typeof kafkaEnv>>;
