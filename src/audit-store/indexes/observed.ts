import type { DecisionEvent } from "../../gate/events.ts";
import { listPayments } from "../../gate/payments/decision-payments.ts";

/**
 * The `outcome` of a block's row in `audit_tallies` whose `causes` is a JSON array of `ObservedSum`. Its
 * `at_ms` and `calls` are 0.
 */
export const OBSERVED_OUTCOME = "observed";

/** The calls to one tool that observe mode allowed instead of `outcome`. */
export interface ObservedSum {
  tool: string;
  outcome: "deny" | "review";
  /** A reason code, or null for the sum that counts each call once. */
  code: string | null;
  /** The id of the first decision. */
  example: string;
  calls: number;
  /** By currency. `minor` is a decimal integer. */
  value: { currency: string; exponent?: number | undefined; minor: string }[];
}

export class ObservedAggregator {
  readonly #sums = new Map<string, ObservedSum>();

  add(event: DecisionEvent): void {
    if (!event.observed) return;
    const { tool, id: example, observed } = event;
    const { outcome } = observed;
    const payments = listPayments(event).flatMap(({ payment }) => (payment.minor > 0 ? payment : []));
    for (const code of [null, ...new Set(observed.reasons.map((reason) => reason.code))]) {
      const key = JSON.stringify([tool, outcome, code]);
      const sum = this.#sums.getOrInsert(key, { tool, outcome, code, example, calls: 0, value: [] });
      sum.calls++;
      for (const { currency, exponent, minor } of payments) {
        const total = sum.value.find((entry) => entry.currency === currency);
        if (total) total.minor = String(BigInt(total.minor) + BigInt(minor));
        else sum.value.push({ currency, exponent, minor: String(minor) });
      }
    }
  }

  listSums(): ObservedSum[] {
    return [...this.#sums.values()];
  }
}
