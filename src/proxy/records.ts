// Reads a tool's response as a list of records, and indexes them by the fields that identify one.
import type { CallToolResult } from "@modelcontextprotocol/server";
import { resolveJsonPointer, type Json, type JsonObject } from "../shared/json.ts";
import type { Lookup } from "./config.ts";
import { resolveField, toScalarText, type Field, type FieldScope } from "./fields.ts";
import { getResultData, getResultText, listTextBlocks } from "./tool-results.ts";

/**
 * Parses lines of the form "Name: value". A name that occurs twice is omitted, because a value that contains a line
 * break could otherwise forge a field.
 */
function parseLines(text: string): JsonObject {
  const pairs = text.split(/\r?\n/).flatMap((line) => {
    const separatorIndex = line.indexOf(": ");
    return separatorIndex > 0 ? [{ name: line.slice(0, separatorIndex), value: line.slice(separatorIndex + 2) }] : [];
  });
  const groups = Map.groupBy(pairs, ({ name }) => name);
  return Object.fromEntries(
    pairs.filter(({ name }) => groups.get(name)?.length === 1).map(({ name, value }) => [name, value]),
  );
}

export function parseResponse(result: CallToolResult, format: Lookup["format"]): Json | undefined {
  if (format === "text") return { text: getResultText(result) };
  if (format === "json") return getResultData(result);
  return listTextBlocks(result)
    .map(parseLines)
    .filter((record) => Object.keys(record).length > 0);
}

/** Returns the items of the array at `pointer`, or the values of the object there. */
export function listRecords(data: Json | undefined, pointer = ""): Json[] {
  const collection = resolveJsonPointer(data, pointer);
  return typeof collection === "object" && collection !== null ? (Object.values(collection) as Json[]) : [];
}

function toMatchKey(values: (Json | undefined)[]): string | undefined {
  const texts = values.map(toScalarText);
  return texts.includes(undefined) ? undefined : JSON.stringify(texts);
}

/** Returns a function that lists the `records` whose fields equal the values that `where` has in a scope. */
export function indexRecords(records: Json[], where: Record<string, Field>): (scope: FieldScope) => Json[] {
  const recordsByKey = Map.groupBy(records, (record) =>
    toMatchKey(Object.keys(where).map((pointer) => resolveJsonPointer(record, pointer))),
  );
  return (scope) => {
    const key = toMatchKey(Object.values(where).map((field) => resolveField(field, scope)));
    return key === undefined ? [] : (recordsByKey.get(key) ?? []);
  };
}
