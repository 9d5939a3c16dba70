import { InvalidArgumentError, Option } from "commander";

export function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("It must be a positive integer.");
  return Number(text);
}

export function collectValues(value: string, previousValues: string[] = []): string[] {
  return [...previousValues, value];
}

export function createLimitOption(): Option {
  return new Option("--limit <n>", "the maximum number of items to list").argParser(parsePositiveInteger).default(100);
}

export function createHeaderOption(): Option {
  const description = 'an HTTP header for the server URL, as "Name: value", where ${VAR} is expanded';
  return new Option("--header <header>", description).argParser(collectValues);
}

export function formatExamples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Renames parsed options to the API's parameters: `minAmount` becomes `min_amount`. */
export function toQueryParameters<Value>(options: Record<string, Value>): Record<string, Value> {
  return Object.fromEntries(
    Object.entries(options).map(([name, value]) => [name.replace(/[A-Z]/g, "_$&").toLowerCase(), value]),
  );
}
