import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/root.ts";
import type { Invariant } from "./model.ts";

export interface Mutation {
  /** Each patch is a path under src/, a pattern and its replacement. */
  patches: [string, RegExp, string][];
  /** Maps each checker that must detect the mutation to the invariants that it must report. */
  expectedViolations: Record<string, Invariant[]>;
}

export const MUTATIONS: Record<string, Mutation> = {
  "no lock and no compare-and-swap": {
    patches: [
      ["journal/head.ts", /FROM head FOR UPDATE/, "FROM head"],
      ["journal/append.ts", /WHERE size = \$1 AND frontier = \$6/, "WHERE $$6::bytea IS NOT NULL"],
      // Without this patch, the primary keys would still reject the second writer of a position.
      ["journal/append.ts", /(INSERT INTO (?:outbox|changes) .*? FROM head_updated)/g, "$1 ON CONFLICT DO NOTHING"],
      // Without this patch, the replicas would soon detect the fork and refuse every call.
      ["journal/loss/loss-guard.ts", /const loss = this\.getLoss\(head\);/, "const loss = undefined;"],
    ],
    expectedViolations: { "model of the responses": ["key", "budget"], "model of the records": ["record"] },
  },
  // The log stays complete and validly signed, so only checkers that examine event content can detect this mutation.
  "a cache that ignores the other replica": {
    patches: [["journal/replica.ts", /this\.cache\.applyRow\(/, "if (previousSize === 0) this.cache.applyRow("]],
    expectedViolations: {
      "model of the responses": ["key", "budget"],
      "model of the log": ["key", "budget"],
      "audit replay PACK": ["record"],
    },
  },
};

/** Copies the sources into the empty `directory` and patches them. Returns the Node arguments that run the CLI. */
export function createMutatedBuild({ patches }: Mutation, directory: string): string[] {
  cpSync(join(ROOT, "src"), join(directory, "src"), { recursive: true });
  for (const name of ["package.json", "node_modules", "bundles", "migrations", "rego"]) {
    symlinkSync(join(ROOT, name), join(directory, name));
  }
  for (const [file, pattern, replacement] of patches) {
    const path = join(directory, "src", file);
    const text = readFileSync(path, "utf8");
    if (text.search(pattern) < 0) throw new Error(`src/${file} no longer matches ${pattern}. Update the mutation.`);
    writeFileSync(path, text.replace(pattern, replacement));
  }
  return [join(directory, "src/cli/main.ts")];
}
