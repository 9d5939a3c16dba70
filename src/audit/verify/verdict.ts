import type { Checkpoint } from "../../merkle/index.ts";

export type FaultKind =
  | "missing"
  | "altered"
  | "forged"
  | "unsealed"
  | "repeated"
  | "reordered"
  | "unreadable"
  | "conflict"
  | "bad_signature"
  | "bad_hashes"
  | "bad_file"
  | "rewritten"
  | "truncated"
  | "bad_checkpoint";

export interface Fault {
  kind: FaultKind;
  /** The first affected position, or null if the fault has no position. */
  seq: number | null;
  message: string;
}

export interface Verdict {
  ok: boolean;
  source: "pack" | "store" | "topic";
  /** The events from `first` up to `end` are complete and signed. `until` is the time of the last one. */
  proven: { first: number; end: number; events: number; until: string | null };
  /** The number of events that match a signed hash, including those after a fault. */
  matching: number;
  /** The newest checkpoint with a valid signature. */
  checkpoint: { origin: string; size: number; key: string } | null;
  /** Set for a pack that holds only part of the log. */
  period?: { from: string | null; to: string | null };
  /** The number of duplicate messages on a topic. They are not faults. */
  repeats: number;
  outside: { name: string; size: number; agrees: boolean }[];
  /** The first 100 faults, ordered by position. */
  faults: Fault[];
  fault_count: number;
}

/** A checkpoint that was saved outside Warden. */
export interface ExternalCheckpoint {
  name: string;
  checkpoint: Checkpoint;
}

export interface VerifyOptions {
  keys: readonly string[];
  externalCheckpoints?: ExternalCheckpoint[];
  onProgress?: (events: number, total?: number) => void;
}

/** Formats a range as "Event 7" or "Events 7 to 9". `end` is exclusive. */
export function formatEventRange(first: number, end: number): string {
  return end - first === 1 ? `Event ${first}` : `Events ${first} to ${end - 1}`;
}
