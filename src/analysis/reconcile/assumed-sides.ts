import { formatAmount } from "../../statements/decimal.ts";
import type { Row } from "./entries.ts";
import { isExactMatch, type MatchContext } from "./match.ts";

/** Reports each table whose credits may be its payments, because neither its content nor its matches show otherwise. */
export class AssumedSides {
  readonly #context: MatchContext;
  /** By statement index. `paymentLikeCount` counts the credits that equal an outgoing allow. */
  readonly #tables = new Map<number, { firstRow: Row; rowCount: number; paymentLikeCount: number }>();

  constructor(context: MatchContext) {
    this.#context = context;
  }

  /** Records a row that is being left out as money coming in. */
  addCredit(row: Row): void {
    if (!row.isSideAssumed) return;
    const table = this.#tables.getOrInsert(row.statementIndex, { firstRow: row, rowCount: 0, paymentLikeCount: 0 });
    table.rowCount++;
    if (this.#context.finder.findByPayee(row, "all").some((allow) => !allow.isIncoming && isExactMatch(row, allow)))
      table.paymentLikeCount++;
  }

  reportUnconfirmed(): void {
    const { outcomes, report } = this.#context;
    for (const [statementIndex, { firstRow, rowCount, paymentLikeCount }] of this.#tables) {
      // A matched debit confirms the sides, unless a credit matches as well: on a card, the debit may be its refund.
      if ((outcomes.executionCounts.get(statementIndex) ?? 0) > paymentLikeCount) continue;
      const otherRows = rowCount > 1 ? ` and ${rowCount - 1} more` : "";
      report.addStatementFinding(
        "unconfirmed",
        firstRow,
        `This row of ${formatAmount(firstRow)}${otherRows} may be money coming in or going out. Card exports list charges as positive amounts, and ledgers list payments as credits. Pass --payments with the side that goes out: negative, positive, debit or credit.`,
      );
    }
  }
}
