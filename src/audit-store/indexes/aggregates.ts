import type { Outcome } from "../../gate/call.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { listPayments } from "../../gate/payments/decision-payments.ts";
import { getDecimalPlaces, MAX_PRECISION, toDecimal } from "../../gate/payments/money.ts";

export const AGGREGATE_INTERVAL_MS = 900_000;

/** An agent can send any tool name, so calls to undefined tools are counted under this one name. */
export const UNKNOWN_TOOL = "(unknown tool)";

/** A row of `audit_tallies`. */
export interface AggregateRow {
  at_ms: number;
  tool: string;
  policy_version: string;
  outcome: Outcome;
  currency: string;
  calls: number;
  /** For an asset outside ISO 4217, in units of 10^-`MAX_PRECISION`, because a row has no exponent. */
  minor: string;
  causes: string | null;
}

/** The JSON content of the `causes` column. */
export interface Causes {
  reasons: [string, number][];
  agents: [string, number][];
}

interface Aggregate extends Omit<AggregateRow, "minor" | "causes"> {
  minor: bigint;
  reasons: Map<string, number>;
  agents: Map<string, number>;
}

/** Formats a sum of `AggregateRow.minor` as a decimal in major units. */
export function formatAggregateAmount(minor: bigint, currency: string): string {
  if (getDecimalPlaces(currency) !== undefined) return toDecimal(minor, currency);
  return toDecimal(minor, currency, MAX_PRECISION).replace(/\.?0+$/, "");
}

export function incrementCount<K>(counts: Map<K, number>, key: K, count = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + count);
}

export class DecisionAggregator {
  readonly #aggregates: Aggregate[] = [];
  /**
   * The aggregates of the latest 15-minute interval, by tool. Scanning these is cheaper than building a key per call.
   */
  readonly #currentByTool = new Map<string, Aggregate[]>();

  add(event: DecisionEvent, atMs: number): void {
    const intervalMs = atMs - (atMs % AGGREGATE_INTERVAL_MS);
    const payments = listPayments(event).flatMap(({ payment }) => (payment.problem === undefined ? payment : []));
    // A batch in several currencies is counted as a call under the first of them.
    const aggregate = this.#getOrCreateAggregate(event, intervalMs, payments[0]?.currency ?? "");
    aggregate.calls++;
    for (const { minor, currency, exponent } of payments) {
      const scale = exponent === undefined ? 1n : 10n ** BigInt(MAX_PRECISION - exponent);
      if (minor > 0) this.#getOrCreateAggregate(event, intervalMs, currency).minor += BigInt(minor) * scale;
    }
    if (event.outcome !== "deny" && event.outcome !== "review") return;
    incrementCount(aggregate.agents, event.agent);
    for (const code of new Set(event.reasons.map((reason) => reason.code))) incrementCount(aggregate.reasons, code);
  }

  toRows(): AggregateRow[] {
    return this.#aggregates.map(({ reasons, agents, minor, ...rest }) => ({
      ...rest,
      tool: escapeInvisible(rest.tool),
      minor: String(minor),
      causes:
        agents.size === 0 ? null : JSON.stringify({ reasons: [...reasons], agents: [...agents] } satisfies Causes),
    }));
  }

  #getOrCreateAggregate(event: DecisionEvent, at_ms: number, currency: string): Aggregate {
    const { outcome, policy_version } = event;
    const tool = event.scope === null ? UNKNOWN_TOOL : event.tool;
    if (this.#aggregates.at(-1)?.at_ms !== at_ms) this.#currentByTool.clear();
    let toolAggregates = this.#currentByTool.get(tool);
    if (!toolAggregates) this.#currentByTool.set(tool, (toolAggregates = []));
    for (const candidate of toolAggregates) {
      if (
        candidate.outcome === outcome &&
        candidate.currency === currency &&
        candidate.policy_version === policy_version
      )
        return candidate;
    }
    const counts = { calls: 0, minor: 0n, reasons: new Map<string, number>(), agents: new Map<string, number>() };
    const aggregate = { at_ms, tool, policy_version, outcome, currency, ...counts };
    toolAggregates.push(aggregate);
    this.#aggregates.push(aggregate);
    return aggregate;
  }
}

/** Returns SQL that expands the JSON in `parameter`, the result of `DecisionAggregator.toRows()`, into rows. */
export function buildAggregateRowsSql(parameter: string): string {
  return `json_to_recordset(${parameter}::json) AS given (at_ms bigint, tool text, policy_version text, outcome text,
    currency text, calls integer, minor numeric, causes text)`;
}
