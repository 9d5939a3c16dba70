import { normalizeKeyword } from "../tabular/table.ts";

/** Reduces statement text to lowercase letters and digits, because banks change case, accents and punctuation. */
export function normalizeStatementText(text: string): string {
  return normalizeKeyword(text);
}
