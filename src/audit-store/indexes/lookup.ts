import type { Pool } from "pg";
import {
  addOffsets,
  BLOCK_EVENTS,
  getBucketIndex,
  createEmptyMask,
  intersectMasks,
  formatTermMarker,
  maskToOffsets,
  type Mask,
} from "./offsets.ts";
import { hashTerm, type Field } from "./terms.ts";

/** Matches an event whose `field` has any of `values`. */
export interface Clause {
  field: Field;
  values: readonly string[];
  /** A hint that few events match, even though `field` is usually not selective. */
  isSelective?: boolean;
}

/** Inclusive, in major units. */
export interface AmountRange {
  min?: number | undefined;
  max?: number | undefined;
}

/** An event must match every clause and the amount range. */
export interface Criteria {
  clauses: readonly Clause[];
  amount?: AmountRange | undefined;
}

/** From `first`, inclusive, to `end`, exclusive. */
export interface Range {
  first: number;
  end: number;
}

type Masks = Map<number, Mask>;

interface Step {
  rank: number;
  name: keyof typeof STATEMENTS;
  values: unknown[];
}

/**
 * Selective fields are queried first, so that later steps read only the blocks that still match. "band" is an amount
 * range with both bounds.
 */
const SELECTIVE_FIELDS: readonly string[] = ["about", "ledger_ref", "key", "run"] satisfies Field[];
const FIELDS_BY_SELECTIVITY = [
  ...SELECTIVE_FIELDS,
  ..."payee agent person reason observed band version outcome currency tool amount type".split(" "),
];

// Each statement returns one row, because the driver takes longer to parse a row than Postgres takes to find it.
// OFFSET 0 fixes the plan: one index scan per term, and one binary search per bound.
const STATEMENTS = {
  postings: (blocks: string): string => `
    SELECT string_agg(block || ' ' || split_part(split_part(entries, marker, 2), ' ', 1), ' ') AS matches
    FROM unnest($1::smallint[], $2::text[]) AS term (term_bucket, marker),
      LATERAL (SELECT block, entries FROM audit_postings WHERE bucket = term_bucket AND ${blocks} OFFSET 0) AS postings
    WHERE strpos(entries, marker) > 0`,
  amounts: (blocks: string): string => `
    SELECT string_agg(block || ' ' || substr(offsets, 2 * low + 1, 2 * (high - low)), ' ') AS matches
    FROM (
      SELECT block, offsets, width_bucket($1::float8, amounts) AS low, width_bucket($2::float8, amounts) AS high
      FROM audit_amounts WHERE ${blocks} OFFSET 0
    ) AS parts
    WHERE high > low`,
};

/** Up to this many candidate blocks, listing them in the query is faster than scanning the range. */
const MAX_LISTED_BLOCKS = 64;

/** Runs the statement `name` over the range `blocks`, restricted to the blocks in `candidateMasks` if that is given. */
async function queryMasks(
  pool: Pool,
  name: keyof typeof STATEMENTS,
  values: unknown[],
  blocks: Range,
  candidateMasks: Masks | undefined,
): Promise<Masks> {
  const listsBlocks = candidateMasks !== undefined && candidateMasks.size <= MAX_LISTED_BLOCKS;
  const { rows } = await pool.query<{ matches: string | null }>(
    STATEMENTS[name](listsBlocks ? "block = ANY($3)" : "block >= $3 AND block < $4"),
    listsBlocks ? [...values, [...candidateMasks.keys()]] : [...values, blocks.first, blocks.end],
  );
  const masks: Masks = new Map();
  const tokens = rows[0]?.matches?.split(" ") ?? [];
  for (let index = 0; index < tokens.length; index += 2) {
    const block = Number(tokens[index]);
    if (candidateMasks?.has(block) === false) continue;
    addOffsets(masks.getOrInsertComputed(block, createEmptyMask), tokens[index + 1]!);
  }
  return masks;
}

/** `width_bucket` counts the amounts at or below a bound, so the lower bound is set just below `min`. */
function toBucketBounds({ min = -Number.MAX_SAFE_INTEGER, max = Number.MAX_SAFE_INTEGER }: AmountRange): number[] {
  return [min - (Math.abs(min) || 1) * Number.EPSILON, max];
}

async function findMatchingMasks(pool: Pool, criteria: Criteria, blocks: Range): Promise<Masks> {
  const { clauses, amount } = criteria;
  const steps = clauses.map(({ field, values, isSelective }): Step => {
    const hashes = values.map((value) => hashTerm(field, value));
    const rank = isSelective ? -1 : FIELDS_BY_SELECTIVITY.indexOf(field);
    return {
      rank,
      name: "postings",
      values: [hashes.map(getBucketIndex), hashes.map(formatTermMarker)],
    };
  });
  if (amount) {
    const rank = FIELDS_BY_SELECTIVITY.indexOf(
      amount.min === undefined || amount.max === undefined ? "amount" : "band",
    );
    steps.push({ rank, name: "amounts", values: toBucketBounds(amount) });
  }
  let remainingMasks: Masks | undefined;
  for (const { name, values } of steps.sort((a, b) => a.rank - b.rank)) {
    const matches = await queryMasks(pool, name, values, blocks, remainingMasks);
    if (remainingMasks)
      for (const [block, mask] of matches) if (!intersectMasks(mask, remainingMasks.get(block)!)) matches.delete(block);
    remainingMasks = matches;
    if (remainingMasks.size === 0) break;
  }
  const fullMask = createEmptyMask().fill(255);
  return (
    remainingMasks ??
    new Map(Array.from({ length: blocks.end - blocks.first }, (_, index) => [blocks.first + index, fullMask]))
  );
}

/** Blocks per query. A frequent term fills a page from the first few blocks, and a rare term needs few round trips. */
const WINDOW_SIZES = [8, 128, 2048];

/**
 * Yields the positions in `seqs` that may match `criteria`, one block at a time. Every match is included, and hash
 * collisions may add false positives. `seqs` must lie within completely indexed blocks.
 */
export async function* findCandidateSeqs(
  pool: Pool,
  criteria: Criteria,
  seqs: Range,
  newestFirst: boolean,
): AsyncGenerator<number[]> {
  if (seqs.first >= seqs.end) return;
  let first = Math.floor(seqs.first / BLOCK_EVENTS);
  let end = Math.ceil(seqs.end / BLOCK_EVENTS);
  const isSelective = criteria.clauses.some((clause) => clause.isSelective ?? SELECTIVE_FIELDS.includes(clause.field));
  for (let iteration = isSelective ? WINDOW_SIZES.length : 0; first < end; iteration++) {
    const width = Math.min(WINDOW_SIZES[iteration] ?? WINDOW_SIZES.at(-1)!, end - first);
    const window = newestFirst ? { first: end - width, end } : { first, end: first + width };
    if (newestFirst) end -= width;
    else first += width;
    const masks = [...(await findMatchingMasks(pool, criteria, window))].sort(([a], [b]) =>
      newestFirst ? b - a : a - b,
    );
    for (const [block, mask] of masks) {
      const matches = maskToOffsets(mask)
        .map((offset) => block * BLOCK_EVENTS + offset)
        .filter((seq) => seq >= seqs.first && seq < seqs.end);
      yield newestFirst ? matches.reverse() : matches;
    }
  }
}
