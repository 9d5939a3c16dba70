import type { PoolClient } from "pg";
import type { Event } from "../../gate/events.ts";
import { BLOCK_EVENTS, encodeOffsetList } from "./offsets.ts";
import { DecisionAggregator, buildAggregateRowsSql } from "./aggregates.ts";
import { OBSERVED_OUTCOME, ObservedAggregator } from "./observed.ts";
import { PostingList } from "./postings.ts";
import { hashTerm, visitAmounts, visitTerms, type TermVisitor } from "./terms.ts";

/** Small enough that Postgres stores the row inline, without TOAST. */
const AMOUNTS_PER_PART = 160;

const INSERT_SQL = `
  WITH postings AS (
    INSERT INTO audit_postings
    SELECT ordinal - 1, $1, entries FROM string_to_table($2, E'\\n') WITH ORDINALITY AS input (entries, ordinal)
    WHERE entries <> ''
  ),
  amounts AS (
    INSERT INTO audit_amounts
    SELECT $1, ordinal, amounts::double precision[], offsets
    FROM unnest($3::text[], $4::text[]) WITH ORDINALITY AS input (amounts, offsets, ordinal)
  ),
  observed AS (
    INSERT INTO audit_tallies SELECT $1, 0, '', '', '${OBSERVED_OUTCOME}', '', 0, 0, $6::text WHERE $6 <> '[]'
  )
  INSERT INTO audit_tallies SELECT $1, * FROM ${buildAggregateRowsSql("$5")}`;

/** Builds the index of one block incrementally. It does not retain the events. */
export class BlockIndexBuilder {
  readonly number: number;
  #size = 0;
  #lastTimestamp = "";
  #lastMs = 0;
  readonly #postings = new PostingList();
  /** A batch has one entry for each of its payments. */
  readonly #amounts: [amount: number, offset: number][] = [];
  readonly #aggregator = new DecisionAggregator();
  readonly #observedAggregator = new ObservedAggregator();

  constructor(number: number) {
    this.number = number;
  }

  get nextSeq(): number {
    return this.number * BLOCK_EVENTS + this.#size;
  }

  get isFull(): boolean {
    return this.#size === BLOCK_EVENTS;
  }

  readonly #addPosting: TermVisitor = (field, value) => this.#postings.add(hashTerm(field, value), this.#size);

  readonly #addAmount = (amount: number): void => void this.#amounts.push([amount, this.#size]);

  add(event: Event): void {
    if (event.at !== this.#lastTimestamp) {
      this.#lastTimestamp = event.at;
      this.#lastMs = Date.parse(event.at);
    }
    visitTerms(event, this.#addPosting);
    visitAmounts(event, this.#addAmount);
    if (event.type === "decision") {
      this.#aggregator.add(event, this.#lastMs);
      this.#observedAggregator.add(event);
    }
    this.#size++;
  }

  async insert(client: PoolClient): Promise<void> {
    const amounts = this.#amounts.sort(([a], [b]) => a - b);
    const parts: (typeof amounts)[] = [];
    for (let index = 0; index < amounts.length; index += AMOUNTS_PER_PART)
      parts.push(amounts.slice(index, index + AMOUNTS_PER_PART));

    await client.query({ name: "insert_index_block", text: INSERT_SQL }, [
      this.number,
      this.#postings.formatBuckets().join("\n"),
      parts.map((part) => `{${part.map(([amount]) => amount).join()}}`),
      parts.map((part) => encodeOffsetList(part.map(([, offset]) => offset))),
      JSON.stringify(this.#aggregator.toRows()),
      JSON.stringify(this.#observedAggregator.listSums()),
    ]);
  }
}
