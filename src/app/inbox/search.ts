import { z } from "zod";
import type { ApprovalState } from "../../gate/events.ts";
import type { Approval } from "../../gate/state/entries.ts";
import { buildApprovalKey } from "../../gate/state/keys.ts";
import { countIndexEntries, queryIndexes } from "../../journal/index-queries.ts";
import { readEntries } from "../../journal/index-scan.ts";
import { WardenError } from "../../shared/errors.ts";
import { getOwnProperty } from "../../shared/json.ts";
import type { Dependencies } from "../dependencies.ts";
import { listSummaries, summarizeApproval, toSearchText, type ApprovalSummary } from "./catalog.ts";
import type { ApprovalFacets } from "./schema.ts";

export const APPROVAL_STATES = ["pending", "approved", "rejected", "expired", "used", "replaced"] as const;

const MAX_FACET_VALUES = 200;

const exactValue = z.string().min(1).max(256).optional();
const amount = z
  .string()
  .regex(/^\d{1,15}(\.\d{1,12})?$/, "must be a plain decimal such as 1250.00")
  .optional();

export const approvalFilterSchema = z.object({
  q: z
    .string()
    .max(200)
    .optional()
    .describe("Words that must all occur in a payee, account, reference, amount, agent, principal, tool, run or id."),
  agent: exactValue,
  principal: exactValue,
  tool: exactValue,
  reason: exactValue.describe("A reason's code."),
  currency: exactValue,
  min_amount: amount.describe("In major units. A batch is compared by its total in each currency."),
  max_amount: amount,
});

export const approvalSortSchema = z
  .enum(["newest", "oldest", "largest", "smallest", "expiring"])
  .default("newest")
  .describe("Amounts in different currencies are compared through the policy's `rates`.");

type ApprovalFilter = z.output<typeof approvalFilterSchema>;
type ApprovalSort = z.output<typeof approvalSortSchema>;

export interface ApprovalQuery extends ApprovalFilter {
  states: readonly ApprovalState[];
  sort: ApprovalSort;
  limit: number;
  /** The sequence number of the approval that precedes the page. It need not match the query any longer. */
  before?: number;
}

export interface ApprovalPage<T> {
  items: T[];
  next: number | null;
  /** The number of matches on all pages. */
  total: number;
}

function createPredicate(filter: ApprovalFilter): (summary: ApprovalSummary) => boolean {
  const { q = "", reason, min_amount, max_amount } = filter;
  const [minimum, maximum] = [Number(min_amount ?? -Infinity), Number(max_amount ?? Infinity)];
  if (minimum > maximum)
    throw new WardenError("invalid_query", `min_amount (${min_amount}) is greater than max_amount (${max_amount}).`);
  const words = q.split(/\s+/).map(toSearchText);
  const currency = filter.currency?.toUpperCase();
  const needsAmount = (currency ?? min_amount ?? max_amount) !== undefined;
  const exactFields = (["agent", "principal", "tool"] as const).filter((field) => filter[field] !== undefined);
  const isMatchingAmount = (value: ApprovalSummary["amounts"][number]): boolean =>
    value.major >= minimum && value.major <= maximum && (currency ?? value.currency) === value.currency;
  return (summary) =>
    exactFields.every((field) => summary[field] === filter[field]) &&
    (reason === undefined || summary.reasonCodes.includes(reason)) &&
    (!needsAmount || summary.amounts.some(isMatchingAmount)) &&
    words.every((word) => summary.searchText.includes(word));
}

/** Returns the key by which `summary` is sorted in ascending order. A call with no payment sorts last by amount. */
function getSortKey(summary: ApprovalSummary, sort: ApprovalSort, rates: Record<string, string>): number {
  if (sort === "newest") return -summary.seq;
  if (sort === "oldest") return summary.seq;
  if (sort === "expiring") return summary.expiresAtMs;
  if (summary.amounts.length === 0) return Number.MAX_VALUE;
  const value = summary.amounts.reduce(
    (sum, { currency, major }) => sum + major * Number(getOwnProperty(rates, currency) ?? 1),
    0,
  );
  return sort === "largest" ? -value : value;
}

async function readCursorSummary({ pool }: Dependencies<"pool">, seq: number): Promise<ApprovalSummary> {
  const indexNames = APPROVAL_STATES.map((state) => `approval.${state}` as const);
  const [approval] = (await queryIndexes<Approval>(pool, { indexNames, before: seq + 1, limit: 1 })).items;
  const summary = approval && summarizeApproval(approval);
  if (summary?.seq === seq) return summary;
  throw new WardenError("invalid_query", `before (${seq}) identifies no stored approval. Start from the first page.`);
}

/** Finds one page of the approvals that match `query`. Approvals that arrive or are decided never shift a page. */
export async function searchApprovals(
  dependencies: Dependencies<"journal" | "pool">,
  { states, sort, limit, before, ...filter }: ApprovalQuery,
): Promise<ApprovalPage<Approval>> {
  const { journal, pool } = dependencies;
  if (sort === "newest" && Object.values(filter).every((value) => value === undefined)) {
    const indexNames = states.map((state) => `approval.${state}` as const);
    const page = await journal.list<Approval>({ indexNames, limit, before });
    const counts = await Promise.all(indexNames.map((name) => countIndexEntries(pool, name)));
    return { ...page, total: counts.reduce((sum, count) => sum + count, 0) };
  }

  const isMatch = createPredicate(filter);
  await journal.compact();
  const { rates } = journal.policy.settings;
  type Position = { key: number; seq: number };
  const getPosition = (summary: ApprovalSummary): Position & { id: string } => ({
    key: getSortKey(summary, sort, rates),
    seq: summary.seq,
    id: summary.id,
  });
  const comparePositions = (left: Position, right: Position): number => left.key - right.key || left.seq - right.seq;
  const matches = (await listSummaries(pool, states)).filter(isMatch).map(getPosition);
  let remaining = matches;
  if (before !== undefined) {
    const cursor =
      sort === "newest" ? { key: -before, seq: before } : getPosition(await readCursorSummary(dependencies, before));
    remaining = matches.filter((position) => comparePositions(position, cursor) > 0);
  }
  const page = remaining.sort(comparePositions).slice(0, limit);
  const keys = page.map(({ id }) => buildApprovalKey(id));
  const approvals = await readEntries<Approval>(pool, keys);
  return {
    items: keys.flatMap((key) => approvals.get(key) ?? []),
    next: remaining.length > limit ? page.at(-1)!.seq : null,
    total: matches.length,
  };
}

/** Lists the most frequent values of each exact filter among the approvals in `states`, in alphabetical order. */
export async function listApprovalFacets(
  { journal, pool }: Dependencies<"journal" | "pool">,
  states: readonly ApprovalState[],
): Promise<ApprovalFacets> {
  await journal.compact();
  const summaries = await listSummaries(pool, states);
  const listValues = (getValues: (summary: ApprovalSummary) => string | string[]): string[] =>
    [...Map.groupBy(summaries.flatMap(getValues), (value) => value)]
      .sort(([, left], [, right]) => right.length - left.length)
      .slice(0, MAX_FACET_VALUES)
      .map(([value]) => value)
      .sort();
  return {
    agent: listValues(({ agent }) => agent),
    principal: listValues(({ principal }) => principal),
    tool: listValues(({ tool }) => tool),
    reason: listValues(({ reasonCodes }) => reasonCodes),
    currency: listValues(({ amounts }) => amounts.map(({ currency }) => currency)),
  };
}
