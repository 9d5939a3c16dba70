import type pg from "pg";
import { DiskState } from "../../audit/replay/state.ts";
import { runTransaction } from "../../db/database.ts";
import { followEvent } from "../../gate/commands/follow.ts";
import { ENGINE_VERSION, type Event } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import type { StateEntry } from "../../gate/state/entries.ts";
import { BundleArchive } from "../../journal/bundles.ts";
import { ROWS_PER_STATEMENT, writeEntries } from "../../journal/compaction.ts";
import { isListPath } from "../../policy/bundle/list-files.ts";
import { loadPolicy } from "../../policy/bundle/load.ts";
import { readVerifiedLog, type LogHead, type LogSources } from "./read-log.ts";

const HEAD_SQL = "SELECT size, frontier, engine FROM head";
type HeadRow = LogHead & { engine: number };

/** Following an event screens nobody, and a history can have thousands of versions with long lists. */
async function loadPolicyWithoutLists(archive: BundleArchive, version: string): Promise<Policy> {
  const { files } = await archive.fetch(version);
  return loadPolicy({
    version,
    files: Object.fromEntries(Object.entries(files).filter(([path]) => !isListPath(path))),
  });
}

async function followLog(events: AsyncIterable<Event>, archive: BundleArchive, state: DiskState): Promise<void> {
  let policy: Policy | undefined;
  for await (const event of events) {
    if (event.type === "policy" && event.state === "active")
      policy = await loadPolicyWithoutLists(archive, event.version);
    // An event before the first policy reads none.
    followEvent(event, { state, policy: policy!, seq: event.seq, now: Date.parse(event.at) });
  }
}

async function replaceState(client: pg.ClientBase, state: DiskState, size: number): Promise<void> {
  // This lock comes first, as in compaction. A compaction that waited for it then finds nothing to write.
  await client.query("UPDATE cursors SET seq = $1 WHERE name = 'folded'", [size]);
  await client.query("DELETE FROM changes; DELETE FROM cells");
  const entries: [string, StateEntry][] = [];
  for (const entry of state.scanEntries()) {
    if (entries.push(entry) === ROWS_PER_STATEMENT) await writeEntries(client, entries.splice(0));
  }
  await writeEntries(client, entries);
  await client.query("UPDATE head SET engine = $1", [ENGINE_VERSION]);
}

/**
 * If an earlier engine version wrote the state, rebuilds it from the log in one transaction. Returns the number of
 * events that it read. `sources.pool` needs two connections, with no statement or idle timeout.
 */
export async function rebuildState(sources: LogSources): Promise<number> {
  const isCurrent = ({ rows }: pg.QueryResult<HeadRow>): boolean => rows[0]!.engine >= ENGINE_VERSION;
  if (isCurrent(await sources.pool.query<HeadRow>(HEAD_SQL))) return 0;
  return runTransaction(sources.pool, async (client) => {
    const lockedHead = await client.query<HeadRow>(`${HEAD_SQL} FOR UPDATE`);
    // Another replica finished the rebuild while this one waited for the lock.
    if (isCurrent(lockedHead)) return 0;
    const head = lockedHead.rows[0]!;
    using state = new DiskState();
    await followLog(readVerifiedLog(sources, head), new BundleArchive(sources.pool), state);
    await replaceState(client, state, head.size);
    return head.size;
  });
}
