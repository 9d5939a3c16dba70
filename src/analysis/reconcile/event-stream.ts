import { splitStreamIntoLines } from "../../audit/pack/lines.ts";
import type { Event } from "../../gate/events.ts";

/** Parses the JSON lines that the audit store exports. */
export async function* parseEventStream(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Event> {
  for await (const lines of splitStreamIntoLines(chunks)) {
    for (const line of lines) yield JSON.parse(line.toString()) as Event;
  }
}
