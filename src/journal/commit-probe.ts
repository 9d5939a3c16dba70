import type pg from "pg";
import { ENGINE_VERSION } from "../gate/events.ts";

const LOCK_TIMEOUT_MS = 1500;

// One query, so that a frozen client cannot keep the lock. The writes are rolled back, but the row lock gives the
// transaction an id, so its commit still flushes the WAL and waits for a synchronous standby.
const PROBE_SQL = `
  BEGIN; SET LOCAL lock_timeout = ${LOCK_TIMEOUT_MS}; SELECT FROM head FOR UPDATE;
  SAVEPOINT probe;
  UPDATE head SET size = size;
  INSERT INTO outbox SELECT size, size, '', '' FROM head;
  INSERT INTO changes SELECT size, '', ${ENGINE_VERSION} FROM head;
  ROLLBACK TO probe; COMMIT`;

/** Throws unless the writes of a commit succeed. It adds no event and changes no row. */
export async function probeCommit(pool: pg.Pool): Promise<void> {
  try {
    await pool.query(PROBE_SQL);
  } catch (cause) {
    if ((cause as pg.DatabaseError).code !== "55P03") throw cause;
    throw new Error(`Another session has locked the table "head" for over ${LOCK_TIMEOUT_MS} ms`, { cause });
  }
}
