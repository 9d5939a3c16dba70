import type { DatabaseSync } from "node:sqlite";
import { formatAmount } from "../../statements/decimal.ts";
import { SpillList } from "../../shared/spill.ts";
import type { Allow } from "./allows.ts";
import { DECISION_ID, getLatestAllowMs, type Tolerance } from "./candidates.ts";
import { compareAmount, comparePayee, MAX_RATE_DEVIATION, type PayeeRelation } from "./compare.ts";
import type { Row } from "./entries.ts";
import { formatRowPayee, type ReportBuilder, type RowLocation } from "./report.ts";
import type { MatchMethod, Resolution, Summary } from "./schema.ts";

export const FLAGS = { executed: 1, repeated: 2, returned: 4, pending: 8, proven: 16 } as const;

export function formatAllow(allow: Allow): string {
  const { id, batch, payee, name } = allow;
  return `${batch ? `item ${batch[0]} of ` : ""}${id} allowed ${formatAmount(allow)} to ${payee}${name && ` (${JSON.stringify(name)})`}`;
}

/** Records what each row did to an allow, and turns that into findings and resolutions. It keeps 7 bytes per allow. */
export class OutcomeRecorder {
  readonly resolutions: SpillList<Resolution>;
  /** The number of outgoing allows that each table executed, by statement index. */
  readonly executionCounts = new Map<number, number>();
  readonly allowTimes = { firstMs: Infinity, lastMs: -Infinity };
  readonly #report: ReportBuilder;
  readonly #tolerance: Tolerance;
  readonly #files: Summary["files"];
  readonly #flags: Uint8Array;
  readonly #lines: Uint32Array;
  readonly #fileIndexes: Uint16Array;
  /** These are findings unless a return follows. */
  readonly #failedExecutions: SpillList<[Row, Allow]>;

  constructor(
    database: DatabaseSync,
    report: ReportBuilder,
    allowCount: number,
    tolerance: Tolerance,
    files: Summary["files"],
  ) {
    this.#report = report;
    this.#tolerance = tolerance;
    this.#files = files;
    this.#flags = new Uint8Array(allowCount);
    this.#lines = new Uint32Array(allowCount);
    this.#fileIndexes = new Uint16Array(allowCount);
    this.resolutions = new SpillList(database);
    this.#failedExecutions = new SpillList(database);
  }

  hasFlag(allowIndex: number, flag: number): boolean {
    return (this.#flags[allowIndex]! & flag) !== 0;
  }

  #getExecution({ index }: Allow): RowLocation {
    return { line: this.#lines[index]!, fileIndex: this.#fileIndexes[index]! };
  }

  #formatRow(row: Row, verb = "paid", preposition = "to"): string {
    const ref = row.refs[0] === undefined ? "" : ` (${JSON.stringify(row.refs[0])})`;
    return `Row ${this.#report.formatLocation(row)}${ref} ${verb} ${formatAmount(row)} ${preposition} ${JSON.stringify(formatRowPayee(row))}`;
  }

  #addResolution(
    allow: Allow,
    status: Resolution["status"],
    { fileIndex, line }: RowLocation,
    returnCode?: string,
  ): void {
    const reason = `Line ${line} of the statement shows that the payment was ${status === "returned" ? "returned" : "booked"}${returnCode ? ` with the code ${returnCode.slice(0, 35)}` : ""}.`;
    this.resolutions.push({
      decision: allow.id,
      batch: allow.batch,
      status,
      statement: this.#files[fileIndex]!.sha256,
      reason,
    });
  }

  #markExecuted(row: Row, allow: Allow, isProven: boolean): void {
    this.#flags[allow.index]! |= FLAGS.executed | (isProven ? FLAGS.proven : 0);
    if (!allow.isIncoming && this.#files[row.fileIndex]!.format === "table")
      this.executionCounts.set(row.statementIndex, (this.executionCounts.get(row.statementIndex) ?? 0) + 1);
    this.#lines[allow.index] = row.line;
    this.#fileIndexes[allow.index] = row.fileIndex;
    this.allowTimes.firstMs = Math.min(this.allowTimes.firstMs, allow.atMs);
    this.allowTimes.lastMs = Math.max(this.allowTimes.lastMs, allow.atMs);
    if (isProven && (allow.state === "unknown" || allow.state === "in_flight"))
      this.#addResolution(allow, "succeeded", row);
  }

  #addMatch(row: Row, allow: Allow, method: MatchMethod, payee: PayeeRelation): void {
    const report = this.#report;
    if (row.status === "unrecognized") {
      return report.addFinding(
        "unconfirmed",
        `${this.#formatRow(row, "has")}, as ${allow.id} allowed, but its status does not say that it was booked.`,
        row,
        allow,
      );
    }
    report.addMatch(row, method);
    if (row.time && allow.atMs >= getLatestAllowMs(row.time, this.#tolerance))
      report.countNote("Matched rows that are dated before their decision, and may have been paid first", row);
    if (payee === "unknown")
      report.countNote("Matched rows that do not say whom they paid, so that the payee was not checked");
    if (payee === "abbreviated") report.countNote("Matched rows that have only the start of the payee's name", row);
    if (row.charges && row.currency === allow.currency && row.amount !== allow.amount)
      report.addTotal("fees", { amount: row.charges, currency: row.currency });
  }

  recordExecution(row: Row, allow: Allow, method: MatchMethod, payee = comparePayee(row, allow)): void {
    const report = this.#report;
    const amount = compareAmount(row, allow);
    this.#markExecuted(
      row,
      allow,
      amount === "same" &&
        payee !== "different" &&
        row.status === undefined &&
        row.side !== undefined &&
        (payee !== "abbreviated" || method !== "payee_amount_time"),
    );
    if (amount === "different")
      report.addFinding("amount_changed", `${this.#formatRow(row)}, but ${formatAllow(allow)}.`, row, allow);
    if (payee === "different") {
      const advice = row.isPayeeAccountAmbiguous
        ? " The account column is ambiguous: if it holds the statement's own account, pass --column account=HEADING."
        : "";
      report.addFinding("payee_changed", `${this.#formatRow(row)}, but ${formatAllow(allow)}.${advice}`, row, allow);
    }
    if (allow.state === "failed") this.#failedExecutions.push([row, allow]);
    else if (amount !== "different" && payee !== "different") this.#addMatch(row, allow, method, payee);
    if (amount === "estimated")
      report.countNote(
        `Converted payments that have no instructed amount, and are within ${MAX_RATE_DEVIATION * 100}% of the policy's rate`,
        row,
      );
  }

  /** Records one row that settles several allows. */
  recordBatch(row: Row, allows: Allow[], method: MatchMethod): void {
    for (const allow of allows) this.#markExecuted(row, allow, method !== "batch_total" && row.status === undefined);
    this.#addMatch(row, allows[0]!, method, "unknown");
  }

  /** Records a credit that an allow with the direction "in" expected. It is not a payment of the report. */
  recordReceipt(row: Row, allow: Allow): void {
    this.#markExecuted(row, allow, row.status === undefined);
    this.#report.countNote("Credits that match an allowed incoming payment", row);
  }

  recordRepeat(row: Row, allow: Allow): void {
    this.#flags[allow.index]! |= FLAGS.repeated;
    const message = `${this.#formatRow(row)}, but row ${this.#report.formatLocation(this.#getExecution(allow))} had already executed ${allow.id}.`;
    this.#report.addFinding("double_execution", message, row, allow);
  }

  recordUnmatched(row: Row, namedAllow?: Allow): void {
    const citedId = `${row.refs.join("\n")}\n${row.text}`.match(DECISION_ID)?.[0];
    const explanation = namedAllow
      ? `. It has the reference of ${namedAllow.id}, and may be a fee, but no decision allowed it`
      : citedId
        ? `. It cites ${citedId}, which allowed no payment`
        : ", and no decision allowed it";
    this.#report.addFinding("no_decision", `${this.#formatRow(row)}${explanation}.`, row);
  }

  /** `isProven` means that the row is certain to be this payment coming back. */
  recordReturn(row: Row, allow: Allow, isProven: boolean): void {
    this.#flags[allow.index]! |= FLAGS.returned;
    const isRepeated = this.hasFlag(allow.index, FLAGS.repeated);
    const isFull = compareAmount(row, allow) === "same";
    // The log already says that the payment did not stand.
    if ((allow.state === "returned" || allow.state === "failed") && isFull && !isRepeated)
      return this.#report.countNote("Returns that the log already records", row);
    if (!isFull) this.#flags[allow.index]! &= ~FLAGS.returned;
    const code = row.returnCode ? ` with the code ${row.returnCode}` : "";
    this.#report.addFinding(
      "returned",
      `${this.#formatRow(row, "returned", "from")}${code}, after ${formatAllow(allow)}.`,
      row,
      allow,
    );
    // After a double execution, one payment still stands.
    if (!isProven || !isFull || isRepeated || row.status !== undefined) return;
    if (allow.state !== "succeeded" && !this.hasFlag(allow.index, FLAGS.proven))
      this.#addResolution(allow, "succeeded", row);
    this.#addResolution(allow, "returned", row, row.returnCode);
  }

  recordPending(row: Row, allow: Allow | undefined): void {
    if (!allow)
      return this.#report.addFinding(
        "unconfirmed",
        `${this.#formatRow(row, "is a pending payment of")}, and no decision allowed it.`,
        row,
      );
    this.#flags[allow.index]! |= FLAGS.pending;
    this.#report.skipRow(row, "its status is pending");
  }

  reportFailedExecutions(): void {
    for (const [row, allow] of this.#failedExecutions) {
      if (this.hasFlag(allow.index, FLAGS.returned)) continue;
      const message = `${this.#formatRow(row)}, but ${allow.id} was reported as failed, which freed its budget and its key.`;
      this.#report.addFinding("paid_but_failed", message, row, allow);
    }
  }
}
