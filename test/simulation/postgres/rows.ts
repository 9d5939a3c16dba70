import type { Row, Session } from "./database.ts";

export function selectColumns(row: Row, columns: string): Row {
  return Object.fromEntries(columns.split(", ").map((column) => [column, row[column]]));
}

export function sortRows(rows: Row[], column: string): Row[] {
  return rows.sort((a, b) => a[column] - b[column]);
}

export function listBatches(session: Session, table: "outbox" | "changes" | "audit_blocks"): Row[] {
  return sortRows(session.listRows(table), "first_seq");
}

/** Returns the last of the sorted `batches` that starts at or before `seq`. */
export function findBatch(batches: Row[], seq: number): Row | undefined {
  return batches.findLast(({ first_seq }) => first_seq <= seq);
}

/** Returns at most `maxRows` rows, each of which has fewer than `maxBytes` of events before it. */
export function limitPage(batches: Row[], maxRows: string, maxBytes: string): Row[] {
  let bytes = 0;
  return batches.slice(0, Number(maxRows)).filter(({ events }) => (bytes += events.length) - events.length < +maxBytes);
}

export function deleteRows(session: Session, table: string, keyColumn: string, isMatch: (row: Row) => boolean): void {
  for (const row of session.listRows(table)) if (isMatch(row)) session.writeRow(table, row[keyColumn], undefined);
}
