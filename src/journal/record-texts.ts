import type pg from "pg";

/** Returns the exact bytes of a record's text, or undefined if `recordId` is unknown or its text was erased. */
export async function readRecordText(pool: pg.Pool, recordId: string): Promise<Buffer | undefined> {
  const { rows } = await pool.query<{ text: Buffer }>("SELECT text FROM texts WHERE record = $1", [recordId]);
  return rows[0]?.text;
}
