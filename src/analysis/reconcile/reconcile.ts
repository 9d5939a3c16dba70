import type { DatabaseSync } from "node:sqlite";
import type { Period } from "../../audit/query/time.ts";
import type { Event } from "../../gate/events.ts";
import { listAccountForms, toCanonicalAccount } from "../../gate/payments/account.ts";
import { DAY_MS } from "../../shared/duration.ts";
import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Side } from "../../statements/entry.ts";
import { readStatementFile, type ReadOptions } from "../../statements/read.ts";
import { openTemporaryDatabase, SpillList } from "../../shared/spill.ts";
import { getDayRange } from "../../statements/time.ts";
import { AllowStore } from "./allows.ts";
import { AssumedSides } from "./assumed-sides.ts";
import { CandidateFinder } from "./candidates.ts";
import { EntryStore, type Row } from "./entries.ts";
import { reportGaps } from "./gaps.ts";
import { PaymentMatcher, type MatchContext } from "./match.ts";
import { matchCredit, matchPending, resemblesPayment } from "./other-rows.ts";
import { FLAGS, formatAllow, OutcomeRecorder } from "./outcomes.ts";
import { removeBookedPending, removeOverlaps } from "./overlaps.ts";
import { ReportBuilder } from "./report.ts";
import type { FindingKind, Resolution, SkippedRow, Summary } from "./schema.ts";

export interface StatementFile {
  path: string;
  /** The name to use in messages. */
  name: string;
}

export interface ReconcileOptions
  extends
    Partial<Period>,
    Pick<ReadOptions, "currency" | "decimal" | "dateOrder" | "encoding" | "columns" | "maxWorkbookBytes"> {
  /** Undefined if the user gave none, in which case the files' dates may be in any zone. */
  zone?: string | undefined;
  windowDays: number;
  /** Which rows of a table are money going out. A negative amount is a debit. */
  side?: Side | undefined;
  /** Only allows from this account are expected. */
  account?: string | undefined;
  onProgress?: ((eventCount: number) => void) | undefined;
}

/** A report whose lists are read from a temporary database, until it is disposed. */
export interface Reconciliation extends Disposable {
  summary: Summary;
  findingCounts: ReadonlyMap<FindingKind, number>;
  /** Yields each `Finding` as JSON text. */
  listFindingTexts(): Generator<string>;
  skippedRows: Iterable<SkippedRow>;
  resolutions: Iterable<Resolution>;
}

const MAX_UTC_OFFSET_MS = 14 * 3_600_000;
const MAX_FILE_COUNT = 10_000;
const STATE_DESCRIPTIONS: Record<string, string> = {
  in_flight: "No result was reported",
  succeeded: "It was reported as succeeded",
  unknown: "Its result is unknown",
};

function matchRows(context: MatchContext, entries: EntryStore, paymentSide: Side | undefined): void {
  const { database, finder, outcomes, report } = context;
  const matcher = new PaymentMatcher(context);
  const getSideSource = (row: Row): string | undefined => entries.getStatement(row.statementIndex).sideSource;
  const isPayment = (row: Row): boolean =>
    row.side === undefined || row.side === ((getSideSource(row) && paymentSide) || "debit");
  const credits = new SpillList<Row>(database);
  for (const row of entries.listRows("booked")) {
    if (isPayment(row) && matcher.addPayment(row)) continue;
    finder.requestIndexing(row);
    if (!isPayment(row)) credits.push(row);
  }
  for (const row of entries.listRows("pending")) finder.requestIndexing(row);
  finder.buildIndex();
  matcher.matchRemaining();

  // A bank shows a payment as a debit, and a cash book as a credit. If a table may be a cash book, both sides count.
  const paymentLikeCounts = new Map<number, number>();
  for (const row of paymentSide ? [] : credits) {
    if (getSideSource(row) && resemblesPayment(row, context))
      paymentLikeCounts.set(row.statementIndex, (paymentLikeCounts.get(row.statementIndex) ?? 0) + 1);
  }
  const cashBooks = new Set(
    paymentLikeCounts
      .keys()
      .filter((index) => paymentLikeCounts.get(index)! > (outcomes.executionCounts.get(index) ?? 0)),
  );
  if (cashBooks.size > 0) {
    report.addNote(
      "Credits or positive amounts match allowed payments, so both sides were counted as payments. Use --payments to name the side that goes out.",
    );
    const creditMatcher = new PaymentMatcher(context);
    for (const row of credits) if (cashBooks.has(row.statementIndex)) creditMatcher.addPayment(row);
    creditMatcher.matchRemaining();
  }
  const assumedSides = new AssumedSides(context);
  for (const row of credits) {
    if (cashBooks.has(row.statementIndex) || matchCredit(row, context)) continue;
    assumedSides.addCredit(row);
    report.countNote(
      "Rows left out as money coming in",
      undefined,
      getSideSource(row) ? "Use --payments if those are the payments." : "",
    );
  }
  for (const row of entries.listRows("pending")) {
    if (isPayment(row) || cashBooks.has(row.statementIndex)) {
      matchPending(row, context);
      continue;
    }
    assumedSides.addCredit(row);
    report.skipRow(row, "its status is pending");
  }
  assumedSides.reportUnconfirmed();
  outcomes.reportFailedExecutions();
}

function computePeriod({ days }: EntryStore, { allowTimes }: OutcomeRecorder, options: ReconcileOptions): Period {
  if (days.first > days.last) return { fromMs: options.fromMs, toMs: options.toMs };
  const zone = options.zone ?? "UTC";
  let [fromMs, toMs] = [getDayRange(days.first, zone).fromMs, getDayRange(days.last, zone).toMs];
  // A file of one day's bookings may hold only the payments of the day before.
  if (allowTimes.lastMs < fromMs && allowTimes.firstMs <= allowTimes.lastMs) {
    const day = Math.floor(allowTimes.firstMs / DAY_MS);
    fromMs = [day + 1, day, day - 1]
      .map((candidate) => getDayRange(candidate, zone).fromMs)
      .find((ms) => ms <= allowTimes.firstMs)!;
  }
  if (allowTimes.firstMs >= toMs && allowTimes.firstMs <= allowTimes.lastMs) toMs = allowTimes.lastMs + 1;
  return { fromMs: options.fromMs ?? fromMs, toMs: options.toMs ?? toMs };
}

/** Returns the paying accounts whose allows the files should contain, or undefined for all. */
function findExpectedAccounts({ allows, report }: MatchContext, account: string | undefined): Set<string> | undefined {
  if (account !== undefined) return new Set([toCanonicalAccount(account)]);
  const knownForms = [...report.accounts].map((own) =>
    listAccountForms(own ?? "").filter((form) => allows.accounts.has(form)),
  );
  return knownForms.length > 0 && knownForms.every((forms) => forms.length > 0)
    ? new Set(knownForms.flat())
    : undefined;
}

function reportUnsettled(
  context: MatchContext,
  { fromMs = 0, toMs = Infinity }: Period,
  account: string | undefined,
): void {
  const { allows, outcomes, report } = context;
  const expectedAccounts = findExpectedAccounts(context, account);
  for (let index = 0; index < allows.count; index++) {
    if (outcomes.hasFlag(index, FLAGS.executed | FLAGS.returned)) continue;
    const allow = allows.get(index);
    const description = STATE_DESCRIPTIONS[allow.state];
    if (description === undefined || allow.isIncoming) continue;
    if (expectedAccounts?.has(toCanonicalAccount(allow.account)) === false) {
      if (account === undefined) report.countNote("Allowed payments from accounts that the files do not cover");
    } else if (allow.atMs < fromMs || allow.atMs >= toMs) {
      report.countNote(
        "Allowed payments outside the period, and not in the file",
        undefined,
        "Use --from and --to to expect them.",
      );
    } else {
      const finding = outcomes.hasFlag(index, FLAGS.pending) ? "its row is still pending" : "no row has it";
      report.addFinding("never_settled", `${formatAllow(allow)}, and ${finding}. ${description}.`, undefined, allow);
    }
  }
}

async function buildReport(
  database: DatabaseSync,
  files: StatementFile[],
  events: AsyncIterable<Event> | Iterable<Event>,
  options: ReconcileOptions,
): Promise<Reconciliation> {
  const allows = new AllowStore(database);
  await allows.load(events, options.onProgress);
  if (options.account !== undefined && !allows.accounts.has(toCanonicalAccount(options.account))) {
    throw new WardenError(
      "invalid_query",
      `No allowed payment came from the account ${quoteValue(options.account)}. Give it as agents do in their calls.`,
    );
  }
  const report = new ReportBuilder(
    database,
    files.map(({ name }) => name),
  );
  const entries = new EntryStore(database, report);
  const classifyAccount = (account: string): "own" | "payee" | undefined => {
    const key = toCanonicalAccount(account);
    return allows.accounts.has(key) ? "own" : allows.hasPayeeAccount(key) ? "payee" : undefined;
  };
  const fileSummaries: Summary["files"] = [];
  for (const [fileIndex, { path, name }] of files.entries()) {
    const context = {
      file: name,
      zone: options.zone ?? "UTC",
      currency: options.currency,
      sink: entries.createSink(fileIndex),
    };
    fileSummaries.push({
      name,
      ...(await readStatementFile(path, context, { ...options, logCurrencies: allows.currencies, classifyAccount })),
    });
  }
  reportGaps(database, report);
  removeOverlaps(database, entries, report);
  removeBookedPending(database, entries, report);

  const tolerance = {
    windowMs: options.windowDays * DAY_MS,
    earlyMs: options.zone === undefined ? MAX_UTC_OFFSET_MS : 0,
  };
  const outcomes = new OutcomeRecorder(database, report, allows.count, tolerance, fileSummaries);
  const finder = new CandidateFinder(database, allows, tolerance, (index) => outcomes.hasFlag(index, FLAGS.executed));
  const context = { database, allows, finder, outcomes, report };
  matchRows(context, entries, options.side);
  const period = computePeriod(entries, outcomes, options);
  reportUnsettled(context, period, options.account);
  const formatTime = (ms: number | undefined): string | null => (ms === undefined ? null : new Date(ms).toISOString());
  return {
    summary: report.buildSummary({ from: formatTime(period.fromMs), to: formatTime(period.toMs) }, fileSummaries),
    findingCounts: report.findingCounts,
    listFindingTexts: () => report.listFindingTexts(),
    skippedRows: report.skippedRows,
    resolutions: outcomes.resolutions,
    [Symbol.dispose]: () => database.close(),
  };
}

/** Compares what `files` say was paid with what `events` say was allowed. */
export async function reconcileStatements(
  files: StatementFile[],
  events: AsyncIterable<Event> | Iterable<Event>,
  options: ReconcileOptions,
): Promise<Reconciliation> {
  if (files.length > MAX_FILE_COUNT)
    throw new WardenError(
      "invalid_query",
      `One run takes at most ${MAX_FILE_COUNT} files, but ${files.length} were given.`,
    );
  const database = openTemporaryDatabase(16);
  try {
    return await buildReport(database, files, events, options);
  } catch (error) {
    database.close();
    throw error;
  }
}
