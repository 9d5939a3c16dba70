import type { Reason, RecomputedFigure } from "../../gate/call.ts";
import { isObject, resolveJsonPointer } from "../../shared/json.ts";
import type { Json } from "../../shared/json.ts";
import type { Figure, Tool } from "../../gate/settings.ts";
import { OutboundError } from "../outbound/request.ts";
import { isParameterValue, getParameterValue } from "./parameters.ts";
import type { FactRequest, ParameterValue } from "./parameters.ts";
import { StaleFactError } from "./source.ts";
import type { ParameterValues } from "./reader.ts";
import type { Source } from "./source.ts";

export interface Lookup {
  request: FactRequest;
  tool: Tool;
  /** The ISO 8601 timestamp that all sources of one call are queried with. */
  asOf: string;
}

class FactNotFoundError extends OutboundError {}

/** Returns undefined if the fact is `reference` and the call has no reference, such as an invoice number, to look up. */
export async function lookUpFact(source: Source, lookup: Lookup): Promise<{ fact: Json; as_of: string } | undefined> {
  const { fact: name, not_found } = source.config;
  const hasNoReference = getParameterValue("reference", lookup.request, lookup.tool, "") === undefined;
  if (hasNoReference && source.parameters.includes("reference") && name === "reference") return undefined;
  const { record, readMs } = await source.read(bindParameters(source, lookup));
  const fact = record ?? not_found ?? (name === "payee" ? { exists: false } : undefined);
  if (fact === undefined) throw new FactNotFoundError(`has no such ${name}`);
  return { fact, as_of: new Date(readMs).toISOString() };
}

/** Returns undefined if the argument at `figure.arg` is not a decimal. The policy rules handle that case. */
export async function recomputeFigure(
  source: Source,
  figure: Figure,
  lookup: Lookup,
): Promise<RecomputedFigure | undefined> {
  const claimed = toDecimalString(resolveJsonPointer(lookup.request.args, figure.arg));
  if (claimed === undefined) return undefined;
  const record = (await source.read(bindParameters(source, lookup))).record ?? source.config.not_found;
  if (record === undefined) throw new FactNotFoundError(`has no figure for this call as of ${lookup.asOf}`);
  const actual = toDecimalString(isObject(record) ? record.value : record);
  if (actual === undefined) throw new OutboundError('returned a "value" that is not a plain decimal');
  return { arg: figure.arg, source: source.name, claimed, actual, as_of: lookup.asOf };
}

function bindParameters(source: Source, { request, tool, asOf }: Lookup): ParameterValues {
  const values = new Map<string, ParameterValue>();
  for (const name of source.parameters) {
    const value = getParameterValue(name, request, tool, asOf);
    if (!isParameterValue(value))
      throw new FactNotFoundError(`needs ${name} as one short value, which this call does not give`);
    values.set(name, value);
  }
  return values;
}

const DECIMAL_FORMAT = new Intl.NumberFormat("en-US", { useGrouping: false, maximumSignificantDigits: 17 });

function toDecimalString(value: Json | undefined): string | undefined {
  const text = typeof value === "number" ? DECIMAL_FORMAT.format(value) : value;
  return typeof text === "string" && /^-?\d{1,40}(\.\d{1,60})?$/.test(text)
    ? text.replace(/^(-?)0+(?=\d)/, "$1")
    : undefined;
}

export function toSourceErrorReason(source: string, error: unknown): Reason {
  const [code, advice] =
    error instanceof FactNotFoundError
      ? ["fact_not_found", "Check the arguments."]
      : [error instanceof StaleFactError ? "stale_fact" : "source_unavailable", "Try again later."];
  return { code, message: `The source "${source}" ${getSafeMessage(error)}. ${advice}`, ref: source };
}

/** Only the message of an `OutboundError` is safe to record. Other messages might contain an address or a secret. */
export function getSafeMessage(error: unknown): string {
  return error instanceof OutboundError ? error.message : "failed";
}
