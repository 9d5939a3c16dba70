import { createReadStream, existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { WardenError } from "../../shared/errors.ts";
import type { Event } from "../../gate/events.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { unpackBundle } from "../../policy/bundle/pack.ts";
import type { Bundle } from "../../policy/bundle/index.ts";
import { FILES, VERSION_NAME } from "./format.ts";
import { splitStreamIntoLines } from "./lines.ts";

export function createNotAPackError(directory: string): WardenError {
  return new WardenError(
    "not_a_pack",
    `${directory} has no ${FILES.events}. Specify a directory that \`warden audit export\` wrote.`,
  );
}

export function readPackLines(directory: string): AsyncGenerator<Buffer[]> {
  const path = join(directory, FILES.events);
  if (!existsSync(path)) throw createNotAPackError(directory);
  return splitStreamIntoLines(createReadStream(path, { highWaterMark: 2 ** 18 }));
}

function parseEvent(line: Buffer): Event | undefined {
  try {
    const event = JSON.parse(line.toString()) as Event | null;
    return event && Number.isSafeInteger(event.seq) ? event : undefined;
  } catch {
    return undefined;
  }
}

/** Reads a pack's events, which must be consecutive. It does not check signatures: `verifyPack` does. */
export async function* readPackEvents(directory: string): AsyncGenerator<Event> {
  let lineNumber = 0;
  let expectedSeq: number | undefined;
  for await (const lines of readPackLines(directory)) {
    for (const line of lines) {
      const event = parseEvent(line);
      lineNumber++;
      if (!event || event.seq !== (expectedSeq ?? event.seq)) {
        const problem = event ? `is event ${event.seq}, but event ${expectedSeq} was expected` : "is not an event";
        const message = `Line ${lineNumber} of ${FILES.events} ${problem}. Run \`warden audit verify\` on the pack.`;
        throw new WardenError("pack_damaged", message, "unprocessable");
      }
      expectedSeq = event.seq + 1;
      yield event;
    }
  }
}

/** Reads the bundle of a policy `version`, and checks that its content has that version. */
export async function readPackBundle(directory: string, version: string): Promise<Bundle> {
  const name = `${FILES.bundles}/${escapeInvisible(version)}.tar.gz`;
  if (!VERSION_NAME.test(version) || !existsSync(join(directory, name))) {
    throw new WardenError("unknown_policy", `The pack lacks ${name}.`, "not_found");
  }
  const bundle = await unpackBundle(await readFile(join(directory, name)));
  if (bundle.version !== version) {
    throw new WardenError(
      "pack_damaged",
      `The pack's ${name} holds policy ${bundle.version} instead.`,
      "unprocessable",
    );
  }
  return bundle;
}
