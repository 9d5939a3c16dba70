import type { DuplicateCandidate, DuplicateCandidates, StateKey } from "../state/entries.ts";
import type { Context } from "../state/state.ts";
import { readEntry, writeEntry } from "../state/state.ts";

// Lists of the latest payments of one amount, oldest first.

const MAX_DUPLICATE_CANDIDATES = 32;

export function readDuplicateCandidates(context: Context, key: StateKey<DuplicateCandidates>): DuplicateCandidate[] {
  return readEntry(context, key)?.candidates ?? [];
}

export function addDuplicateCandidate(
  context: Context,
  key: StateKey<DuplicateCandidates>,
  { id, at }: DuplicateCandidate,
): void {
  const candidates = [...readDuplicateCandidates(context, key).slice(1 - MAX_DUPLICATE_CANDIDATES), { id, at }];
  writeEntry(context, key, { candidates, until: context.now + context.policy.settings.retention.keys.ms });
}

export function removeDuplicateCandidate(context: Context, key: StateKey<DuplicateCandidates>, id: string): void {
  const entry = readEntry(context, key);
  if (entry)
    writeEntry(context, key, { ...entry, candidates: entry.candidates.filter((candidate) => candidate.id !== id) });
}
