import { parseEnvelope, hashLeaf, parseCheckpoint } from "../../merkle/index.ts";
import type { Checkpoint, UnverifiedEnvelope, Hash, Keyring, Tree, TreeHead } from "../../merkle/index.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { SlotTable } from "./slot-table.ts";
import { formatEventRange, type Fault, type FaultKind, type ExternalCheckpoint, type Verdict } from "./verdict.ts";

const MAX_LISTED = 100;
/** The maximum number of unmatched lines kept in memory. Each further one is reported as a fault immediately. */
const MAX_UNMATCHED_LINES = 200_000;
/** On a topic, these faults do not prevent any event from being proven. */
const NON_BLOCKING_TOPIC_FAULTS: readonly FaultKind[] = ["forged", "unsealed", "reordered", "unreadable"];

interface UnmatchedLine {
  seq: number | undefined;
  atMs: number;
  location: number;
  /** True if an event with a higher `seq` preceded this line. */
  isOutOfOrder: boolean;
}

export interface LogVerifierOptions {
  source: Verdict["source"];
  keyring: Keyring;
  /** The tree before the first position. */
  start: Tree;
  /** Formats a line number or a topic offset as the start of a sentence. */
  formatLocation(location: number): string;
}

/**
 * Compares each event with its claimed leaf hash, then checks that the leaf hashes produce a signed Merkle root. Claims
 * are untrusted: a position is proven only if the hashes up to it produce a signed root.
 */
export class LogVerifier {
  readonly #options: LogVerifierOptions;
  /** True for a topic, where messages can repeat and can precede their seal. */
  readonly #isTopic: boolean;
  readonly #slots = new SlotTable();
  readonly #unmatchedLines = new Map<string, UnmatchedLine>();
  #faults: Fault[] = [];
  #faultCount = 0;
  #repeatCount = 0;
  /** The position of the first fault that invalidates the proof. No event from here on is proven. */
  #proofLimit = Infinity;
  #claimedEnd: number;
  #seenEnd: number;
  /** The expected position of the next line. */
  #expectedSeq: number;
  #newestCheckpoint: Verdict["checkpoint"] = null;
  readonly #externalResults: Verdict["outside"] = [];

  constructor(options: LogVerifierOptions) {
    this.#options = options;
    this.#isTopic = options.source === "topic";
    this.#claimedEnd = this.#seenEnd = this.#expectedSeq = options.start.size;
  }

  addFault(kind: FaultKind, seq: number | null, message: string): void {
    if (seq !== null && !(this.#isTopic && NON_BLOCKING_TOPIC_FAULTS.includes(kind)))
      this.#proofLimit = Math.min(this.#proofLimit, seq);
    this.#faultCount++;
    if (this.#faults.push({ kind, seq, message }) > 10 * MAX_LISTED) this.#trimFaults();
  }

  /** Parses a checkpoint and returns it if a trusted key signed it. Otherwise returns an error message. */
  verifyCheckpoint(text: string | Checkpoint, name: string): Checkpoint | string {
    try {
      const checkpoint = typeof text === "string" ? parseCheckpoint(text) : text;
      const key = this.#options.keyring.findSigningKey(checkpoint);
      if (!key) return `${name} ${this.#options.keyring.describeRejection(checkpoint)}.`;
      const { origin, size } = checkpoint;
      if (size >= (this.#newestCheckpoint?.size ?? 0)) this.#newestCheckpoint = { origin, size, key: key.label };
      return checkpoint;
    } catch (error) {
      return `${name} cannot be read. ${getErrorMessage(error)}`;
    }
  }

  /** Records the claimed leaf hash of `seq`. Returns false if a different hash was already claimed. */
  claimLeaf(seq: number, leaf: Hash): boolean {
    const earlier = seq < this.#claimedEnd ? this.#slots.getLeaf(seq) : undefined;
    if (earlier !== undefined) return earlier === leaf;
    this.#slots.setLeaf(seq, leaf);
    this.#claimedEnd = Math.max(this.#claimedEnd, seq + 1);
    const unmatchedLine = this.#unmatchedLines.size > 0 && this.#unmatchedLines.get(leaf);
    if (unmatchedLine && unmatchedLine.seq === seq) {
      this.#unmatchedLines.delete(leaf);
      this.#acceptLine(seq, unmatchedLine.atMs, unmatchedLine.location, unmatchedLine.isOutOfOrder);
    }
    return true;
  }

  /** Records a root that is signed or is consistent with a signed one. Returns false if `size` has a different root. */
  addSignedRoot({ size, root }: TreeHead): boolean {
    if (size <= this.#options.start.size) return true;
    if ((this.#slots.getRoot(size - 1) ?? root) !== root) return false;
    this.#slots.setRoot(size - 1, root);
    return true;
  }

  /** Checks a line against the leaf hash claimed for its position. Returns its header fields if they match. */
  checkLine(line: Buffer, location: number): UnverifiedEnvelope | undefined {
    const leaf = hashLeaf(line);
    const claim = parseEnvelope(line);
    const atMs = claim ? Date.parse(claim.at) : NaN;
    const isOutOfOrder = claim !== undefined && claim.seq < this.#seenEnd;
    if (claim && this.#slots.getLeaf(claim.seq) === leaf) {
      this.#acceptLine(claim.seq, atMs, location, isOutOfOrder);
      return claim;
    }
    // In a file, the line number is more reliable than the line's `seq`, which may have been edited.
    const seq = this.#isTopic ? claim?.seq : this.#expectedSeq++;
    const key = this.#isTopic && claim ? leaf : String(this.#unmatchedLines.size);
    if (this.#unmatchedLines.has(key)) this.#repeatCount++;
    else if (this.#unmatchedLines.size < MAX_UNMATCHED_LINES)
      this.#unmatchedLines.set(key, { seq, atMs, location, isOutOfOrder });
    else this.addFault("unsealed", null, `${this.#options.formatLocation(location)} matches no signed hash.`);
    return undefined;
  }

  /** Records whether an external checkpoint matches the log's root at the same size. */
  recordComparison({ name, checkpoint }: ExternalCheckpoint, agrees: boolean, agreedUpTo: number): void {
    const { size } = checkpoint;
    const signed = this.#options.keyring.findSigningKey(checkpoint) !== undefined;
    // A matching checkpoint needs no trusted signature, so one that a retired key signed is accepted.
    const isUntrusted = !signed && (!agrees || this.#options.keyring.hasTrustedKeyLabel(checkpoint));
    this.#externalResults.push({ name, size, agrees: agrees && !isUntrusted });
    if (isUntrusted) {
      const signatureProblem = this.#options.keyring.describeRejection(checkpoint);
      this.addFault(
        "bad_checkpoint",
        null,
        `${name} ${agrees ? "" : "does not match this log, and "}${signatureProblem}.`,
      );
    } else if (!agrees && size > Math.max(this.#claimedEnd, this.#newestCheckpoint?.size ?? 0)) {
      const end = Math.max(this.#claimedEnd, this.#newestCheckpoint?.size ?? 0);
      const message = `${name} shows that the log reached ${size} events, but this ${this.#options.source} ends at ${end}`;
      this.addFault("truncated", end, `${message}: its tail was cut, or it is the older of the two.`);
    } else if (!agrees) {
      const range = formatEventRange(agreedUpTo, Math.max(size, agreedUpTo + 1)).toLowerCase();
      this.addFault(
        "rewritten",
        agreedUpTo,
        `${name} was signed for another history. The log was rewritten within ${range}.`,
      );
    }
  }

  finish(externalCheckpoints: readonly ExternalCheckpoint[]): Verdict {
    const { source, start } = this.#options;
    const signedEnd = this.#verifyRoots(externalCheckpoints);
    const alteredSeqs = this.#reportUnmatchedLines();
    const matchingCount = this.#reportMissingEvents(signedEnd, alteredSeqs);
    const provenEnd = Math.max(start.size, Math.min(signedEnd, this.#proofLimit));
    const untilMs = provenEnd > start.size ? this.#slots.getEventTime(provenEnd - 1) : undefined;
    // Defensive check: every known cause has already added a fault, but unproven events must never yield `ok`.
    if (this.#faultCount === 0 && provenEnd < this.#claimedEnd) {
      this.addFault(
        "bad_signature",
        provenEnd,
        `No checkpoint covers ${formatEventRange(provenEnd, this.#claimedEnd).toLowerCase()}.`,
      );
    }
    this.#trimFaults();
    return {
      ok: this.#faultCount === 0,
      source,
      proven: {
        first: start.size,
        end: provenEnd,
        events: provenEnd - start.size,
        until: untilMs === undefined ? null : new Date(untilMs).toJSON(),
      },
      matching: matchingCount,
      checkpoint: this.#newestCheckpoint,
      repeats: this.#repeatCount,
      outside: this.#externalResults,
      faults: this.#faults,
      fault_count: this.#faultCount,
    };
  }

  close(): void {
    this.#slots.close();
  }

  #trimFaults(): void {
    const getSortPosition = ({ seq }: Fault): number => seq ?? Number.MAX_SAFE_INTEGER;
    this.#faults = this.#faults.sort((a, b) => getSortPosition(a) - getSortPosition(b)).slice(0, MAX_LISTED);
  }

  #acceptLine(seq: number, atMs: number, location: number, isOutOfOrder: boolean): void {
    if (this.#slots.getEventTime(seq) !== undefined) {
      if (this.#isTopic) this.#repeatCount++;
      else
        this.addFault("repeated", this.#expectedSeq, `${this.#options.formatLocation(location)} repeats event ${seq}.`);
      return;
    }
    this.#slots.markSeen(seq, atMs);
    if (isOutOfOrder) {
      const locationText = this.#options.formatLocation(location);
      this.addFault("reordered", seq, `${locationText} is event ${seq}, but comes after later events.`);
    }
    this.#expectedSeq = seq + 1;
    this.#seenEnd = Math.max(this.#seenEnd, seq + 1);
  }

  /** Builds the tree from the claimed hashes, up to the first gap. Returns the largest size with a signed root. */
  #verifyRoots(externalCheckpoints: readonly ExternalCheckpoint[]): number {
    const tree = this.#options.start.copy();
    const pendingCheckpoints = externalCheckpoints.toSorted((a, b) => b.checkpoint.size - a.checkpoint.size);
    let signedEnd = tree.size;
    let agreedUpTo = tree.size;
    let hasRootMismatch = false;
    for (;;) {
      while (pendingCheckpoints.at(-1)?.checkpoint.size === tree.size) {
        const external = pendingCheckpoints.pop() as ExternalCheckpoint;
        const agrees = external.checkpoint.root === tree.computeRoot();
        this.recordComparison(external, agrees, agreedUpTo);
        if (agrees) agreedUpTo = tree.size;
        if (agrees && this.#options.keyring.findSigningKey(external.checkpoint)) signedEnd = tree.size;
      }
      const leaf = this.#slots.getLeaf(tree.size);
      if (leaf === undefined) break;
      tree.append(leaf);
      const root: Hash | undefined = hasRootMismatch ? undefined : this.#slots.getRoot(tree.size - 1);
      if (root === undefined) continue;
      hasRootMismatch = root !== tree.computeRoot();
      if (!hasRootMismatch) signedEnd = tree.size;
      else {
        const range = formatEventRange(signedEnd, tree.size).toLowerCase();
        const message = `The hashes of ${range} do not lead to the root that was signed for ${tree.size} events.`;
        this.addFault(this.#isTopic ? "conflict" : "bad_hashes", signedEnd, message);
      }
    }
    for (const external of pendingCheckpoints.reverse()) {
      const { name, checkpoint } = external;
      if (checkpoint.size > Math.max(this.#claimedEnd, this.#newestCheckpoint?.size ?? 0))
        this.recordComparison(external, false, agreedUpTo);
      else this.recordIncomparable(external, `The hashes stop at event ${tree.size}, short of ${name}.`);
    }
    return signedEnd;
  }

  recordIncomparable({ name, checkpoint }: ExternalCheckpoint, message: string): void {
    this.#externalResults.push({ name, size: checkpoint.size, agrees: false });
    this.addFault("bad_checkpoint", null, message);
  }

  /** Adds a fault for each unmatched line. Returns the positions that hold an altered line, and so are not missing. */
  #reportUnmatchedLines(): Set<number> {
    const alteredSeqs = new Set<number>();
    for (const { seq, location } of this.#unmatchedLines.values()) {
      const locationText = this.#options.formatLocation(location);
      if (seq === undefined) this.addFault("forged", null, `${locationText} is not an event.`);
      else if (this.#slots.getLeaf(seq) === undefined) {
        const message = this.#isTopic
          ? `claims to be event ${seq}, but no valid seal covers it`
          : "lies past the signed events";
        this.addFault("unsealed", seq, `${locationText} ${message}.`);
      } else if (this.#slots.getEventTime(seq) !== undefined || alteredSeqs.has(seq)) {
        const message = this.#isTopic ? `is a forged copy of event ${seq}` : `was inserted before event ${seq}`;
        this.addFault("forged", seq, `${locationText} ${message}: the log never signed it.`);
      } else {
        alteredSeqs.add(seq);
        this.addFault("altered", seq, `${locationText} differs from event ${seq} as it was signed.`);
      }
    }
    return alteredSeqs;
  }

  /** Adds a fault for each range of missing events. Returns the number of events that match a signed hash. */
  #reportMissingEvents(signedEnd: number, alteredSeqs: Set<number>): number {
    let matchingCount = 0;
    let gapStart: number | undefined;
    const reportGap = (first: number, to: number): void => {
      const sealed = !this.#isTopic || this.#slots.getLeaf(first) !== undefined;
      const verb = to - first === 1 ? "is missing" : "are missing";
      this.addFault("missing", first, `${formatEventRange(first, to)} ${verb}${sealed ? "" : ", or the seal is"}.`);
    };
    for (let seq = this.#options.start.size; seq < this.#seenEnd; seq++) {
      const seen = this.#slots.getEventTime(seq) !== undefined;
      // A topic's claims all come from signed seals.
      if (seen && (this.#isTopic || seq < signedEnd)) matchingCount++;
      if (!seen && !alteredSeqs.has(seq)) gapStart ??= seq;
      else if (gapStart !== undefined) {
        reportGap(gapStart, seq);
        gapStart = undefined;
      }
    }
    let tailStart = this.#seenEnd;
    while (alteredSeqs.has(tailStart)) tailStart++;
    if (tailStart < this.#claimedEnd) reportGap(tailStart, this.#claimedEnd);
    return matchingCount;
  }
}
