import { gzipSync } from "node:zlib";
import { WardenError } from "../shared/errors.ts";

// Every event must fit in one message on a Kafka topic with the default limit of 1 MiB. The relay compresses a larger one.

/** Leaves room for the seal in the same message. */
const MAX_PLAIN_EVENT_BYTES = 900_000;
/** Leaves room for a broker that compresses the message again with snappy or lz4, which are weaker than gzip. */
const MAX_COMPRESSED_EVENT_BYTES = 450_000;
const MAX_EVENT_BYTES = 8_000_000;

/** Returns an error if `line`, a serialized event, is too large for the audit topic. */
export function checkEventSize(line: string): WardenError | undefined {
  // A UTF-16 code unit is at most three bytes in UTF-8.
  if (line.length * 3 <= MAX_PLAIN_EVENT_BYTES) return undefined;
  const byteCount = Buffer.byteLength(line);
  if (byteCount <= MAX_PLAIN_EVENT_BYTES) return undefined;
  if (byteCount <= MAX_EVENT_BYTES && gzipSync(line, { level: 1 }).length <= MAX_COMPRESSED_EVENT_BYTES)
    return undefined;
  const message = `The event for this request would have ${byteCount} bytes, which is too large for the audit log. Nothing was changed. Send fewer items, or smaller arguments and facts.`;
  return new WardenError("event_too_large", message, "too_large");
}
