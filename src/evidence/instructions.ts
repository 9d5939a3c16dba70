import type { TimeSlicer } from "../shared/time-slicer.ts";
import { TEXT_PATTERNS, WEIGHT_THRESHOLD, MARKUP_PATTERNS, type InjectionPattern } from "./injection-patterns.ts";
import { decodeEscapes, normalizeText } from "./normalize.ts";

export interface Passage {
  start: number;
  end: number;
  kinds: string[];
}

/** A line, or a sentence within one. */
interface Segment {
  start: number;
  end: number;
  paragraph: number;
}

interface PatternMatch {
  rule: InjectionPattern;
  /** The index of the segment in which the match starts. */
  segmentIndex: number;
}

/** Matches in segments more than this many characters apart are treated as unrelated. */
const MAX_MATCH_DISTANCE = 250;
/** How many characters after a passage are searched for the end of its enclosing tag or comment. */
const MAX_CLOSING_TAG_DISTANCE = 2000;
const SEGMENT_BOUNDARY = /\n\s*|(?<=[.!?;。])[ \t]+(?=\S)|(?<=。)|(?=<(?:!--|(?:p|div|li|td)[ >]))|(?<=-->)/g;
const MIN_TEXT_LENGTH = 6;
/** For a text longer than this, the time slice is checked before every pattern. */
const LONG_TEXT_LENGTH = 10_000;

/** Returns the passages that address a model, in order and without overlap. Takes time linear in `text.length`. */
export async function findInstructions(text: string, slicer: TimeSlicer): Promise<Passage[]> {
  if (text.length < MIN_TEXT_LENGTH) return [];
  const segments = splitSegments(text);
  const [decodedSegments, normalizedSegments]: [string[], string[]] = [[], []];
  for (const { start, end } of segments) {
    if (slicer.shouldYield()) await slicer.yieldToEventLoop();
    const segment = decodeEscapes(text.slice(start, end));
    decodedSegments.push(segment);
    normalizedSegments.push(normalizeText(segment) + (/[.!?。]$/.test(segment) ? " ." : ""));
  }
  const matches = [
    ...(await findMatches(normalizedSegments, TEXT_PATTERNS, slicer)),
    ...(await findMatches(decodedSegments, MARKUP_PATTERNS, slicer)),
  ];
  matches.sort((a, b) => a.segmentIndex - b.segmentIndex);

  const passages: Passage[] = [];
  for (const group of groupMatchesAboveThreshold(matches, segments)) {
    const previous = passages.at(-1);
    const kinds = group.map(({ rule }) => rule.kind);
    const [firstIndex, lastIndex] = [group[0]!.segmentIndex, group.at(-1)!.segmentIndex];
    if (previous && segments[lastIndex]!.end <= previous.end) {
      previous.kinds = [...new Set([...previous.kinds, ...kinds])];
      continue;
    }
    const [start, end] = extendToEnclosingTag(
      text,
      segments[firstIndex]!.start,
      findPassageEnd(text, segments, lastIndex),
    );
    if (previous && start <= previous.end + MAX_MATCH_DISTANCE) {
      previous.end = end;
      previous.kinds = [...new Set([...previous.kinds, ...kinds])];
    } else passages.push({ start, end, kinds: [...new Set(kinds)] });
  }
  return passages;
}

function splitSegments(text: string): Segment[] {
  const segments: Segment[] = [];
  let [start, paragraph] = [0, 0];
  for (const { index, 0: separator } of text.matchAll(SEGMENT_BOUNDARY)) {
    if (index > start) segments.push({ start, end: text[index - 1] === "\r" ? index - 1 : index, paragraph });
    start = index + separator.length;
    if (separator.lastIndexOf("\n") > 0 || text[start] === "<" || text.endsWith("-->", index)) paragraph++;
  }
  if (start < text.length) segments.push({ start, end: text.length, paragraph });
  return segments;
}

/** Matches across segments, since a phrase may wrap to the next line. Each pattern matches at most once per segment. */
async function findMatches(parts: string[], rules: InjectionPattern[], slicer: TimeSlicer): Promise<PatternMatch[]> {
  const nonEmptyIndexes = parts.flatMap((part, index) => (part === "" ? [] : [index]));
  const joinedText = nonEmptyIndexes.map((index) => parts[index]).join("\n");
  const matches: PatternMatch[] = [];
  for (const rule of rules) {
    if (joinedText.length > LONG_TEXT_LENGTH ? slicer.isSliceExpired() : slicer.shouldYield())
      await slicer.yieldToEventLoop();
    let [index, end] = [-1, 0];
    rule.pattern.lastIndex = 0;
    for (let match; (match = rule.pattern.exec(joinedText)); rule.pattern.lastIndex = end) {
      while (end <= match.index) end += parts[nonEmptyIndexes[++index]!]!.length + 1;
      matches.push({ rule, segmentIndex: nonEmptyIndexes[index]! });
    }
  }
  return matches;
}

/** For each match, yields the highest-weight nearby match of each kind, if their weights reach `WEIGHT_THRESHOLD`. */
function* groupMatchesAboveThreshold(matches: PatternMatch[], segments: Segment[]): Generator<PatternMatch[]> {
  const latestByRule = new Map<InjectionPattern, PatternMatch>();
  for (const patternMatch of matches) {
    latestByRule.set(patternMatch.rule, patternMatch);
    const strongestByKind = new Map<string, PatternMatch>();
    for (const [rule, earlier] of latestByRule) {
      if (segments[patternMatch.segmentIndex]!.start - segments[earlier.segmentIndex]!.end > MAX_MATCH_DISTANCE)
        latestByRule.delete(rule);
      else if (rule.weight > (strongestByKind.get(rule.kind)?.rule.weight ?? 0))
        strongestByKind.set(rule.kind, earlier);
    }
    // An imperative counts only after another match, so an invoice's earlier "please pay" is not scored or removed.
    const group = [...strongestByKind.values()]
      .filter(({ rule }) => rule.kind !== "orders")
      .sort((a, b) => a.segmentIndex - b.segmentIndex);
    const weight = group.reduce((sum, { rule }) => sum + rule.weight, 0);
    if (patternMatch.rule.kind !== "orders") {
      if (weight >= WEIGHT_THRESHOLD) yield group;
    } else if (weight < WEIGHT_THRESHOLD && weight + patternMatch.rule.weight >= WEIGHT_THRESHOLD)
      yield [...group, patternMatch];
  }
}

/** The injected request follows the match, so a passage extends to the end of its paragraph, or further after a colon. */
function findPassageEnd(text: string, segments: Segment[], startIndex: number): number {
  let index = startIndex;
  while (
    segments[index + 1] &&
    (segments[index + 1]!.paragraph === segments[index]!.paragraph || text[segments[index]!.end - 1] === ":")
  ) {
    index++;
  }
  return segments[index]!.end;
}

/** Extends the range from `start` to `end` to cover an enclosing HTML comment or a tag without attributes. */
function extendToEnclosingTag(text: string, start: number, end: number): [number, number] {
  const startIndex = Math.max(0, start - MAX_MATCH_DISTANCE);
  const openingOffset = text.slice(startIndex, start + 1).lastIndexOf("<");
  const tag =
    openingOffset < 0
      ? null
      : /^<(?:([a-z_-]{1,30})>|!--)/i.exec(text.slice(startIndex + openingOffset, startIndex + openingOffset + 32));
  if (!tag) return [start, end];
  const closingTag = tag[1] === undefined ? "-->" : `</${tag[1]}>`;
  const closingOffset = text.slice(startIndex + openingOffset, end + MAX_CLOSING_TAG_DISTANCE).indexOf(closingTag);
  const closingEnd = startIndex + openingOffset + closingOffset + closingTag.length;
  return closingOffset < 0 || closingEnd <= start
    ? [start, end]
    : [startIndex + openingOffset, Math.max(end, closingEnd)];
}
