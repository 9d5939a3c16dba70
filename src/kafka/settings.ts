import { readFileSync } from "node:fs";
import type { KafkaConfig } from "kafkajs";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import type { KafkaEnv } from "./env.ts";

export interface KafkaSettings extends Pick<KafkaConfig, "ssl" | "sasl"> {
  brokers: string[];
  topic: string;
}

const createSettingError = (message: string): WardenError => new WardenError("bad_setting", message);

function readPemFile(env: KafkaEnv, name: `KAFKA_TLS_${"CA" | "CERT" | "KEY"}_FILE`): string | undefined {
  const path = env[name];
  try {
    return path && readFileSync(path, "utf8");
  } catch (error) {
    throw createSettingError(`${name} cannot be read: ${getErrorMessage(error)}`);
  }
}

/** Returns undefined if `KAFKA_BROKERS` is not set. */
export function readKafkaSettings(env: KafkaEnv): KafkaSettings | undefined {
  if (env.KAFKA_BROKERS === undefined) return undefined;
  const { KAFKA_SASL_MECHANISM: mechanism, KAFKA_SASL_USERNAME: username, KAFKA_SASL_PASSWORD: password } = env;
  const sasl = mechanism && username && password ? { mechanism, username, password } : undefined;
  if (!sasl && (mechanism ?? username ?? password)) {
    throw createSettingError("Set KAFKA_SASL_MECHANISM, KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD together.");
  }
  const ca = readPemFile(env, "KAFKA_TLS_CA_FILE");
  const cert = readPemFile(env, "KAFKA_TLS_CERT_FILE");
  const key = readPemFile(env, "KAFKA_TLS_KEY_FILE");
  if (!cert !== !key) throw createSettingError("Set KAFKA_TLS_CERT_FILE and KAFKA_TLS_KEY_FILE together.");
  if (env.KAFKA_TLS === false && (ca ?? cert))
    throw createSettingError("A TLS file is set for Kafka, but KAFKA_TLS is false.");
  // With SASL, TLS defaults to on, so that a password is sent unencrypted only if KAFKA_TLS is explicitly false.
  const tls = env.KAFKA_TLS ?? Boolean(ca ?? cert ?? sasl);
  return {
    brokers: env.KAFKA_BROKERS.split(",").map((broker) => broker.trim()),
    topic: env.KAFKA_TOPIC,
    ssl: tls && { ca, cert, key },
    sasl: sasl as KafkaSettings["sasl"],
  };
}
