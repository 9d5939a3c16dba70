import type { ObservedSum } from "../../audit-store/indexes/observed.ts";
import { listObservedSums } from "../../audit/query/aggregates.ts";
import type { Period } from "../../audit/query/time.ts";
import type { AuditView } from "../../audit/query/view.ts";
import { formatMoney, toDecimal } from "../../gate/payments/money.ts";
import type { ObservedCounts, ObservedReport } from "./schema.ts";

/** Agents choose the names of unknown tools, so the number of names in a report is limited. */
const MAX_TOOLS = 1000;
const OTHER_TOOLS = "(other tools)";

class Counter {
  readonly example: string;
  readonly #outcomes = { deny: 0, review: 0 };
  readonly #totals = new Map<string, { minor: bigint; exponent: number | undefined }>();

  constructor(example = "") {
    this.example = example;
  }

  addSum({ outcome, calls, value }: ObservedSum): void {
    this.#outcomes[outcome] += calls;
    for (const { currency, exponent, minor } of value)
      this.#totals.getOrInsert(currency, { minor: 0n, exponent }).minor += BigInt(minor);
  }

  getCounts(): ObservedCounts {
    const value = [...this.#totals].map(([currency, { minor, exponent }]) => ({
      currency,
      amount: toDecimal(minor, currency, exponent),
      text: formatMoney(minor, currency, exponent),
    }));
    const { deny, review } = this.#outcomes;
    return { calls: deny + review, deny, review, value: value.sort((a, b) => a.currency.localeCompare(b.currency)) };
  }
}

/** Counts the calls of `period` that observe mode allowed and enforcement would have stopped. */
export async function computeObservedReport(
  view: AuditView,
  period: Period,
): Promise<Omit<ObservedReport, "observing">> {
  const total = new Counter();
  const tools = new Map<string, { counter: Counter; reasons: Map<string, Counter> }>();
  for (const sum of await listObservedSums(view, await view.findRange(period.fromMs, period.toMs))) {
    const name = tools.has(sum.tool) || tools.size < MAX_TOOLS ? sum.tool : OTHER_TOOLS;
    const tool = tools.getOrInsertComputed(name, () => ({ counter: new Counter(), reasons: new Map() }));
    if (sum.code === null) {
      total.addSum(sum);
      tool.counter.addSum(sum);
    } else tool.reasons.getOrInsertComputed(sum.code, () => new Counter(sum.example)).addSum(sum);
  }
  const compareCalls = (a: ObservedCounts, b: ObservedCounts): number => b.calls - a.calls;
  return {
    ...total.getCounts(),
    tools: [...tools].map(([tool, { counter }]) => ({ tool, ...counter.getCounts() })).sort(compareCalls),
    reasons: [...tools]
      .flatMap(([tool, { reasons }]) =>
        [...reasons].map(([code, counter]) => ({ tool, code, example: counter.example, ...counter.getCounts() })),
      )
      .sort(compareCalls),
  };
}
