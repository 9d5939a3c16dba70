import type pg from "pg";
import { readPositions } from "../audit-store/pipeline/outbox.ts";
import { WardenError } from "../shared/errors.ts";

/** A replica with different keys would sign events that no verifier of this log accepts. An empty log passes. */
export async function checkLogOrigin(journal: pg.Pool, keysOrigin: string, homeDirectory: string): Promise<void> {
  const [logOrigin] = (await readPositions(journal)).checkpoint.split("\n");
  if (!logOrigin || logOrigin === keysOrigin) return;
  const message = `This database holds the log ${logOrigin}, but the keys in ${homeDirectory} are for ${keysOrigin}. Replicas must share one keys file.`;
  throw new WardenError("wrong_keys", message);
}
