import { getErrorMessage, WardenError } from "../shared/errors.ts";
import type { KafkaSettings } from "./settings.ts";

/** Returns the name of a Kafka protocol error, which kafkajs may have wrapped, or "" for any other error. */
export function getErrorType(error: unknown): string {
  const { type, cause } = error as { type?: string; cause?: unknown };
  return type ?? (cause ? getErrorType(cause) : "");
}

export function createUnavailableError({ brokers, topic }: KafkaSettings, cause: unknown): WardenError {
  const location = `Kafka at ${brokers.join(",")}`;
  return getErrorType(cause) === "UNKNOWN_TOPIC_OR_PARTITION"
    ? new WardenError("topic_missing", `${location} has no topic ${topic}.`, "unavailable", { cause })
    : new WardenError("kafka_unavailable", `${location}: ${getErrorMessage(cause)}`, "unavailable", { cause });
}
