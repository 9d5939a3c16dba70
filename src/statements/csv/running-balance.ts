import { formatAmount, fromScaled } from "../decimal.ts";
import type { StatementSink } from "../entry.ts";

interface BalanceRow {
  line: number;
  change: bigint;
  balance: bigint;
}

/** Checks the running balance of one account and currency, in a table that is sorted in either direction. */
export class RunningBalance {
  #first: BalanceRow | undefined;
  #last: BalanceRow | undefined;
  #sum = 0n;
  #stepCount = 0;
  readonly #orders = [true, false].map((isAscending) => ({ isAscending, consistentCount: 0, firstBreakLine: 0 }));

  addRow(row: BalanceRow): void {
    const previous = this.#last;
    this.#first ??= row;
    this.#last = row;
    this.#sum += row.change;
    if (!previous) return;
    this.#stepCount++;
    for (const order of this.#orders) {
      if (row.balance - previous.balance === (order.isAscending ? row.change : -previous.change))
        order.consistentCount++;
      else order.firstBreakLine ||= row.line;
    }
  }

  /** Reports a break only if most rows follow the balance, because otherwise the column is not a running balance. */
  reportMismatch(currency: string, sink: StatementSink): void {
    const order = this.#orders.reduce((a, b) => (a.consistentCount >= b.consistentCount ? a : b));
    if (!this.#first || !this.#last || order.consistentCount === 0 || order.consistentCount * 2 < this.#stepCount)
      return;
    const [oldest, newest] = order.isAscending ? [this.#first, this.#last] : [this.#last, this.#first];
    const difference = newest.balance - (oldest.balance - oldest.change + this.#sum);
    if (difference === 0n) return;
    const amount = formatAmount({ amount: fromScaled(difference), currency });
    sink.addMismatch(
      order.firstBreakLine,
      `The running balance changes by ${amount} that no row explains. A row may be missing.`,
    );
  }
}
