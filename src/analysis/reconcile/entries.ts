import type { DatabaseSync, StatementSync } from "node:sqlite";
import { LRUCache } from "lru-cache";
import { formatAmount, fromScaled, toScaled } from "../../statements/decimal.ts";
import type { Side, Statement, StatementEntry, StatementSink } from "../../statements/entry.ts";
import { BatchInserter } from "../../shared/spill.ts";
import { decodeRow, encodeEntry } from "./entry-codec.ts";
import type { ReportBuilder } from "./report.ts";

export interface StoredStatement extends Statement {
  index: number;
  fileIndex: number;
  currency?: string | undefined;
}

/** An entry, or one transaction of a batch entry, as it is matched. */
export interface Row extends StatementEntry {
  fileIndex: number;
  statementIndex: number;
}

/** The entries and statements of all files, in a temporary database. */
export class EntryStore {
  statementCount = 0;
  hasPendingEntries = false;
  /** The first and the last day that the files cover, in days since 1970-01-01. */
  readonly days = { first: Infinity, last: -Infinity };
  readonly #database: DatabaseSync;
  readonly #report: ReportBuilder;
  readonly #entryInserter: BatchInserter;
  readonly #insertStatement: StatementSync;
  readonly #statements: LRUCache<number, StoredStatement>;
  /** The entries arrived oldest first, so listing them needs no index. */
  #isSorted = true;
  #lastFromMs = -Infinity;

  constructor(database: DatabaseSync, report: ReportBuilder) {
    this.#database = database;
    this.#report = report;
    database.exec(`
      CREATE TABLE entries (statement INTEGER, from_ms INTEGER, day INTEGER, amount TEXT, is_pending INTEGER, record TEXT);
      CREATE TABLE statements (position INTEGER PRIMARY KEY, series TEXT, from_day INTEGER, to_day INTEGER, sequence INTEGER, page INTEGER, json TEXT)`);
    this.#entryInserter = new BatchInserter(database, "entries");
    this.#insertStatement = database.prepare("INSERT INTO statements VALUES (?, ?, ?, ?, ?, ?, ?)");
    const select = database.prepare("SELECT json FROM statements WHERE position = ?");
    this.#statements = new LRUCache({
      max: 1024,
      memoMethod: (index) => JSON.parse(select.get(index)!["json"] as string) as StoredStatement,
    });
  }

  getStatement(index: number): StoredStatement {
    return this.#statements.get(index) ?? this.#statements.memo(index);
  }

  #addDay(day: number | undefined): void {
    if (day === undefined) return;
    this.days.first = Math.min(this.days.first, day);
    this.days.last = Math.max(this.days.last, day);
  }

  /** Returns the sink for one file. It checks each statement's balances and totals against its entries. */
  createSink(fileIndex: number): StatementSink {
    const report = this.#report;
    const createSums = (): Record<Side | "pending", bigint> => ({ debit: 0n, credit: 0n, pending: 0n });
    let [sums, currencies] = [createSums(), new Set<string>()];
    const addMismatch = (line: number, problem: string): void =>
      report.addStatementFinding("balance_mismatch", { fileIndex, line }, problem);
    return {
      addEntry: (entry) => {
        if (entry.amount === "0" && !entry.transactions)
          return report.skipRow({ fileIndex, line: entry.line }, "its amount is zero");
        const isPending = entry.status === "pending";
        sums[isPending ? "pending" : (entry.side ?? "debit")] += toScaled(entry.amount);
        currencies.add(entry.currency);
        this.#addDay(entry.time?.day);
        const fromMs = entry.time?.fromMs ?? 0;
        this.#isSorted &&= fromMs >= this.#lastFromMs;
        this.#lastFromMs = fromMs;
        this.hasPendingEntries ||= isPending;
        const amountKey = `${entry.side?.[0] ?? ""}${entry.currency}${entry.amount}`;
        this.#entryInserter.addRow(
          this.statementCount,
          fromMs,
          entry.time?.day ?? null,
          amountKey,
          Number(isPending),
          encodeEntry(entry),
        );
      },
      endStatement: (statement) => {
        this.#entryInserter.flush();
        const { line, opening, closing, controlTotals, fromDay, toDay } = statement;
        const currency = opening?.currency ?? closing?.currency ?? currencies.values().next().value;
        const formatEntryAmount = (amount: bigint): string =>
          formatAmount({ amount: fromScaled(amount), currency: currency ?? "" }).trim();
        if (opening && closing) {
          const expected = toScaled(opening.amount) + sums.credit - sums.debit;
          if (currencies.add(opening.currency).add(closing.currency).size > 1) {
            addMismatch(
              line,
              `The statement's balances and entries are in different currencies: ${[...currencies].join(", ")}.`,
            );
          } else if (expected !== toScaled(closing.amount)) {
            addMismatch(
              line,
              `The opening balance of ${formatAmount(opening)} plus the entries is ${formatEntryAmount(expected)}, but the closing balance is ${formatAmount(closing)}.`,
            );
          }
        }
        for (const side of ["debit", "credit"] as const) {
          const total = controlTotals?.[side];
          // Banks differ on whether a total includes pending entries.
          const excess = total === undefined ? 0n : toScaled(total) - sums[side];
          if (excess < 0n || excess > sums.pending)
            addMismatch(
              line,
              `The statement gives its ${side}s as ${formatEntryAmount(toScaled(total!))}, but they add up to ${formatEntryAmount(sums[side])}.`,
            );
        }
        // OFX ranges are often far wider than the transactions that the bank still has.
        if (statement.format !== "ofx" || currencies.size === 0) for (const day of [fromDay, toDay]) this.#addDay(day);
        const stored: StoredStatement = { ...statement, index: this.statementCount++, fileIndex, currency };
        report.addAccount(statement.account);
        const series =
          statement.account && !statement.isInterim
            ? `${statement.format} ${statement.account} ${opening?.currency ?? ""}`
            : null;
        this.#insertStatement.run(
          stored.index,
          series,
          opening?.day ?? fromDay ?? null,
          toDay ?? null,
          statement.sequence ?? null,
          statement.page ?? null,
          JSON.stringify(stored),
        );
        [sums, currencies] = [createSums(), new Set()];
      },
      skipRow: (line, reason) => report.skipRow({ fileIndex, line }, reason),
      addMismatch,
      addNote: (note) => report.addNote(note),
    };
  }

  parseRow(record: Record<string, unknown>): Row {
    return decodeRow(record["record"] as string, this.getStatement(record["statement"] as number));
  }

  /** Yields the booked or the pending rows, oldest first. A batch entry yields its transactions. */
  *listRows(status: "booked" | "pending"): Generator<Row> {
    if (status === "pending" && !this.hasPendingEntries) return;
    if (!this.#isSorted)
      this.#database.exec("CREATE INDEX IF NOT EXISTS entries_time ON entries (is_pending, from_ms)");
    const select = this.#database.prepare(
      `SELECT statement, record FROM entries WHERE is_pending = ? ORDER BY ${this.#isSorted ? "" : "from_ms, "}rowid`,
    );
    for (const record of select.iterate(Number(status === "pending"))) {
      const row = this.parseRow(record);
      if (!row.transactions) {
        yield row;
        continue;
      }
      const { sheet, currency, date, time, account, fileIndex, statementIndex } = row;
      for (const transaction of row.transactions) {
        if (transaction.amount !== "0")
          yield { ...transaction, sheet, currency, date, time, account, fileIndex, statementIndex, status: row.status };
      }
    }
  }
}
