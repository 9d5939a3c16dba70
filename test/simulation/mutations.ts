import type { Invariant } from "./model.ts";

export interface Mutation {
  /** Relative to src/. */
  path: string;
  pattern: RegExp;
  replacement: string;
  /** The simulator must report a violation of this invariant. */
  expectedInvariant: Invariant;
}

/** Bugs that the simulator must detect. Each is applied to the source text as Node loads it. */
export const MUTATIONS: Record<string, Mutation> = {
  "response-before-commit": {
    path: "journal/commit-pipeline.ts",
    pattern: /unlockHead\(replica\.client\)\]/,
    replacement: "void unlockHead(replica.client).catch(() => undefined)]",
    expectedInvariant: "record",
  },
  "unchecked-absent-keys": {
    path: "journal/append.ts",
    pattern: /\[\.\.\.\(assumedAbsentKeys \?\? \[\]\)\]/,
    replacement: "[]",
    expectedInvariant: "key",
  },
  "batch-ignores-changes-in-flight": {
    path: "journal/commit-pipeline.ts",
    pattern: /change\.entry\.inFlight = change;/,
    replacement: ";",
    expectedInvariant: "budget",
  },
  "failed-batch-keeps-its-changes": {
    path: "journal/commit-pipeline.ts",
    pattern: /of append\.changes\) entry\.inFlight = undefined;/,
    replacement: "of append.changes);",
    expectedInvariant: "budget",
  },
  "forwarding-drops-the-token": {
    path: "journal/forwarding/protocol.ts",
    pattern: /, token: command\.token \}/,
    replacement: " }",
    expectedInvariant: "fail closed",
  },
  "follower-repeats-unanswered-command": {
    path: "journal/forwarding/leader-connection.ts",
    pattern: /values\(\)\) job\.reject\(error\)/,
    replacement: "values()) sequencer.add(job)",
    expectedInvariant: "record",
  },
  "leader-declines-after-failed-commit": {
    path: "journal/forwarding/follower-connection.ts",
    pattern: /thrown === STALE_POLICY \|\|/,
    replacement: '$& thrown.code === "unavailable" ||',
    expectedInvariant: "record",
  },
  "relay-ignores-leader-epochs": {
    path: "audit-store/pipeline/truncation.ts",
    pattern: /, await topic\.fetchEpochEndOffset\(relayedEpoch\)/,
    replacement: "",
    expectedInvariant: "recovery",
  },
  "fill-ignores-concurrent-holds": {
    path: "journal/counter-fill.ts",
    pattern: /&& this\.#applyChangedHolds\(\)/,
    replacement: "",
    expectedInvariant: "budget",
  },
  "no-loss-check-on-reconnect": {
    path: "journal/sequencer.ts",
    pattern: /this\.lossGuard\.invalidate\(\);/,
    replacement: "",
    expectedInvariant: "fail closed",
  },
  "revoked-vote-counts": {
    path: "gate/people/quorum.ts",
    pattern: /&& !wasRevokedSince\(context, by, at\)/,
    replacement: "",
    expectedInvariant: "approval",
  },
  "stale-compaction": {
    path: "journal/compaction.ts",
    pattern: /if \(compactedSeq < size\)/,
    replacement: "if (true)",
    expectedInvariant: "replay",
  },
  "prune-before-archive": {
    path: "audit-store/pipeline/maintenance.ts",
    pattern: /Math\.min\(verifiedSize, /,
    replacement: "Math.min(positions.size, ",
    expectedInvariant: "recovery",
  },
};
