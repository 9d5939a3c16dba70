import { hash } from "node:crypto";

export type Split = "development" | "held-out";

/** Assigns a row of a data set to one half by its SHA-256, so that the split does not depend on row order. */
export function getSplit(row: string): Split {
  return hash("sha256", row, "buffer")[0]! % 2 === 0 ? "development" : "held-out";
}
