import { streamEventBytes, streamLeafBytes, planPack } from "../../audit/pack/source.ts";
import { parsePeriod } from "../../audit/query/time.ts";
import type { LeafRange } from "../../merkle/index.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";
import { waitForArchivedSize } from "./archived-size.ts";

type ExportDependencies = Dependencies<"audit" | "pipeline">;

/** Returns the checkpoint and manifest of a pack for a period. `ties` lists the sizes of earlier checkpoints. */
export async function planExport(
  { audit, pipeline }: ExportDependencies,
  query: { from?: string; to?: string; tz: string; ties?: number[] },
): ReturnType<typeof planPack> {
  const period = parsePeriod(query, query.tz, Date.now());
  await pipeline.waitUntilArchived();
  return planPack(audit, { ...period, ties: query.ties });
}

async function resolveRange(
  dependencies: ExportDependencies,
  { first = 0, end }: Partial<LeafRange>,
): Promise<LeafRange> {
  const range = { first, end: await waitForArchivedSize(dependencies, end) };
  if (first > range.end) throw new WardenError("invalid_query", `first (${first}) exceeds end (${range.end}).`);
  return range;
}

/** Validates `range`, then returns a stream of its events as JSON lines. */
export async function exportEvents(
  dependencies: ExportDependencies,
  range: Partial<LeafRange>,
): Promise<AsyncIterable<Buffer>> {
  return streamEventBytes(dependencies.audit, await resolveRange(dependencies, range));
}

/** Validates `range`, then returns a stream of its 32-byte leaf hashes. */
export async function exportLeafHashes(
  dependencies: ExportDependencies,
  range: Partial<LeafRange>,
): Promise<AsyncIterable<Buffer>> {
  return streamLeafBytes(dependencies.audit, await resolveRange(dependencies, range));
}
