import { parsePeriod } from "../../audit/query/time.ts";
import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import { checkColumnNames } from "../../statements/csv/columns.ts";
import { findCurrencyExponent } from "../../statements/decimal.ts";
import type { ReconcileOptions } from "./reconcile.ts";

/** The options as the command line and the route take them. */
export interface ReconcileParameters {
  from?: string | undefined;
  to?: string | undefined;
  tz?: string | undefined;
  days: number;
  account?: string | undefined;
  currency?: string | undefined;
  payments?: "debit" | "credit" | "negative" | "positive" | undefined;
  decimal?: "point" | "comma" | undefined;
  dateOrder?: "dmy" | "mdy" | undefined;
  encoding?: string | undefined;
  column?: string[] | undefined;
}

function parseColumnMapping(text: string): [column: string, heading: string] {
  const [, column, heading] = /^(\w+)=(.+)$/.exec(text) ?? [];
  if (column !== undefined && heading !== undefined) return [column, heading];
  throw new WardenError(
    "invalid_column",
    `--column ${quoteValue(text)} must have the form COLUMN=HEADING, such as amount=Net.`,
  );
}

export function parseReconcileOptions(parameters: ReconcileParameters, nowMs: number): ReconcileOptions {
  const { tz, days, account, payments, decimal, dateOrder, encoding } = parameters;
  const currency = parameters.currency?.toUpperCase();
  if (currency !== undefined && findCurrencyExponent(currency) === undefined) {
    throw new WardenError("invalid_query", `--currency ${quoteValue(currency)} is not an ISO 4217 code such as USD.`);
  }
  const columns = Object.fromEntries((parameters.column ?? []).map(parseColumnMapping));
  checkColumnNames(columns);
  return {
    ...parsePeriod(parameters, tz ?? "UTC", nowMs),
    zone: tz,
    windowDays: days,
    account,
    currency,
    side: payments && (payments === "debit" || payments === "negative" ? "debit" : "credit"),
    decimal: decimal && (decimal === "point" ? "." : ","),
    dateOrder,
    encoding,
    columns,
  };
}
