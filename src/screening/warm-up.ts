import { TimeSlicer } from "../shared/time-slicer.ts";
import type { ListEntry } from "./list.ts";
import type { Screener } from "./screener.ts";

// Until V8 has optimized the matcher and compiled its regular expressions, a name costs over twice as much. The first
// batch after a start would run that unoptimized code.

/** With fewer entries, screening is fast enough in unoptimized code. */
const MIN_ENTRY_COUNT = 5000;
const NAME_COUNT = 600;
const NON_ASCII_NAMES = ["José Müller", "Иван Волков", "كريم منصور", "דוד כהן", "김민준", "ジョン・スミス", "张伟"];

let hasRun = false;

/** Screens names made from the words of `entries`, once in each thread. It affects no result. */
export async function warmUpScreener(screener: Screener, entries: ListEntry[]): Promise<void> {
  if (hasRun || entries.length < MIN_ENTRY_COUNT) return;
  hasRun = true;
  const getWords = (index: number): string[] =>
    entries[Math.floor(((index % NAME_COUNT) * entries.length) / NAME_COUNT)]!.name.split(/[ ,]+/);
  const slicer = new TimeSlicer();
  for (let index = 0; index < NAME_COUNT; index++) {
    const firstWord = index % 10 === 0 ? NON_ASCII_NAMES[index % NON_ASCII_NAMES.length] : getWords(index).at(-1);
    screener.screen(`${firstWord} ${getWords(index + NAME_COUNT / 2)[0]}`);
    if (slicer.isSliceExpired()) await slicer.yieldToEventLoop();
  }
}
