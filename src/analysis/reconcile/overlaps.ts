import type { DatabaseSync } from "node:sqlite";
import { isSameAccount } from "../../gate/payments/account.ts";
import { toRefKey } from "./allows.ts";
import type { EntryStore, Row, StoredStatement } from "./entries.ts";
import type { ReportBuilder } from "./report.ts";

interface Candidate {
  rowId: number;
  row: Row;
  statement: StoredStatement;
  /** The statements that have a copy of this entry. One statement never has two. */
  sources: Set<number>;
}

function getIdentity({ format, id, sequence, page, opening, closing, toDay }: StoredStatement): string {
  return JSON.stringify([format, id, sequence, page, opening, closing, toDay]);
}

function getFingerprint({ refs, text, payee, payeeAccount, balance, time }: Row): string {
  return JSON.stringify([refs, text, payee, payeeAccount, balance, time?.fromMs]);
}

function getDetailCount({ transactions, refs, payeeAccount }: Row): number {
  return (transactions?.length ?? 0) * 100 + refs.length + Number(payeeAccount !== undefined);
}

/** Whether two entries with the same day, side and amount are one booking. In doubt they are two. */
function isSameBooking({ row: a, statement: left }: Candidate, { row: b, statement: right }: Candidate): boolean {
  const hasAccounts = a.account !== undefined && b.account !== undefined;
  if (hasAccounts && !isSameAccount(a.account!, b.account!)) return false;
  if (a.payeeAccount && b.payeeAccount && !isSameAccount(a.payeeAccount, b.payeeAccount)) return false;
  if (left.format !== right.format) {
    const hasSharedRef = a.refs.some((ref) => b.refs.some((other) => toRefKey(ref) === toRefKey(other)));
    return (
      hasSharedRef ||
      (hasAccounts &&
        !left.isInterim &&
        !right.isInterim &&
        left.format !== "table" &&
        right.format !== "table" &&
        !(a.bankRef && b.bankRef))
    );
  }
  const isRepeat =
    left.id !== undefined &&
    getIdentity(left) === getIdentity(right) &&
    (left.fileIndex !== right.fileIndex || left.format !== "mt940" || left.opening?.amount !== left.closing?.amount);
  if (!isRepeat && !left.isInterim && !right.isInterim && left.format !== "ofx") {
    const isConsecutive =
      left.closing &&
      right.closing &&
      (left.closing.amount === right.opening?.amount || right.closing.amount === left.opening?.amount);
    const isOtherPage = left.sequence === right.sequence && left.page !== right.page;
    if (left.fileIndex === right.fileIndex || isConsecutive || isOtherPage) return false;
  }
  if (a.bankRef && b.bankRef) return a.bankRef === b.bankRef;
  // Two intraday reports may each list a new, equal payment.
  return (isRepeat || !left.isInterim || !right.isInterim) && getFingerprint(a) === getFingerprint(b);
}

/** Removes the copies of entries that several statements contain, and keeps the copy with the most detail. */
export function removeOverlaps(database: DatabaseSync, entries: EntryStore, report: ReportBuilder): void {
  if (entries.statementCount < 2) return;
  database.exec(`
    CREATE TABLE copies (entry INTEGER PRIMARY KEY);
    CREATE INDEX entries_amount ON entries (day, amount, is_pending, statement)`);
  const insertCopy = database.prepare("INSERT INTO copies VALUES (?)");
  const selectGroups = database.prepare(
    "SELECT day, amount, is_pending FROM entries GROUP BY 1, 2, 3 HAVING min(statement) < max(statement)",
  );
  const selectGroup = database.prepare(
    "SELECT rowid, statement, record FROM entries WHERE day IS ? AND amount = ? AND is_pending = ? ORDER BY statement, rowid",
  );
  for (const { day, amount, is_pending } of selectGroups.iterate()) {
    const keptByKey = new Map<string, Candidate[]>();
    for (const record of selectGroup.iterate(day!, amount!, is_pending!)) {
      const row = entries.parseRow(record);
      const statement = entries.getStatement(row.statementIndex);
      const candidate: Candidate = {
        rowId: record["rowid"] as number,
        row,
        statement,
        sources: new Set([statement.index]),
      };
      const keys = [...(row.bankRef ? [row.bankRef, ...row.refs] : row.refs).map(toRefKey), getFingerprint(row)];
      const otherFormats = ["camt", "mt940", "bai2", "ofx"].filter((format) => format !== statement.format);
      let original: Candidate | undefined;
      for (const key of [...keys, ...otherFormats]) {
        original ??= keptByKey
          .get(key)
          ?.find((kept) => !kept.sources.has(statement.index) && isSameBooking(kept, candidate));
      }
      if (!original) {
        for (const key of new Set([...keys, statement.format])) keptByKey.getOrInsert(key, []).push(candidate);
        continue;
      }
      original.sources.add(statement.index);
      const copy = getDetailCount(row) > getDetailCount(original.row) ? { ...original } : candidate;
      if (copy !== candidate) Object.assign(original, { rowId: candidate.rowId, row, statement });
      insertCopy.run(copy.rowId);
      report.skipRow(copy.row, "another statement has the same entry");
    }
  }
  database.exec("DROP INDEX entries_amount; DELETE FROM entries WHERE rowid IN copies");
}

/** Removes each pending entry that is also present as a booked one. */
export function removeBookedPending(database: DatabaseSync, entries: EntryStore, report: ReportBuilder): void {
  if (!entries.hasPendingEntries) return;
  database.exec(
    "CREATE TABLE bookings (pending INTEGER, booked INTEGER PRIMARY KEY); CREATE INDEX entries_booked ON entries (amount, day) WHERE NOT is_pending",
  );
  const insertBooking = database.prepare("INSERT INTO bookings VALUES (?, ?)");
  const selectBooked = database.prepare(`
    SELECT rowid, statement, record FROM entries
    WHERE NOT is_pending AND amount = ?1 AND (?2 IS NULL OR day IS NULL OR day >= ?2 - 1) AND rowid NOT IN (SELECT booked FROM bookings) LIMIT 5000`);
  for (const record of database
    .prepare("SELECT rowid, statement, day, amount, record FROM entries WHERE is_pending")
    .iterate()) {
    const pending = entries.parseRow(record);
    const booking = selectBooked.iterate(record["amount"]!, record["day"]!).find((candidate) => {
      const booked = entries.parseRow(candidate);
      if (pending.payeeAccount && booked.payeeAccount && !isSameAccount(pending.payeeAccount, booked.payeeAccount))
        return false;
      if (pending.refs.length > 0 && booked.refs.length > 0)
        return pending.refs.some((ref) => booked.refs.includes(ref));
      return (
        (pending.payee ?? pending.payeeAccount ?? pending.text) === (booked.payee ?? booked.payeeAccount ?? booked.text)
      );
    });
    if (!booking) continue;
    insertBooking.run(record["rowid"]!, booking["rowid"]!);
    report.skipRow(pending, "it is pending, and another row books it");
  }
  database.exec("DROP INDEX entries_booked; DELETE FROM entries WHERE rowid IN (SELECT pending FROM bookings)");
}
