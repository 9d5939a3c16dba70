import type { DatabaseSync } from "node:sqlite";
import { mentionsFee } from "../../statements/csv/codes.ts";
import { toScaled } from "../../statements/decimal.ts";
import { SpillList } from "../../shared/spill.ts";
import type { Allow, AllowStore } from "./allows.ts";
import type { CandidateFinder } from "./candidates.ts";
import { compareAmount, comparePayee, getNetAmount } from "./compare.ts";
import type { Row } from "./entries.ts";
import { FLAGS, type OutcomeRecorder } from "./outcomes.ts";
import type { ReportBuilder } from "./report.ts";
import type { MatchMethod } from "./schema.ts";

export interface MatchContext {
  database: DatabaseSync;
  allows: AllowStore;
  finder: CandidateFinder;
  outcomes: OutcomeRecorder;
  report: ReportBuilder;
}

/** The states of a deferred row that names an allow. */
const [NAMED, SETTLED] = [1, 2];

export function isExactMatch(row: Row, allow: Allow): boolean {
  return compareAmount(row, allow) === "same" && comparePayee(row, allow) === "same";
}

/** For an allow that the row names: nothing in the row contradicts it. */
export function isConsistent(row: Row, allow: Allow): boolean {
  return compareAmount(row, allow) !== "different" && comparePayee(row, allow) !== "different";
}

function isLive(allow: Allow): boolean {
  return !allow.isIncoming && allow.state !== "failed";
}

/** Whether a row with the reference of `allow` is a charge for that payment rather than the payment. */
function resemblesFee(row: Row, allow: Allow): boolean {
  const reference = row.currency === allow.currency ? allow : allow.funding;
  const ratio = reference ? Number(row.amount) / Number(reference.amount) : 0;
  if (compareAmount(row, allow) !== "different" || ratio >= 1) return false;
  return (
    row.isFee === true ||
    (mentionsFee(`${row.text} ${row.payee ?? ""}`) && (ratio < 0.1 || comparePayee(row, allow) !== "same"))
  );
}

/** Pairs payments with allows, each allow once, by the strongest evidence first. Each step returns whether it settled the row. */
export class PaymentMatcher {
  readonly #context: MatchContext;
  /** The rows that no reference matched exactly, oldest first. */
  readonly #deferredRows: SpillList<Row>;
  /** Those of them that name an allow, with their indexes in `#deferredRows`. */
  readonly #namedRows: SpillList<[index: number, row: Row]>;

  constructor(context: MatchContext) {
    this.#context = context;
    this.#deferredRows = new SpillList(context.database);
    this.#namedRows = new SpillList(context.database);
  }

  /** Matches a payment by its reference and returns true, or defers it to `matchRemaining`. */
  addPayment(row: Row): boolean {
    if (this.#matchByReference(row)) return true;
    if (this.#context.finder.findNamed(row, "all", "any").some(() => true))
      this.#namedRows.push([this.#deferredRows.length, row]);
    this.#deferredRows.push(row);
    return false;
  }

  /** Exact rows choose first, so that a changed or repeated row cannot take an allow from the row that settled it. */
  #matchByReference(row: Row): boolean {
    const { finder, outcomes, report } = this.#context;
    report.addTotal("paid", row);
    if (row.side === undefined) report.countNote("Rows that may be money going either way, counted as payments", row);
    if (this.#context.allows.count === 0) return (outcomes.recordUnmatched(row), true);
    let failed: { allow: Allow; method: MatchMethod } | undefined;
    for (const candidate of finder.findNamed(row, "unused", "same")) {
      const { allow, method } = candidate;
      const payee = comparePayee(row, allow);
      if (allow.isIncoming || payee === "different" || compareAmount(row, allow) === "different") continue;
      if (allow.state === "failed") failed ??= candidate;
      else return (outcomes.recordExecution(row, allow, method, payee), true);
    }
    if (failed) outcomes.recordExecution(row, failed.allow, failed.method);
    return failed !== undefined;
  }

  /** Runs the remaining steps on the deferred rows, once, oldest first. Each takes the oldest allow that fits, which pairs as many as possible. */
  matchRemaining(): void {
    const { database, finder, outcomes } = this.#context;
    const recordMatch = (row: Row, allow: Allow | undefined, method: MatchMethod): boolean => {
      if (allow) outcomes.recordExecution(row, allow, method);
      return allow !== undefined;
    };
    const fees = new SpillList<[Row, Allow]>(database);
    const states = new Uint8Array(this.#deferredRows.length);
    for (const [index, row] of this.#namedRows) states[index] = this.#matchNamedGroup(row) ? SETTLED : NAMED;
    let rowIndex = 0;
    const steps: ((row: Row) => boolean)[] = [
      (row) => {
        const state = states[rowIndex++];
        if (state === SETTLED || (state === NAMED && this.#matchNamed(row, fees))) return true;
        // A row with no candidate is settled at once, which saves writing it to the next step's list.
        if (!finder.mayHaveCandidates(row)) return (outcomes.recordUnmatched(row), true);
        return recordMatch(
          row,
          finder.findByInvoice(row, "same").find((allow) => isLive(allow) && isExactMatch(row, allow)),
          "invoice",
        );
      },
      (row) =>
        recordMatch(
          row,
          finder.findByPayee(row, "unused").find((allow) => isLive(allow) && isExactMatch(row, allow)),
          "payee_amount_time",
        ),
      (row) =>
        recordMatch(
          row,
          finder.findByPayee(row, "unused").find((allow) => !allow.isIncoming && isExactMatch(row, allow)),
          "payee_amount_time",
        ) ||
        recordMatch(
          row,
          finder.findByInvoice(row, "same").find((allow) => isLive(allow) && compareAmount(row, allow) === "same"),
          "invoice",
        ) ||
        recordMatch(
          row,
          finder
            .findByInvoice(row, "any")
            .find((allow) => isLive(allow) && comparePayee(row, allow) === "same" && !resemblesFee(row, allow)),
          "invoice",
        ) ||
        recordMatch(row, this.#findOnlyAbbreviation(row), "payee_amount_time") ||
        this.#matchBatchTotal(row),
    ];
    let remaining = this.#deferredRows;
    for (const step of steps) {
      const next = new SpillList<Row>(database);
      for (const row of remaining) if (!step(row)) next.push(row);
      remaining = next;
    }
    for (const row of remaining) {
      const repeated = finder
        .findByPayee(row, "all")
        .find((allow) => !allow.isIncoming && this.#isExecuted(allow) && isExactMatch(row, allow));
      if (repeated) outcomes.recordRepeat(row, repeated);
      else outcomes.recordUnmatched(row);
    }
    for (const [row, allow] of fees) {
      // Anyone can write "fee" in a payment's text, so only the bank's own code excuses a row.
      if (row.isFee && this.#isExecuted(allow) && (row.currency === allow.currency || allow.funding))
        this.#context.report.addTotal("fees", row);
      else outcomes.recordUnmatched(row, allow);
    }
  }

  #isExecuted(allow: Allow): boolean {
    return this.#context.outcomes.hasFlag(allow.index, FLAGS.executed);
  }

  /** Matches a converted payment, or the total of the allows that share one reference. */
  #matchNamedGroup(row: Row): boolean {
    const { finder, outcomes } = this.#context;
    const candidates = finder.findNamed(row, "unused", "any").filter(({ allow }) => isLive(allow));
    for (const group of Map.groupBy(candidates, ({ key }) => key).values()) {
      const converted = group.find(({ allow }) => isConsistent(row, allow));
      if (converted) return (outcomes.recordExecution(row, converted.allow, converted.method), true);
      const allows = [...new Map(group.map(({ allow }) => [allow.index, allow])).values()];
      if (allows.length > 1 && this.#isTotalOf(row, allows))
        return (outcomes.recordBatch(row, allows, group[0]!.method), true);
    }
    return false;
  }

  #isTotalOf(row: Row, allows: Allow[]): boolean {
    const { currency } = allows[0]!;
    // A row with one payee's account is no batch of other payees.
    if (
      allows.some(
        (allow) => allow.currency !== currency || (row.payeeAccount && comparePayee(row, allow) === "different"),
      )
    )
      return false;
    const amounts =
      row.currency === currency
        ? [row.amount, getNetAmount(row)]
        : row.instructed?.currency === currency
          ? [row.instructed.amount]
          : [];
    const total = allows.reduce((sum, { amount }) => sum + toScaled(amount), 0n);
    return amounts.some((amount) => toScaled(amount) === total);
  }

  /** Settles a row that names an allow but differs from it, or repeats it. */
  #matchNamed(row: Row, fees: SpillList<[Row, Allow]>): boolean {
    const { finder, outcomes } = this.#context;
    const candidates = finder.findNamed(row, "all", "any").toArray();
    const named = candidates.filter(({ allow }) => !allow.isIncoming);
    if (named.length === 0) return false;
    const unused = named.filter(({ allow }) => !this.#isExecuted(allow));
    const repeated = named.find(({ allow }) => this.#isExecuted(allow) && isConsistent(row, allow));
    const nearest =
      unused.find(({ allow }) => compareAmount(row, allow) === "same") ??
      unused.find(({ allow }) => comparePayee(row, allow) === "same");
    const { allow, method } = repeated ?? nearest ?? unused.find((candidate) => isLive(candidate.allow)) ?? named[0]!;
    const isExecuted = this.#isExecuted(allow);
    const isSmaller = row.currency === allow.currency && Number(row.amount) * 2 < Number(allow.amount);
    if (!repeated && (resemblesFee(row, allow) || (isExecuted && isSmaller))) fees.push([row, allow]);
    else if (isExecuted) outcomes.recordRepeat(row, allow);
    else outcomes.recordExecution(row, allow, method);
    return true;
  }

  /** Returns the allow whose payee's name the row abbreviates, unless the abbreviation fits another payee too. */
  #findOnlyAbbreviation(row: Row): Allow | undefined {
    if (row.payeeAccount && !row.isPayeeAccountAmbiguous) return undefined;
    const candidates = this.#context.finder
      .findByAmount(row, "unused")
      .filter(
        (allow) =>
          isLive(allow) &&
          compareAmount(row, allow) === "same" &&
          ["same", "abbreviated"].includes(comparePayee(row, allow)),
      )
      .toArray();
    return candidates.every(({ payee }) => payee === candidates[0]!.payee) ? candidates[0] : undefined;
  }

  /** Matches a batch entry with no known reference by its total and the number of its payments. */
  #matchBatchTotal(row: Row): boolean {
    const { allows, finder, outcomes } = this.#context;
    for (const { id } of row.batchSize === undefined ? [] : finder.findByBatchTotal(row)) {
      const items = allows.findByDecision(id).filter(isLive);
      if (
        items.length !== row.batchSize ||
        items.some((item) => this.#isExecuted(item)) ||
        !this.#isTotalOf(row, items)
      )
        continue;
      outcomes.recordBatch(row, items, "batch_total");
      return true;
    }
    return false;
  }
}
