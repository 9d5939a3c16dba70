import type { DatabaseSync } from "node:sqlite";
import { formatAmount } from "../../statements/decimal.ts";
import { formatEpochDay } from "../../statements/time.ts";
import type { StoredStatement } from "./entries.ts";
import type { ReportBuilder } from "./report.ts";

/** Describes what is missing between two statements of one account, if anything. */
function describeGap(previous: StoredStatement, next: StoredStatement): string | undefined {
  const [lastDay, firstDay] = [previous.toDay, next.opening?.day ?? next.fromDay];
  const isSameNumber = previous.sequence === next.sequence && previous.page === next.page;
  if (previous.closing && next.opening) {
    const isRepeat = next.opening.amount === previous.opening?.amount && next.opening.day === previous.opening.day;
    const isOverlap =
      lastDay !== undefined &&
      firstDay !== undefined &&
      firstDay < lastDay &&
      (isSameNumber || next.sequence !== (previous.sequence ?? 0) + 1);
    if (
      isRepeat ||
      isOverlap ||
      (next.closing?.amount === previous.closing.amount && isSameNumber && next.toDay === lastDay)
    )
      return undefined;
    if (previous.closing.amount !== next.opening.amount)
      return `closes with ${formatAmount(previous.closing)}, but this one opens with ${formatAmount(next.opening)}`;
  }
  const hasMissingDays = lastDay !== undefined && firstDay !== undefined && firstDay > lastDay + 1;
  // Some banks number camt statements across accounts, so there a skipped number alone is no gap.
  const hasMissingNumber =
    previous.sequence !== undefined && next.sequence !== undefined && next.sequence > previous.sequence + 1;
  if (hasMissingNumber && (hasMissingDays || next.format === "mt940"))
    return `has the number ${previous.sequence}, but this one has ${next.sequence}`;
  if (hasMissingDays && next.format === "ofx")
    return `ends on ${formatEpochDay(lastDay)}, but this one starts on ${formatEpochDay(firstDay)}`;
  return undefined;
}

/** Reports each statement that does not follow on from the previous one of its account. */
export function reportGaps(database: DatabaseSync, report: ReportBuilder): void {
  const select = database.prepare(
    "SELECT series, json FROM statements WHERE series IS NOT NULL ORDER BY series, from_day, to_day, sequence, page, position",
  );
  let previous: { series: unknown; statement: StoredStatement } | undefined;
  for (const { series, json } of select.iterate()) {
    const statement = JSON.parse(json as string) as StoredStatement;
    if (previous && previous.series === series) {
      const gap = describeGap(previous.statement, statement);
      if (gap)
        report.addStatementFinding(
          "statement_gap",
          statement,
          `The previous statement of account ${statement.account} ${gap}. A statement may be missing.`,
        );
      // A statement inside the period of the previous one does not move the end of what is covered.
      if ((statement.toDay ?? Infinity) < (previous.statement.toDay ?? -Infinity)) continue;
    }
    previous = { series, statement };
  }
}
