import { AuditStore } from "../../src/audit-store/store/store.ts";
import { openPool } from "../../src/db/database.ts";
import { waitUntil } from "./wait.ts";

/** Every event so far, from the audit store once it has caught up. An event's index is its seq. */
export async function readAllEvents({ database }: { database: string | null }): Promise<any[]> {
  const pool = openPool(database!);
  try {
    const store = new AuditStore(pool);
    const [{ size }] = (await pool.query("SELECT size FROM head")).rows;
    await waitUntil(async () => (await store.readSize()) >= size);
    const events = [];
    for await (const event of store.scanEvents()) events.push(event);
    return events;
  } finally {
    await pool.end();
  }
}
