import { once } from "node:events";
import type { Page } from "../client/wire.ts";
import { escapeInvisible } from "../shared/text.ts";

export interface OutputOptions {
  json?: boolean;
}

export const JSON_OPTION = ["--json", "print JSON"] as const;

/** Prints `value` as one line of JSON if `json` is set, and otherwise as the text that `formatText` returns. */
export function printResult<T>({ json }: OutputOptions, value: T, formatText: (value: T) => string | string[]): void {
  const text = json ? JSON.stringify(value) : [formatText(value)].flat().join("\n");
  if (text) process.stdout.write(`${text}\n`);
}

/** Prints one page of a list as JSON or as a table, with a note if more items exist. */
export function printPage<T>(
  output: OutputOptions,
  { items, next }: Page<T>,
  heading: string[],
  toRow: (item: T) => (string | undefined)[],
): void {
  printResult(output, items, () => (items.length > 0 ? formatTable(heading, items.map(toRow)) : "None."));
  if (next !== null) printNote("There are more results: raise --limit.");
}

/** Writes to standard output and respects backpressure. Use it for long output. */
export async function writeStdout(text: string | Uint8Array): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

/** Formats aligned columns. Cells may contain text from agents, so control characters are escaped. */
export function formatTable(heading: string[], rows: (string | number | null | undefined)[][]): string {
  const cells = [heading, ...rows].map((row) => row.map((cell) => escapeInvisible(String(cell ?? ""))));
  const widths = heading.map((_, column) =>
    cells.reduce((maxWidth, row) => Math.max(maxWidth, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** Writes a message for the user to standard error, so that standard output stays machine-readable. */
export function printNote(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** Sets exit code 1, which means that the command ran and found a problem. */
export function setFindingExitCode(): void {
  process.exitCode = 1;
}

/** Reports progress on standard error: on one updating line for a terminal, and otherwise every ten seconds. */
export function createProgressReporter(unit: string): { update(doneCount: number, total?: number): void; end(): void } {
  const isTerminal = process.stderr.isTTY;
  let lastReportMs = Date.now();
  return {
    update(doneCount, total) {
      if (Date.now() - lastReportMs < (isTerminal ? 200 : 10_000)) return;
      lastReportMs = Date.now();
      const text = `${doneCount.toLocaleString("en-US")}${total ? ` of ${total.toLocaleString("en-US")}` : ""} ${unit}`;
      process.stderr.write(isTerminal ? `\r${text}\x1b[K` : `${text}\n`);
    },
    end() {
      if (isTerminal) process.stderr.write("\r\x1b[K");
    },
  };
}
