import { LRUCache } from "lru-cache";
import type pg from "pg";
import { parseSeqFromId, type ApprovalState } from "../../gate/events.ts";
import { toCanonicalAccount } from "../../gate/payments/account.ts";
import { toDecimal } from "../../gate/payments/money.ts";
import type { Approval } from "../../gate/state/entries.ts";
import { listIndexKeys, readEntries } from "../../journal/index-scan.ts";
import { computeShortDigest, isObject, toCanonicalJson } from "../../shared/json.ts";
import { normalizeIdentifier, PRINTABLE_ASCII } from "../../shared/text.ts";

// Searching and sorting need only the fields of an approval that never change, so each process parses an approval once
// and caches a summary of it. The state of an approval always comes from the database.

const KEYS_PER_READ = 500;
/** In UTF-16 code units. The cache holds about 100,000 approvals of single payments. */
const MAX_CACHE_SIZE = 64_000_000;
const SUMMARY_OVERHEAD = 400;

export interface ApprovalSummary extends Pick<Approval, "id" | "agent" | "principal" | "tool"> {
  seq: number;
  expiresAtMs: number;
  reasonCodes: string[];
  /** The payment, or the totals of a batch, in major units. */
  amounts: { currency: string; major: number }[];
  /** The searchable values in the form of `toSearchText`, one per line. */
  searchText: string;
  /** Two approvals that share a signature may be for the same payment. */
  signatures: string[];
}

const cachesByPool = new WeakMap<pg.Pool, LRUCache<string, ApprovalSummary>>();
/** The reads in progress, by their keys. A page sends several requests at once, and they must not each fill the cache. */
const readsByPool = new WeakMap<pg.Pool, Map<string, Promise<ApprovalSummary[]>>>();

/** Removes case, accents, spacing and punctuation, so that "de89-3704" is a substring of "DE89 3704 0044". */
export function toSearchText(text: string): string {
  if (PRINTABLE_ASCII.test(text)) return text.toUpperCase().replace(/[^A-Z\d]+/g, "");
  return normalizeIdentifier(text)
    .normalize("NFD")
    .replace(/[^\p{L}\p{N}]/gu, "");
}

function listApprovalPayments({ items, payment, payee }: Approval): NonNullable<Approval["items"]> {
  return items ?? (payment ? [{ payment, payee: payee ?? null }] : []);
}

/** A payment is identified by its payee with its amount or its reference. Any other call is identified by its arguments. */
export function listSignatures(approval: Approval): string[] {
  const payments = listApprovalPayments(approval);
  if (payments.length === 0) return [computeShortDigest(toCanonicalJson([approval.tool, approval.args]))];
  return payments.flatMap(({ payment: { payee, currency, minor, reference } }) => {
    const account = toCanonicalAccount(payee);
    return [`${account}\t${currency}\t${minor}`, ...(reference ? [`${account}\t${toSearchText(reference)}`] : [])];
  });
}

export function summarizeApproval(approval: Approval): ApprovalSummary {
  const { id, agent, principal, tool, run, payment, totals, reasons } = approval;
  const paymentValues = listApprovalPayments(approval).flatMap(({ payment: item, payee }) => [
    item.payee,
    item.account,
    item.reference ?? "",
    item.text,
    isObject(payee) && typeof payee.name === "string" ? payee.name : "",
  ]);
  const values = [id, approval.decision, agent, principal, tool, run, ...(totals ?? []).map(({ text }) => text)];
  return {
    id,
    agent,
    principal,
    tool,
    seq: parseSeqFromId(id) ?? 0,
    expiresAtMs: Date.parse(approval.expires_at),
    reasonCodes: [...new Set(reasons.map(({ code }) => code))],
    amounts: (totals ?? (payment ? [payment] : [])).map(({ minor, currency, exponent }) => ({
      currency,
      major: Number(toDecimal(minor, currency, exponent)),
    })),
    searchText: [...new Set([...values, ...paymentValues])].map(toSearchText).join("\n"),
    signatures: listSignatures(approval),
  };
}

function createSummaryCache(): LRUCache<string, ApprovalSummary> {
  return new LRUCache({
    maxSize: MAX_CACHE_SIZE,
    sizeCalculation: ({ searchText, signatures }) => SUMMARY_OVERHEAD + searchText.length + signatures.join().length,
  });
}

/** Reads and caches the summaries of `keys`, or joins a read in progress that has the same keys. */
function readSummaries(pool: pg.Pool, keys: string[]): Promise<ApprovalSummary[]> {
  const reads = readsByPool.getOrInsertComputed(pool, () => new Map());
  const readAndCache = async (): Promise<ApprovalSummary[]> =>
    [...(await readEntries<Approval>(pool, keys))].map(([key, approval]) => {
      const summary = summarizeApproval(approval);
      cachesByPool.get(pool)!.set(key, summary);
      return summary;
    });
  return reads.getOrInsertComputed(keys.join(), (id) => readAndCache().finally(() => reads.delete(id)));
}

/** Lists the approvals in `states`, in no particular order. Compact the journal first, to include the latest changes. */
export async function listSummaries(pool: pg.Pool, states: readonly ApprovalState[]): Promise<ApprovalSummary[]> {
  const cache = cachesByPool.getOrInsertComputed(pool, createSummaryCache);
  const keys = await listIndexKeys(
    pool,
    states.map((state) => `approval.${state}` as const),
  );
  const summaries: ApprovalSummary[] = [];
  const uncachedKeys: string[] = [];
  // The cache is checked between reads, because a concurrent request may have filled it meanwhile.
  for (const key of keys) {
    const summary = cache.get(key);
    if (summary) summaries.push(summary);
    else if (uncachedKeys.push(key) === KEYS_PER_READ)
      summaries.push(...(await readSummaries(pool, uncachedKeys.splice(0))));
  }
  if (uncachedKeys.length > 0) summaries.push(...(await readSummaries(pool, uncachedKeys)));
  return summaries;
}
