import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";

/**
 * Waits until the audit store contains `requestedSize` events, and returns that size. Without `requestedSize`, waits
 * for every event committed so far and returns the size of the store.
 */
export async function waitForArchivedSize(
  { audit, pipeline }: Dependencies<"audit" | "pipeline">,
  requestedSize = Infinity,
): Promise<number> {
  if ((await audit.readSize()) < requestedSize) await pipeline.waitUntilArchived();
  const archivedSize = await audit.readSize();
  if (requestedSize === Infinity) return archivedSize;
  if (requestedSize <= archivedSize) return requestedSize;
  const message = `The log has only ${archivedSize} events, but ${requestedSize} were requested.`;
  throw new WardenError("beyond_log", message, "not_found");
}
