import type { DatabaseSync } from "node:sqlite";
import { escapeInvisible } from "../../shared/text.ts";
import { formatDecimal, fromScaled, toScaled } from "../../statements/decimal.ts";
import type { Money } from "../../statements/entry.ts";
import { BatchInserter, SpillList } from "../../shared/spill.ts";
import type { Allow } from "./allows.ts";
import type { Row } from "./entries.ts";
import { FINDING_KINDS, PAYMENT_FINDING_KINDS } from "./schema.ts";
import type { Finding, FindingKind, MatchMethod, SkippedRow, Summary } from "./schema.ts";

export interface RowLocation {
  fileIndex: number;
  line: number;
}

const TOTAL_NAMES = ["paid", "matched", ...PAYMENT_FINDING_KINDS, "fees"];
const MAX_TRACKED_ACCOUNTS = 10_000;

export function formatRowPayee({ payee, payeeAccount, text }: Row): string {
  return [payee, payeeAccount].filter(Boolean).join(" ") || text.split("\n", 1)[0]!;
}

/** Collects a report. Its findings and skipped rows stay in a temporary database. */
export class ReportBuilder {
  readonly skippedRows: SpillList<SkippedRow>;
  /** The statements' own accounts. Contains undefined if some statement names none. */
  readonly accounts = new Set<string | undefined>();
  readonly findingCounts = new Map<FindingKind, number>();
  readonly #database: DatabaseSync;
  readonly #fileNames: string[];
  readonly #findingInserter: BatchInserter;
  readonly #notes = new Set<string>();
  readonly #countedNotes = new Map<string, { count: number; location: RowLocation | undefined; advice: string }>();
  readonly #totals = new Map<string, Map<string, { count: number; sum: bigint }>>();
  readonly #matchCounts: Record<string, number> = {};

  constructor(database: DatabaseSync, fileNames: string[]) {
    this.#database = database;
    this.#fileNames = fileNames;
    this.skippedRows = new SpillList(database);
    database.exec("CREATE TABLE findings (kind INTEGER, position INTEGER, json TEXT)");
    this.#findingInserter = new BatchInserter(database, "findings");
  }

  #getFileName(fileIndex: number): string | undefined {
    return this.#fileNames.length > 1 ? this.#fileNames[fileIndex] : undefined;
  }

  /** Returns "7", or "7 of march.xml" if the run has several files. */
  formatLocation({ fileIndex, line }: RowLocation): string {
    return this.#fileNames.length > 1 ? `${line} of ${this.#fileNames[fileIndex]}` : String(line);
  }

  addAccount(account: string | undefined): void {
    this.accounts.add(this.accounts.size < MAX_TRACKED_ACCOUNTS ? account : undefined);
  }

  skipRow({ fileIndex, line }: RowLocation, reason: string): void {
    this.skippedRows.push({ file: this.#getFileName(fileIndex), line, why: reason });
  }

  addNote(note: string): void {
    this.#notes.add(note);
  }

  /** Counts one occurrence for the note "`subject`: 3, first at row 7. `advice`". */
  countNote(subject: string, location?: RowLocation, advice = ""): void {
    this.#countedNotes.getOrInsertComputed(subject, () => ({ count: 0, location, advice })).count++;
  }

  addTotal(name: string, { amount, currency }: Money): void {
    const totals = this.#totals.getOrInsertComputed(
      currency,
      () => new Map(TOTAL_NAMES.map((total) => [total, { count: 0, sum: 0n }])),
    );
    const total = totals.get(name)!;
    total.count++;
    total.sum += toScaled(amount);
  }

  addMatch(row: Row, method: MatchMethod): void {
    this.addTotal("matched", row);
    this.#matchCounts[method] = (this.#matchCounts[method] ?? 0) + 1;
  }

  #storeFinding(finding: Finding, position: number): void {
    this.findingCounts.set(finding.kind, (this.findingCounts.get(finding.kind) ?? 0) + 1);
    this.#findingInserter.addRow(FINDING_KINDS.indexOf(finding.kind), position, JSON.stringify(finding));
  }

  addStatementFinding(
    kind: "balance_mismatch" | "statement_gap" | "unconfirmed",
    { fileIndex, line }: RowLocation,
    problem: string,
  ): void {
    const message = escapeInvisible(`${this.#fileNames[fileIndex]}, line ${line}: ${problem}`);
    this.#storeFinding({ kind, message, row: null, decision: null }, fileIndex * 2 ** 32 + line);
  }

  addFinding(kind: FindingKind, message: string, row: Row | undefined, allow?: Allow): void {
    this.addTotal(kind, row ?? allow!);
    const finding: Finding = { kind, message: escapeInvisible(message), row: null, decision: null };
    if (row) {
      finding.row = {
        file: this.#getFileName(row.fileIndex),
        line: row.line,
        sheet: row.sheet,
        account: row.account,
        reference: row.refs[0] ?? "",
        date: row.date,
        payee: formatRowPayee(row),
        amount: formatDecimal(row.amount, row.currency),
        currency: row.currency,
        return_code: row.returnCode,
      };
    }
    if (allow) {
      finding.decision = {
        id: allow.id,
        item: allow.batch?.[0],
        at: new Date(allow.atMs).toISOString(),
        agent: allow.agent,
        payee: allow.payee,
        amount: formatDecimal(allow.amount, allow.currency),
        currency: allow.currency,
        state: allow.state,
        ledger_ref: allow.ledgerRefs.at(-1) ?? null,
      };
    }
    this.#storeFinding(finding, row ? row.fileIndex * 2 ** 32 + row.line : allow!.index);
  }

  /** Yields each finding as JSON text, by kind and then in file order. */
  *listFindingTexts(): Generator<string> {
    this.#findingInserter.flush();
    this.#database.exec("CREATE INDEX IF NOT EXISTS findings_order ON findings (kind, position)");
    for (const { json } of this.#database.prepare("SELECT json FROM findings ORDER BY kind, position, rowid").iterate())
      yield json as string;
  }

  buildSummary(period: Summary["period"], files: Summary["files"]): Summary {
    const totals = [...this.#totals.keys()].sort().map((currency) => {
      const sums = [...this.#totals.get(currency)!].map(
        ([name, { count, sum }]) => [name, { count, amount: formatDecimal(fromScaled(sum), currency) }] as const,
      );
      return [currency, Object.fromEntries(sums)] as const;
    });
    const countTotal = (name: string): number => totals.reduce((count, [, byName]) => count + byName[name]!.count, 0);
    const countedNotes = [...this.#countedNotes].map(([subject, { count, location, advice }]) =>
      `${subject}: ${count}${location ? `, first at row ${this.formatLocation(location)}` : ""}. ${advice}`.trim(),
    );
    return {
      ok: this.findingCounts.size === 0,
      payments: countTotal("paid"),
      matched: countTotal("matched"),
      matched_by: this.#matchCounts,
      period,
      totals: Object.fromEntries(totals),
      notes: [...countedNotes, ...this.#notes].map(escapeInvisible),
      files,
      finding_count: this.findingCounts.values().reduce((sum, count) => sum + count, 0),
    };
  }
}
