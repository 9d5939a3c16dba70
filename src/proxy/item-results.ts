import type { CallToolResult } from "@modelcontextprotocol/server";
import { resolveJsonPointer, type Json, type JsonObject } from "../shared/json.ts";
import type { ItemResults, ToolConfig } from "./config.ts";
import { toScalarText } from "./fields.ts";
import { indexRecords, listRecords } from "./records.ts";
import type { ResultStatus } from "./result-status.ts";
import { getResultData, toLedgerRef } from "./tool-results.ts";

export interface ItemResult {
  status: ResultStatus;
  ledger_ref?: string;
}

function toItemResult(record: Json | undefined, settings: ItemResults): ItemResult {
  const statusValue = resolveJsonPointer(record, settings.status);
  const statusText = typeof statusValue === "boolean" ? String(statusValue) : toScalarText(statusValue);
  if (statusText === undefined) return { status: "unknown" };
  const isSuccess = settings.succeeded_when.test(statusText);
  if (isSuccess === (settings.failed_when?.test(statusText) ?? false)) return { status: "unknown" };
  if (!isSuccess) return { status: "failed" };
  const ledgerRef = settings.ledger_ref === undefined ? undefined : resolveJsonPointer(record, settings.ledger_ref);
  return { status: "succeeded", ledger_ref: toLedgerRef(ledgerRef) };
}

/**
 * Returns the result of each item of a batch. An item that does not correspond to exactly one record of the response is
 * `unknown`. Returns undefined if item results are not configured, or if the response has no records.
 */
export function readItemResults(
  result: CallToolResult,
  args: JsonObject,
  { items: batch }: ToolConfig,
): ItemResult[] | undefined {
  if (!batch?.results) return undefined;
  const { over, results: settings } = batch;
  const items = listRecords(args, over);
  const records = listRecords(getResultData(result), settings.in);
  if (records.length === 0) return undefined;
  if (Object.keys(settings.where).length === 0) {
    return items.map((_, index) =>
      toItemResult(records.length === items.length ? records[index] : undefined, settings),
    );
  }
  const findRecords = indexRecords(records, settings.where);
  const matchedRecords = items.map((source) => {
    const matches = findRecords({ source, args, facts: {} });
    return matches.length === 1 ? matches[0] : undefined;
  });
  const itemsByRecord = Map.groupBy(matchedRecords, (record) => record);
  return matchedRecords.map((record) =>
    toItemResult(itemsByRecord.get(record)?.length === 1 ? record : undefined, settings),
  );
}
