/** A substring: plain text, a run of invisible or bidirectional control characters, or a run of homoglyphs. */
export type TextSegment =
  { kind: "plain"; text: string } | { kind: "hidden" | "lookalike"; text: string; label: string };

const INVISIBLE_PATTERN = String.raw`(?:(?![\n\t]|\r\n)[\p{Cc}\p{Cf}\p{Co}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800])+`;
const TOKEN_PATTERN = new RegExp(
  String.raw`(${INVISIBLE_PATTERN})|(?:(?!\p{Default_Ignorable_Code_Point})\p{L})+`,
  "gu",
);
const LATIN_PATTERN = /\p{sc=Latin}/u;
const HOMOGLYPH_PATTERN = /([\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Armenian}\p{sc=Cherokee}]+)/u;
const MAX_LISTED_CODE_POINTS = 3;

function formatCodePoints(run: string): string {
  const characters = [...run];
  const codePoints = [...new Set(characters)].map(
    (character) => `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`,
  );
  const label =
    codePoints.slice(0, MAX_LISTED_CODE_POINTS).join(" ") + (codePoints.length > MAX_LISTED_CODE_POINTS ? " …" : "");
  return characters.length > Math.min(codePoints.length, MAX_LISTED_CODE_POINTS)
    ? `${label} ×${characters.length}`
    : label;
}

/** Splits `text` into segments. Concatenating the `text` of all segments reproduces the input. */
export function segmentText(text: string): TextSegment[] {
  const segments: TextSegment[] = [];
  let consumedLength = 0;
  const appendMarkedSegment = (kind: "hidden" | "lookalike", offset: number, run: string): void => {
    if (offset > consumedLength) segments.push({ kind: "plain", text: text.slice(consumedLength, offset) });
    segments.push({ kind, text: run, label: formatCodePoints(run) });
    consumedLength = offset + run.length;
  };
  for (const { 0: token, 1: invisibleRun, index } of text.matchAll(TOKEN_PATTERN)) {
    if (invisibleRun) appendMarkedSegment("hidden", index, token);
    else if (LATIN_PATTERN.test(token)) {
      let offset = index;
      token.split(HOMOGLYPH_PATTERN).forEach((part, partIndex) => {
        if (partIndex % 2 === 1) appendMarkedSegment("lookalike", offset, part);
        offset += part.length;
      });
    }
  }
  if (consumedLength < text.length) segments.push({ kind: "plain", text: text.slice(consumedLength) });
  return segments;
}
