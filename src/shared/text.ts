const INVISIBLE_CHARACTERS = /[\p{Cc}\p{Cf}\p{Co}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

function formatCodePoint(character: string): string {
  return `<U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** Escapes control, invisible and bidirectional formatting characters as code points, for display. */
export function escapeInvisible(text: string): string {
  return text.replace(INVISIBLE_CHARACTERS, formatCodePoint);
}

/** Escapes everything outside printable ASCII as code points, for names that could contain a look-alike letter. */
export function escapeNonAscii(text: string): string {
  return text.replace(/[^\x20-\x7e]/gu, formatCodePoint);
}

const MAX_QUOTED_LENGTH = 100;

/** Truncates, escapes and quotes a value that a caller sent, for use in an error message. */
export function quoteValue(value: string): string {
  return `"${escapeInvisible(value.slice(0, MAX_QUOTED_LENGTH))}${value.length > MAX_QUOTED_LENGTH ? "..." : ""}"`;
}

/** Like `quoteValue`, for an id or a name in which a look-alike letter must be visible. */
export function quoteIdentifier(value: string): string {
  return quoteValue(escapeNonAscii(value.slice(0, MAX_QUOTED_LENGTH + 1)));
}

export const PRINTABLE_ASCII = /^[ -~]*$/;

/** Normalizes an account or user id, so that values that differ only in case, spacing or Unicode form are equal. */
export function normalizeIdentifier(text: string): string {
  if (PRINTABLE_ASCII.test(text)) return text.replaceAll(" ", "").toUpperCase();
  return text.normalize("NFKC").replace(INVISIBLE_CHARACTERS, "").replace(/\s/g, "").toUpperCase();
}
