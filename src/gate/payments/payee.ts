import { LRUCache } from "lru-cache";
import { toAlphanumeric } from "./account.ts";

// The canonical forms of a payee. Two payments have the same payee if the id or the canonical account agrees. An equal
// name is only a reason to suspect a duplicate.

const MAX_CACHED_NAME_LENGTH = 256;
const LEGAL_FORMS = new Set(
  `THE AND LTD LIMITED LLC LLP LP INC INCORPORATED CORP CORPORATION CO COMPANY PLC PTY PTE GMBH AG KG SA SAS SARL SL SRL
  SPA BV NV AB AS OY APS`.split(/\s+/),
);

function computeCanonicalName(name: string): string {
  const words = name
    .split(/[\s,]+/)
    .map(toAlphanumeric)
    .filter(Boolean);
  const distinctiveWords = words.filter((word) => !LEGAL_FORMS.has(word));
  return (distinctiveWords.length > 0 ? distinctiveWords : words).join("");
}

const canonicalNames = new LRUCache<string, string>({
  max: 20_000,
  maxEntrySize: MAX_CACHED_NAME_LENGTH,
  sizeCalculation: (_, name) => name.length + 1,
  memoMethod: computeCanonicalName,
});

/** Returns `name` without case, accents, spacing, punctuation and legal form: "The Acme Co., Ltd." is "ACME". */
export function toCanonicalPayeeName(name: string): string {
  return canonicalNames.get(name) ?? canonicalNames.memo(name);
}
