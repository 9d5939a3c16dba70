import { createStatementError } from "./entry.ts";

/** The limit on one line, field, record or element text, in characters. */
export const MAX_FIELD_LENGTH = 1 << 20;

export function createFieldLengthError(file: string, line: number): Error {
  return createStatementError(file, line, `a line or field is longer than ${MAX_FIELD_LENGTH} characters.`);
}

/** Calls `onLine` for each line of `chunks`, and returns the number of the last line that is not blank. */
export async function forEachLine(
  chunks: AsyncIterable<string>,
  file: string,
  onLine: (text: string, line: number) => void,
): Promise<number> {
  let [remainder, line, lastLine] = ["", 0, 1];
  const emitLine = (text: string): void => {
    line++;
    if (text.trim() !== "") lastLine = line;
    onLine(text, line);
  };
  for await (const chunk of chunks) {
    // A final CR stays in the remainder, because the next chunk may start with its LF.
    const lines = (remainder + chunk).split(/\r?\n|\r(?!$)/);
    remainder = lines.pop()!;
    for (const text of lines) emitLine(text);
    if (remainder.length > MAX_FIELD_LENGTH) throw createFieldLengthError(file, line + 1);
  }
  emitLine(remainder.replace(/\r$/, ""));
  return lastLine;
}
