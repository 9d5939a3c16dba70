import { WardenError } from "../../shared/errors.ts";
import { parseEnvelope, splitLines, type UnverifiedEnvelope } from "../../merkle/index.ts";

const MAX_LINE_BYTES = 64 * 2 ** 20;

/** Splits a byte stream into lines. Yields the lines that each chunk completes as one array. */
export async function* splitStreamIntoLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer[]> {
  let pendingChunks: Buffer[] = [];
  let pendingBytes = 0;
  for await (const { buffer, byteOffset, length } of chunks) {
    const chunk = Buffer.from(buffer, byteOffset, length);
    const completeBytes = chunk.lastIndexOf(10) + 1;
    if (completeBytes > 0) {
      const lines = splitLines(chunk.subarray(0, completeBytes));
      lines[0] = Buffer.concat([...pendingChunks, lines[0] as Buffer]);
      pendingChunks = [];
      pendingBytes = 0;
      yield lines;
    }
    pendingChunks.push(chunk.subarray(completeBytes));
    pendingBytes += length - completeBytes;
    if (pendingBytes > MAX_LINE_BYTES) {
      throw new WardenError(
        "pack_damaged",
        `A line of events is longer than the limit of 64 MiB: ${pendingBytes} bytes have no line break.`,
        "unprocessable",
      );
    }
  }
  if (pendingBytes > 0) yield [Buffer.concat(pendingChunks)];
}

/** Collects the policy versions that were active during a sequence of events. */
export class PolicyVersionCollector {
  readonly versions = new Set<string>();

  add(line: Buffer, claim: UnverifiedEnvelope | undefined = parseEnvelope(line)): void {
    // Only a policy event changes the version, so only the first decision must be parsed, for the initial version.
    if (claim?.type !== "policy" && (claim?.type !== "decision" || this.versions.size > 0)) return;
    try {
      const event = JSON.parse(line.toString()) as { state?: unknown; version?: unknown; policy_version?: unknown };
      const version = event.state === "active" ? event.version : event.policy_version;
      if (typeof version === "string") this.versions.add(version);
    } catch {
      // A damaged line must still be exported as evidence. Verification reports it.
    }
  }
}
